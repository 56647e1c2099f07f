"""How well the default tells the time until an event, beside the learner that it replaced."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import gvf
from benchmarks import harness

Floats = NDArray[np.float64]
_KINDS = ("forecast-v1", "blend-v1")


def measure(data: Path | None) -> str:
    rows = []
    for name, table in _tasks(data).items():
        waits = _waits(table[:, 0] <= 0)
        scored = np.isfinite(waits) & (np.arange(len(waits)) >= len(waits) // 2)
        errors = [_answers(table, kind) - waits for kind in _KINDS]
        overall = [f"{_rms(error[scored]) / waits[scored].std():.2f}" for error in errors]
        last = [f"{_rms(error[scored & (waits <= 8)]):.1f}" for error in errors]
        rows.append([name, " / ".join(overall), " / ".join(last)])
    method = (
        "One `time_until` question, scored on the second half of each run: the default, and then `blend-v1`. "
        "The error is RMSE/std(wait), so 1 is the best constant in hindsight. The last 8 steps' RMSE is in steps. "
        "A log's event is its first signal's lowest tenth."
    )
    return harness.section("Time until an event", method, harness.table(["Task", "Error", "Last 8 steps"], rows))


def _tasks(data: Path | None) -> dict[str, Floats]:
    """Readings, in which the event is the first column's coming to 0."""
    rng, laps = np.random.default_rng(0), []
    for speed in rng.uniform(0.03, 0.1, 100):
        way = np.arange(rng.uniform(4.5, 5), 0, -speed)
        laps.append(np.c_[np.r_[way, 0, way[::-1]], np.repeat([-speed, speed], [len(way) + 1, len(way)])])
    tasks = {
        "A robot drives at a wall and backs off": np.concatenate(laps),
        "A battery runs down, four times": np.concatenate([np.linspace(90, 0, n) for n in rng.integers(2000, 5000, 4)]),
        "A timer that no signal shows": np.concatenate([np.r_[np.ones(n), 0] for n in rng.integers(90, 110, 100)]),
        "Pure noise passes a threshold": 1.5 - rng.normal(size=10_000),
    }
    if data:
        for log, first in (("wall-following.csv", 0), ("ETTh1.csv", 1), ("debutanizer.csv", 0)):
            table = np.genfromtxt(data / log, delimiter=",", skip_header=1)[:, first:]
            table = table[:, np.isfinite(table).all(axis=0)]
            table[:, 0] -= np.quantile(table[:, 0], 0.1)
            tasks[f"`{log}`"] = table
    return {name: table.reshape(len(table), -1) for name, table in tasks.items()}


def _waits(holds: NDArray[np.bool_]) -> Floats:
    events, steps = np.append(np.flatnonzero(holds), np.inf), np.arange(len(holds))
    return np.asarray(events[np.searchsorted(events, steps, "right")] - steps)


def _answers(table: Floats, kind: str) -> Floats:
    question = {"name": "q", "ask": {"time_until": "x[0] <= 0"}, "learner": {"kind": kind}}
    spec = {"signals": {"x": {"size": table.shape[1]}}, "gvfs": [question]}
    transitions = [{"next_obs": {"x": row}} for row in table.tolist()]
    horde = gvf.Horde(spec)
    replies = [horde.send(transitions[k : k + 5000], reply="each") for k in range(0, len(transitions), 5000)]
    return np.array([answer["q"] for reply in replies for answer in reply["each"]], float)


def _rms(errors: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))
