"""`simulate`: its error beside a linear model, what a call costs, and how a fit grows."""

import time
import tracemalloc
from pathlib import Path

import numpy as np

import gvf
from benchmarks import heater_rig
from benchmarks.harness import in_turns, prose, section, table
from benchmarks.heater_rig import HELD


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
    rows = ([*map(str, size), f"{one * 1e3:.1f} ms", f"{one / seconds[1, 100]:.1f}×"] for size, one in seconds.items())
    return table(["Plans", "Steps in each", "Time of a call", "Relative to one plan of 100 steps"], rows)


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
    return table(["Signals", "Steps learned", "Time of a fit", "Peak memory of a fit"], rows)


def on_rig(data):
    first, second = runs = heater_rig.runs(data)
    horde = gvf.Horde(heater_rig.SPEC | {"model": {}})
    horde.send(heater_rig.transitions(first), stream="first", reply="none")
    moves, sent, curves = heater_rig.transitions(second), 0, []
    for t in heater_rig.moments(second):
        horde.send(moves[sent : t + 1], reply="none")
        sent = t + 1
        (answer,) = horde.simulate([[moves[t + 1]["action"]] * HELD])
        curves.append(answer["signals"]["t1"]["value"])
    wait_for_fits(horde)
    text = f"""### Plans on a real heater

        The rig, the {len(curves)} cases and the linear models (ARX) are those of
        [the what-ifs above](#what-ifs-on-a-real-heater). Each plan leaves the heaters as they are for {HELD} s. The
        errors are RMSEs of the first thermometer's predicted curve: of its last point, and of its weighted average.
        Lower is better. Here the prediction and the outcome both end after {HELD} s. The horde learns as it goes, so
        the refitted linear model is the fair comparison. The horde's model was developed with these runs."""
    return [prose(text), heater_rig.compared(runs, "`simulate`", heater_rig.summed_up(np.array(curves, float)), HELD)]


def measure(data: Path | None) -> str:
    method = """A [plan](plans.md) is a sequence of actions, and `simulate` predicts how the signals would respond to
        it. The prediction comes from a model that the horde fits to its own history. This section scores those
        predictions on a real rig, and then times them."""
    calls = """### The cost of plans

        These times are in process, on a simulated plant in which one action drives chains of sluggish signals after a
        delay. The first table gives the median time of one call of `simulate`, with two signals."""
    fits = """The next table gives the cost of fitting the model with `refit`. The figures in brackets are relative to
        the first row. The memory is the peak that Python's `tracemalloc` sees."""
    return section("Plans", method, *(on_rig(data) if data else []), prose(calls), costs(), prose(fits), growth())
