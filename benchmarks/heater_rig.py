"""The real heater rig, on which what-ifs and plans are scored at the same moments, and beside the same baselines."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import table
from benchmarks.linear_model import LinearModel, Record
from gvf.learners.kernel import Floats

HEATERS = ("none", "second", "first", "both")
SPEC = {"signals": {"t1": {}, "t2": {}}, "actions": list(HEATERS)}
OVER, HELD, LAGS, EVERY = 30, 90, 30, 8


def runs(folder: Path) -> list[Record]:
    """A row of a log has the heaters that were set there, which lead to the next."""
    logs = (np.loadtxt(folder / f"heater-{k}.csv", delimiter=",", skiprows=1) for k in (1, 2))
    return [Record(log[:, 3:5], np.roll(log[:, 1:3] > 50, 1, axis=0).astype(float)) for log in logs]


def transitions(run: Record) -> list[dict[str, Any]]:
    return [
        {"action": HEATERS[int(2 * first + second)], "next_obs": {"t1": t1, "t2": t2}}
        for t1, t2, first, second in np.hstack(run).tolist()
    ]


def moments(run: Record) -> list[int]:
    """Rows after which the heaters really were held for `HELD` steps."""
    rows = range(100, len(run.inputs) - HELD - 1)
    return [t for t in rows if (run.inputs[t + 1 : t + 1 + HELD] == run.inputs[t + 1]).all()][::EVERY]


def summed_up(curves: Floats) -> Floats:
    """[moments, 2]: each curve's value after `HELD` steps, and its average, discounted as by `over`."""
    weights = (1 - 1 / OVER) ** np.arange(curves.shape[1])
    return np.column_stack([curves[:, HELD - 1], curves @ weights / weights.sum()])


def compared(runs: Sequence[Record], name: str, answers: Floats, steps: int) -> str:
    """The RMSE of `answers`, which are as from `summed_up`, and of baselines that look as many `steps` ahead."""
    first, second = runs
    fixed, curves = LinearModel([first], LAGS), []
    for t in moments(second):
        past, plan = second.rows(0, t + 1), np.tile(second.inputs[t + 1], (1, steps, 1))
        linear = (model.curves(past, plan)[0, :, 0] for model in (fixed, LinearModel([first, past], LAGS)))
        curves.append([np.full(steps, second.signals[t, 0]), *linear])
    names = "The last reading", "Linear model, fitted to the first run", "Linear model, refitted before each question"
    guesses = dict(zip(names, map(summed_up, np.swapaxes(curves, 0, 1)), strict=True)) | {name: answers}
    truth = summed_up(np.array([second.signals[t + 1 : t + 1 + HELD, 0] for t in moments(second)]))
    errors = {who: np.sqrt(np.mean((guess - truth) ** 2, axis=0)) for who, guess in guesses.items()}
    heads = ["Method", f"Error of the temperature in {HELD} s", "Error of the coming average"]
    return table(heads, ([who, *(f"{error:.2f} °C" for error in pair)] for who, pair in errors.items()))
