"""`simulate`: its error beside a regression on lags, what a call costs, and how a fit grows."""

import time
import tracemalloc
from pathlib import Path

import numpy as np

import gvf
from benchmarks.harness import in_turns, machine, section, table
from benchmarks.what_if import HEATERS, HELD, OVER, held_rows, rig_moves

LAGS, EVERY = 30, 8


def chains(signals, steps, seed=0):
    """Transitions of chains of four first-order lags, which one held action drives after a dead time."""
    rng = np.random.default_rng(seed)
    levels = rng.random(steps)[np.cumsum(rng.random(steps) < 0.1)]
    x, rates, is_first = np.zeros(signals), rng.uniform(0.05, 0.3, signals), np.arange(signals) % 4 == 0
    moves = []
    for t in range(steps):
        x = x + rates * (np.where(is_first, levels[max(t - 10, 0)], np.roll(x, 1)) - x) + rng.normal(0, 0.003, signals)
        moves.append({"action": [levels[t]], "next_obs": {f"x{k}": value for k, value in enumerate(x.tolist())}})
    return moves


def taught(moves):
    horde = gvf.Horde({"signals": {name: {} for name in moves[0]["next_obs"]}, "actions": {"size": 1}, "model": {}})
    for first in range(0, len(moves), 1000):
        horde.send(moves[first : first + 1000], reply="none")
    horde.refit()
    wait_for_fits(horde)
    return horde


def wait_for_fits(horde: gvf.Horde) -> None:
    while horde._engine.is_fitting():
        time.sleep(0.05)


def calls(horde, plans, steps):
    actions = np.random.default_rng(0).uniform(0.1, 0.9, (plans, 1 + steps // 10, 1)).repeat(10, axis=1)[:, :steps]
    while True:
        started = time.perf_counter()
        horde.simulate(actions)
        yield time.perf_counter() - started


def costs():
    horde, sizes = taught(chains(2, 3000)), [(1, 20), (20, 20), (1, 100), (20, 100), (1, 1000)]
    seconds = in_turns({size: calls(horde, *size) for size in sizes}, 15)
    rows = ([*map(str, size), f"{one * 1e3:.1f} ms", f"{one / seconds[1, 100]:.1f}"] for size, one in seconds.items())
    return table(["Plans", "Steps in each", "A call", "Over one plan of 100 steps"], rows)


def fit_of(signals, rows):
    """The seconds and the peak of memory of a `refit`. Tracing slows it, so they are from two."""
    horde, started = taught(chains(signals, rows)), time.perf_counter()
    horde.refit()
    seconds = time.perf_counter() - started
    horde.pause()
    wait_for_fits(horde)
    tracemalloc.start()
    horde.refit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    wait_for_fits(horde)
    return np.array([seconds, peak / 1e6])


def growth():
    fits = {size: fit_of(*size) for size in [(4, 3000), (40, 3000), (4, 30_000)]}
    rows = []
    for (signals, steps), (seconds, megabytes) in fits.items():
        slower, larger = fits[signals, steps] / fits[4, 3000]
        rows.append(
            [str(signals), f"{steps:,}", f"{seconds:.1f} s ({slower:.1f}×)", f"{megabytes:.0f} MB ({larger:.1f}×)"]
        )
    return table(["Signals", "Steps", "A fit's time", "Its memory"], rows)


def regression(records):
    """Least squares of the next temperatures on `LAGS` steps of both heaters and both temperatures."""
    pasts = [np.lib.stride_tricks.sliding_window_view(log[:-1, 1:], (LAGS, 4)).reshape(-1, 4 * LAGS) for log in records]
    inputs = np.pad(np.vstack(pasts), ((0, 0), (0, 1)), constant_values=1)
    return np.linalg.lstsq(inputs, np.vstack([log[LAGS:, 3:] for log in records]), rcond=None)[0]


def curve_of(weights, log, t):
    rows = log[t + 1 - LAGS : t + 1 + HELD, 1:].copy()
    for k in range(HELD):
        rows[LAGS + k, 2:] = np.append(rows[k : LAGS + k], 1) @ weights
    return rows[LAGS:, 2]


def rig(first, second):
    """The RMSE of the coming average: by `simulate`, and by the regression without the second run and with it."""
    horde = gvf.Horde({"signals": {"t1": {}, "t2": {}}, "actions": list(HEATERS), "model": {}})
    horde.send(rig_moves(first), stream="first", reply="none")
    moves, sent, errors, fixed = rig_moves(second), 0, [], regression([first])
    weights = (1 - 1 / OVER) ** np.arange(HELD)
    for t in held_rows(second)[::EVERY]:
        horde.send(moves[sent : t + 1], reply="none")
        sent = t + 1
        (answer,) = horde.simulate([[moves[t + 1]["action"]] * HELD])
        refitted = regression([first, second[:sent]])
        curves = answer["signals"]["t1"]["value"], curve_of(fixed, second, t), curve_of(refitted, second, t)
        errors.append((curves - second[sent : sent + HELD, 3]) @ weights / weights.sum())
    return np.sqrt(np.mean(np.square(errors), axis=0))


def measure(data: Path | None) -> str:
    method = f"""`simulate` and `refit` in one process, on chains of first-order lags behind a dead time. The calls are
        on two signals. A fit's memory is the peak that Python traces. This section was timed on
        {machine()}."""
    parts = [costs(), growth()]
    if data:
        ours, fixed, refitted = rig(*(np.loadtxt(data / f"heater-{k}.csv", delimiter=",", skiprows=1) for k in (1, 2)))
        parts.append(
            f"On the real two-heater rig, plans hold the heaters for {HELD} s wherever its second run really did.\n"
            f"The horde learns as it goes, and the weighted average of its curves is off by {ours:.2f} °C. A linear\n"
            f"regression on {LAGS} lags is off by {fixed:.2f} °C if it is fitted to the first run, and by\n"
            f"{refitted:.2f} °C if it is refitted before every plan. The model was developed with this rig."
        )
    return section("Plans", method, *parts)
