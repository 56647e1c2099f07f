"""What a single step costs in process, beside a step in a batch, which is nearly all arithmetic."""

import itertools
import random
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import gvf
from benchmarks.harness import in_turns, section, table

_STEPS, _LEARNED = 256, 1500


def _of_each(signals: str, *asks: tuple[str, str, int]) -> list[dict[str, Any]]:
    return [{form: signal, span: steps} for signal in signals for form, span, steps in asks]


_HORDES = {
    "One average": ("a", _of_each("a", ("average", "over", 10))),
    "An average and two values for each of 4 signals": (
        "abcd",
        _of_each("abcd", ("average", "over", 10), ("value", "in", 1), ("value", "in", 10)),
    ),
    "24 horizons of one signal": ("a", _of_each("a", *(("value", "in", k) for k in range(1, 25)))),
}


def wandering(signals: str) -> Iterator[dict[str, float]]:
    noise, obs = random.Random(0), dict.fromkeys(signals, 0.0)
    while True:
        yield (obs := {signal: 0.95 * value + noise.gauss(0, 0.1) for signal, value in obs.items()})


def rounds(signals: str, asks: Sequence[dict[str, Any]], is_batched: bool) -> Iterator[float]:
    gvfs = [{"name": f"q{k}", "ask": ask} for k, ask in enumerate(asks)]
    horde, readings = gvf.Horde({"signals": {signal: {} for signal in signals}, "gvfs": gvfs}), wandering(signals)
    horde.send([{"next_obs": obs} for obs in itertools.islice(readings, _LEARNED)])
    while True:
        coming, started = list(itertools.islice(readings, _STEPS)), time.process_time()
        if is_batched:
            horde.send([{"next_obs": obs} for obs in coming])
        else:
            for obs in coming:
                horde.step(obs)
        yield (time.process_time() - started) / _STEPS


def measure(data: Path | None) -> str:
    rows = []
    for name, horde in _HORDES.items():
        single, batched = in_turns({way: rounds(*horde, way) for way in (False, True)}, 15).values()
        rows.append([name, f"{single * 1e6:.0f} µs", f"{batched * 1e6:.0f} µs", f"{single / batched:.1f}×"])
    method = f"""This is the CPU time to learn from one transition, in process and with the default learner. The
        transitions are sent either one at a time with `step`, or {_STEPS} at a time with `send`. A batch is cheaper
        because the work of a call is shared."""
    heads = ["Questions", "With `step`", "In a batch", "`step` relative to a batch"]
    return section("Single steps", method, table(heads, rows))
