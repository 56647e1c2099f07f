"""What alarms add to a step, and to a horde's memory."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

import gvf
from benchmarks.defaults_cost import spec
from benchmarks.harness import prose, table
from gvf.engine.engine import Engine
from gvf.engine.keeper import Keeper
from gvf.learners.alarms.constants import WARM_UP
from gvf.learners.kernel import Floats

# For each number of signals, the steps of a turn. A turn must be long enough to hold several refits.
_STEPS = {50: 1000, 1000: 250}
_TURNS, _CAUSES = 8, 5
_PAUSE = 0.02


def readings(signals: int) -> Iterator[list[float]]:
    """Of a healthy plant, since nothing is learned while an alarm is on. A few causes move all its sensors."""
    rng = np.random.default_rng(0)
    mixing, causes = rng.standard_normal((signals, _CAUSES)), np.zeros(_CAUSES)
    while True:
        causes = 0.9 * causes + rng.standard_normal(_CAUSES)
        yield (mixing @ causes + rng.standard_normal(signals)).tolist()


def wait_until_idle() -> None:
    """So that a fit in another thread is charged to the horde that began it."""
    while True:
        before = time.process_time()
        time.sleep(_PAUSE)
        if time.process_time() - before < _PAUSE / 10:
            return


def turns(plain: dict[str, Any], signals: int) -> Iterator[tuple[Floats, float]]:
    """Each step's seconds by the wall's clock, and the process's seconds of CPU for them all."""
    horde, rows = gvf.Horde(plain), readings(signals)
    for _ in range(2 * WARM_UP):
        horde.step({"x": next(rows)})
    wait_until_idle()
    while True:
        coming = [{"x": next(rows)} for _ in range(_STEPS[signals])]
        started, ticks = time.process_time(), [time.perf_counter()]
        for obs in coming:
            horde.step(obs)
            ticks.append(time.perf_counter())
        wait_until_idle()
        yield np.diff(ticks), time.process_time() - started


def compared(signals: int, gvfs: int) -> list[str]:
    plain = spec(signals, (0.8, 0.95))
    if gvfs == 1:
        plain["gvfs"] = [{"name": "one", "cumulant": "x[0]", "gamma": 0.8}]
    specs = plain, plain | {"alarms": {}}
    hordes = [turns(one, signals) for one in specs]
    figures = []
    for own in zip(*([next(horde) for horde in hordes] for _ in range(_TURNS)), strict=True):
        steps = np.concatenate([seconds for seconds, _ in own])
        figures.append(np.array([steps.mean(), sum(cpu for _, cpu in own), np.quantile(steps, 0.99)]))
    without, with_alarms = figures
    bare, watched = (Engine.create(one, Keeper()).bytes_needed(None, 1, 1) / 1e6 for one in specs)
    ratios = (f"{ratio:.2f}×" for ratio in with_alarms / without)
    sizes = f"{bare:,.1f} MB", f"{watched - bare:,.1f} MB"
    return [f"{signals:,}", f"{gvfs:,}", f"{without[0] * 1e6:,.0f} µs", *ratios, *sizes]


def parts() -> list[str]:
    text = """### The cost of alarms

        The same horde is stepped in process with alarms and without. It has one default GVF, or two for each signal.
        The three ratios are the time with alarms divided by the time without: for the mean step, for the CPU time of
        all threads, and for the step at the 99th percentile. The memory is what the [memory budget](limits.md) counts
        for one stream."""
    heads = ["Signals", "GVFs", "A step without alarms", "Mean, with alarms", "CPU time, with alarms"]
    heads += ["99th percentile, with alarms", "Memory without alarms", "Memory that alarms add"]
    return [prose(text), table(heads, [compared(50, 1), *(compared(signals, 2 * signals) for signals in _STEPS)])]
