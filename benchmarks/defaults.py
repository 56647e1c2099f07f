"""The default learner's error beside the naive predictors' and textbook TD's, and its cost beside TD(λ)'s.

    python -m benchmarks.defaults [FOLDER] [--only errors | cost]

FOLDER holds any of wall-following.csv, servo.json and px4-imu.csv, which docs/defaults.md describes.
"""

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import gvf
from benchmarks.harness import report
from benchmarks.simulated_sensors import simulated
from examples.wall_following import relative_errors
from gvf.learners.kernel import Floats

_GAMMAS = (0.8, 0.95)
_SERVO = ("load", "temperature", "voltage", "position", "speed")
_CSV_COLUMNS = {"wall-following.csv": range(24), "px4-imu.csv": (1, 2, 3, 6, 7, 8, 11, 12, 13)}
_HORDES = ((24, 48), (8, 2160), (53, 2160))


def real_logs(folder: Path) -> Iterator[tuple[str, Floats]]:
    for name, columns in _CSV_COLUMNS.items():
        if (folder / name).exists():
            yield name, np.loadtxt(folder / name, delimiter=",", skiprows=1, usecols=columns)
    if (folder / "servo.json").exists():
        rows = [json.loads(line) for line in (folder / "servo.json").read_text().splitlines() if line.endswith("}")]
        yield "servo.json", np.array([[row[key] for key in _SERVO] for row in rows], np.float64)


def predictions(readings: Floats, textbook: bool) -> Floats:
    """[γ, steps, signals]. The textbook learner is told each signal's true range, and the default nothing."""
    names = [f"x{k}" for k in range(readings.shape[1])]
    bounds = zip(names, readings.min(axis=0).tolist(), readings.max(axis=0).tolist(), strict=True)
    signals = {name: {"range": [low, high]} if textbook else {} for name, low, high in bounds}
    question: dict[str, Any] = {"each": {"g": list(_GAMMAS), "s": names}, "name": "{s}@{g}"}
    question |= {"cumulant": "{s}", "gamma": "{g}"} | ({"learner": {"kind": "td"}} if textbook else {})
    horde = gvf.Horde({"signals": signals, "gvfs": [question]})
    replies = [list(horde.step(dict(zip(names, row, strict=True))).values()) for row in readings.tolist()]
    return np.array(replies, np.float64).reshape(len(readings), len(_GAMMAS), -1).transpose(1, 0, 2)


def compare(name: str, readings: Floats) -> list[float]:
    """Prints a log's errors, and gives the default's ratio to the best of the others at each γ."""
    ratios = []
    for gamma, textbook, default in zip(
        _GAMMAS, predictions(readings, True), predictions(readings, False), strict=True
    ):
        average = readings.copy()
        for t in range(1, len(average)):
            average[t] = gamma * average[t - 1] + (1 - gamma) * readings[t]
        guesses = (readings / (1 - gamma), average / (1 - gamma), textbook, default)
        errors = [float(np.median(relative_errors(readings, guess, gamma))) for guess in guesses]
        ratios.append(errors[-1] / min(errors[:-1]))
        print(f"{name:<28}{gamma:<6}" + "".join(f"{figure:>10.3g}" for figure in (*errors, ratios[-1])))
    return ratios


def cost(signals: int, gvfs: int) -> tuple[float, float]:
    """Median seconds a step, of TD(λ) and of the default, taking turns on the same features and readings."""
    questions = [{"name": f"{k}", "cumulant": f"x[{k % signals}]", "gamma": 0.5 + 0.49 * k / gvfs} for k in range(gvfs)]
    hordes = [
        gvf.Horde({"signals": {"x": {"size": signals}}, "gvfs": [question | learner for question in questions]})
        for learner in ({"learner": {"kind": "td"}}, {})
    ]
    blocks = np.random.default_rng(0).standard_normal((1500, signals)).cumsum(axis=0).reshape(-1, 50, signals)
    times = np.empty((len(blocks), len(hordes)))
    for k, block in enumerate(blocks):
        for j, horde in enumerate(hordes):
            started = time.perf_counter()
            horde.send([{"next_obs": {"x": row}} for row in block.tolist()], reply="none")
            times[k, j] = (time.perf_counter() - started) / len(block)
    td, default = np.median(times, axis=0)
    return td, default


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the default learner's error and cost.")
    parser.add_argument("folder", type=Path, nargs="?", help="the real logs; without it, only simulated ones")
    parser.add_argument("--only", choices=["errors", "cost"])
    arguments, met = parser.parse_args(), []
    if arguments.only != "cost":
        logs = dict(real_logs(arguments.folder)) if arguments.folder else {}
        if arguments.folder and not logs:
            parser.error(f"{arguments.folder} holds none of {', '.join(_CSV_COLUMNS)} and servo.json")
        print(
            f"{'':<28}{'gamma':<6}" + "".join(f"{h:>10}" for h in ("last", "average", "textbook", "default", "ratio"))
        )
        for title, group in (("real", logs), ("simulated", simulated())):
            if ratios := [ratio for name, readings in group.items() for ratio in compare(name, readings)]:
                figure = f"{max(ratios):.2f}; geometric mean {np.exp(np.mean(np.log(ratios))):.2f}"
                met.append(report(f"worst ratio on {title} logs", figure, "at most 1.05", max(ratios) <= 1.05))
    for signals, gvfs in _HORDES if arguments.only != "errors" else ():
        td, default = cost(signals, gvfs)
        figure = f"{default * 1e3:.2f} ms, {default / td:.1f}x TD's"
        met.append(report(f"a step of {gvfs:,} GVFs on {signals} signals", figure, "at most 3x", default <= 3 * td))
    raise SystemExit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
