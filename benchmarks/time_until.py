"""The default's time until an event, beside two regressions. LightGBM comes with the `benchmarks` extra."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import gvf
from benchmarks import forecasters, harness

Floats = NDArray[np.float64]
_NEAR = 8


def measure(data: Path | None) -> str:
    rows = []
    for name, table in _tasks(data).items():
        waits = _waits(table[:, 0] <= 0)
        scored = np.isfinite(waits) & (np.arange(len(waits)) >= len(waits) // 2)
        guesses = *(_refitted(table, waits, fit) for fit in (_least_squares, forecasters.boosted)), _answers(table)
        errors = [guess - waits for guess in guesses]
        overall = [f"{_rms(error[scored]) / waits[scored].std():.2f}" for error in errors]
        rows.append([name, *overall, *(f"{_rms(error[scored & (waits <= _NEAR)]):.1f}" for error in errors)])
    method = f"""Each task has one `time_until` question, which asks how many steps remain until an event. The first
        four tasks are simulated. In a real log, the event is that the first signal is among the lowest tenth of its
        readings. The second half of each run is scored. The default was developed with these tasks in view.

        The baselines are a linear regression and LightGBM. Both are refitted every {forecasters.REFIT_ROWS} rows to all
        the waits that have ended. They get the inputs of the [forecasters above](#forecasts), the present readings,
        and the number of steps since the last event.

        The error is the RMSE divided by the standard deviation of the true waits. Lower is better, and 1 is no better
        than the best constant answer. For pure noise, no method can do better than 1. "Near" is the RMSE in steps,
        counted only when the event is at most {_NEAR} steps away."""
    heads = ["Task", *(f"{what}: {who}" for what in ("Error", "Near") for who in ("linear", "LightGBM", "default"))]
    return harness.section("Time until an event", method, harness.table(heads, rows))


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


def _refitted(table: Floats, waits: Floats, fit: Callable[[Floats, Floats], Callable[[Floats], Floats]]) -> Floats:
    """Answers only in the second half. A row's wait is known once the next event has come."""
    steps = np.arange(len(table))
    last_event = np.maximum.accumulate(np.where(table[:, 0] <= 0, steps, 0))
    inputs, said = np.column_stack([forecasters.inputs_for(table, 0), table, steps - last_event]), np.zeros(len(table))
    for t in range(len(table) // 2, len(table), forecasters.REFIT_ROWS):
        known, coming = slice(last_event[t]), slice(t, t + forecasters.REFIT_ROWS)
        said[coming] = fit(inputs[known], waits[known])(inputs[coming])
    return said.clip(1)


def _least_squares(inputs: Floats, targets: Floats) -> Callable[[Floats], Floats]:
    """With a little ridge, since a ramp's lags are all alike, and the weights would blow up at its end."""
    centre, spread = inputs.mean(axis=0), np.where(inputs.std(axis=0) > 1e-9, inputs.std(axis=0), np.inf)
    scaled = (inputs - centre) / spread
    weights = np.linalg.solve(scaled.T @ scaled + np.eye(len(centre)), scaled.T @ targets)
    return lambda rows: targets.mean() + (rows - centre) / spread @ weights


def _answers(table: Floats) -> Floats:
    question = {"name": "q", "ask": {"time_until": "x[0] <= 0"}}
    spec = {"signals": {"x": {"size": table.shape[1]}}, "gvfs": [question]}
    transitions = [{"next_obs": {"x": row}} for row in table.tolist()]
    horde = gvf.Horde(spec)
    replies = [horde.send(transitions[k : k + 5000], reply="each") for k in range(0, len(transitions), 5000)]
    return np.array([answer["q"] for reply in replies for answer in reply["each"]], float)


def _rms(errors: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))
