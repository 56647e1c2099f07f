"""The on-policy default's error beside that of other forecasters.

The folder holds the public logs named below. If it has none of them, every CSV file in it is taken, with all its
columns of numbers.
"""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import gvf
from benchmarks import forecasters
from benchmarks.harness import prose, section, table
from benchmarks.simulated_sensors import simulated
from gvf.learners.kernel import Floats

_SERVO = ("load", "temperature", "voltage", "position", "speed")
_CSV_COLUMNS = {
    "wall-following.csv": range(24),
    "px4-imu.csv": (1, 2, 3, 6, 7, 8, 11, 12, 13),
    "ETTh1.csv": range(1, 8),
    "debutanizer.csv": range(1, 9),
    "gait.csv": range(1, 10),
}
_MOST_ROWS = 6000
_PEERS = (forecasters.river_regression, forecasters.recursive_least_squares, forecasters.refitted_lightgbm)


class Question(NamedTuple):
    steps: int
    is_average: bool = False
    """Discounted by 1 − 1/steps. Otherwise it is the value that many steps ahead."""

    @property
    def wait(self) -> int:
        """An average is cut off where a hundredth of it is left."""
        return math.ceil(math.log(0.01) / math.log(1 - 1 / self.steps)) if self.is_average else self.steps

    def gvf(self, subject: str) -> dict[str, Any]:
        if self.is_average:
            return {"cumulant": f"{subject} / {self.steps}", "gamma": 1 - 1 / self.steps}
        return {"ask": {"value": subject, "in": self.steps}}

    def outcomes(self, readings: Floats) -> Floats:
        """Of all rows but the last `wait`."""
        if not self.is_average:
            return readings[self.steps :]
        weights = (1 - 1 / self.steps) ** np.arange(self.wait)
        return np.asarray(np.lib.stride_tricks.sliding_window_view(readings[1:], self.wait, 0) @ weights / sum(weights))


_QUESTIONS = (Question(1), Question(10), Question(10, is_average=True))
_HARDER_QUESTIONS = (*_QUESTIONS, Question(50), Question(20, is_average=True))


def real_logs(folder: Path) -> Iterator[tuple[str, Floats]]:
    for name, columns in _CSV_COLUMNS.items():
        if (folder / name).exists():
            yield name, np.loadtxt(folder / name, delimiter=",", skiprows=1, usecols=columns)
    if (folder / "servo.json").exists():
        rows = [json.loads(line) for line in (folder / "servo.json").read_text().splitlines() if line.endswith("}")]
        yield "servo.json", np.array([[row[key] for key in _SERVO] for row in rows], np.float64)


def other_logs(folder: Path) -> Iterator[tuple[str, Floats]]:
    for path in sorted(folder.glob("*.csv")):
        cells = np.genfromtxt(path, delimiter=",", skip_header=1, ndmin=2)
        if (readings := cells[:, cells.std(axis=0) > 0]).size:
            yield path.name, readings


def answers(readings: Floats, signals: Sequence[int], questions: Sequence[Question]) -> Floats:
    """[questions, value or low or high, rows, signals]."""
    gvfs = [q.gvf(f"x[{k}]") | {"name": f"{j} {k}"} for j, q in enumerate(questions) for k in signals]
    horde = gvf.Horde({"signals": {"x": {"size": readings.shape[1]}}, "gvfs": gvfs})
    each = horde.send([{"next_obs": {"x": row}} for row in readings.tolist()], reply="each", detail=True)["each"]
    said = np.array([[[a["value"], a["low"], a["high"]] for a in step.values()] for step in each], np.float64)
    return said.reshape(len(readings), len(questions), len(signals), 3).transpose(1, 3, 0, 2)


def naive(readings: Floats, question: Question) -> list[Floats]:
    return [readings, forecasters.running_average(readings, question.steps)]


def errors(guesses: Sequence[Floats], outcomes: Floats, rows: slice) -> Floats:
    """RMSE/std, as [guesses, signals], where all have an answer. The default has none while a sensor sends its code."""
    misses = np.array([(guess[: len(outcomes)] - outcomes)[rows] for guess in guesses])
    is_answered = ~np.isnan(misses).any(axis=0)
    return np.asarray(np.sqrt(np.mean(misses**2, axis=1, where=is_answered)) / outcomes[rows].std(axis=0))


def compare(readings: Floats) -> tuple[Floats, float]:
    """Each forecaster's error, the default's last, and the share of outcomes in the default's intervals."""
    scored, found, covered = slice(2 * len(readings) // 3, None), [], []
    moving = np.flatnonzero(readings[scored][: -_QUESTIONS[-1].wait].std(axis=0) > 0)
    signals = sorted({int(moving[k]) for k in (0, len(moving) // 2, -1)})
    own, inputs = readings[:, signals], [forecasters.inputs_for(readings, k) for k in signals]
    for question, (value, low, high) in zip(_QUESTIONS, answers(readings, signals, _QUESTIONS), strict=True):
        outcomes, wait = question.outcomes(own), question.wait
        cases = list(zip(inputs, (outcomes - own[:-wait]).T, strict=True))
        peers = [own + np.column_stack([peer(*case, wait) for case in cases]) for peer in _PEERS]
        found.append(errors([*naive(own, question), *peers, value], outcomes, scored))
        covered.append(np.mean(((low[:-wait] <= outcomes) & (outcomes <= high[:-wait]))[scored]))
    return np.exp(np.log(found).mean(axis=(0, 2))), float(np.mean(covered))


def on_simulated_sensors() -> str:
    stretches = {"Rows 100 to 1,000": slice(100, 1000), "The last third": slice(1600, None)}
    ratios: dict[str, list[tuple[float, str]]] = {stretch: [] for stretch in stretches}
    for name, readings in simulated().items():
        said = answers(readings, range(readings.shape[1]), _HARDER_QUESTIONS)[:, 0]
        for question, value in zip(_HARDER_QUESTIONS, said, strict=True):
            guesses, outcomes = [value, *naive(readings, question)], question.outcomes(readings)
            for stretch, rows in stretches.items():
                ours, *others = np.median(errors(guesses, outcomes, rows), axis=1)
                ratios[stretch].append((ours / min(others), name))
    lines = [
        [stretch, f"{np.exp(np.mean(np.log([ratio for ratio, _ in found]))):.2f}", "{:.2f} ({})".format(*max(found))]
        for stretch, found in ratios.items()
    ]
    return table(["Rows scored", "Geometric mean", "Worst question, and its sensor"], lines)


def measure(data: Path | None) -> str:
    logs = (dict(real_logs(data)) or dict(other_logs(data))) if data else {}
    if not logs:
        raise SystemExit("this section needs --data, with logs in it")
    found = {name: compare(readings[-_MOST_ROWS:]) for name, readings in logs.items()}
    rows = [[f"`{name}`", *(f"{e:.2f}" for e in each), f"{covered:.0%}"] for name, (each, covered) in found.items()]
    means = np.exp(np.mean([np.log(each) for each, _ in found.values()], axis=0))
    rows.append(["All logs", *(f"{e:.2f}" for e in means), ""])
    heads = ["Log", "Last reading", "Running average", "river", "RLS", "LightGBM", "Default", "In the 90% interval"]
    method = f"""This section compares the [default forecaster](defaults.md) with five other methods on real logs. For
        three signals of each log, every method predicts the next value, the value in 10 steps, and the average over
        about the next 10 steps. The methods learn as they go through the log's last {_MOST_ROWS:,} rows, and the last
        third of those rows is scored. The default's constants were chosen on these same logs.

        Each figure is the RMSE divided by the standard deviation of the outcomes, as a geometric mean over the signals
        and questions. Lower is better, and the best constant answer scores 1. The last column is the share of outcomes
        that fell in the default's interval, which should be near 90%.

        Two of the methods are naive: they repeat the last reading, or a running average. The other three are the
        online linear regression of the library river, recursive least squares (RLS), and LightGBM's boosted trees,
        which are refitted every {forecasters.REFIT_ROWS} rows. These three get the signal's recent changes, and how far
        each signal is from its running averages. Each has one setting for all the logs."""
    awkward = f"""### Awkward sensors

        The next table looks for cases in which the default does harm. It uses {len(simulated())} simulated kinds of
        sensor, with spikes, outages, sudden changes and the like, and five questions that look up to 50 steps ahead.
        Each figure is the default's RMSE divided by that of the better naive method, so a figure above 1 means that the
        default is worse. The first row shows how it does while it has little data. The default gives no answer while a
        sensor sends an error code, and those rows are left out for every method."""
    return section("Forecasts", method, table(heads, rows), prose(awkward), on_simulated_sensors())
