"""What the on-policy default costs in time and memory."""

import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import psutil

import gvf
from benchmarks.harness import in_turns, machine, section, table

# A number under 1 is a sum's γ, and any other is how far ahead a value lies.
_FIVE = (0.8, 0.95, 1, 10, 50)
_STEPS = 200
_CASES = {
    "8 signals, two sums and three values each": (8, _FIVE),
    "24 signals, the same": (24, _FIVE),
    "49 signals, the same": (49, _FIVE),
    "24 signals, two sums each": (24, _FIVE[:2]),
    "24 signals, two values each": (24, _FIVE[3:]),
}


def spec(
    signals: int, horizons: Sequence[float], of_sums: str = "forecast-v1", of_values: str = "forecast-v1"
) -> dict[str, object]:
    each = {"each": {"s": list(range(signals))}}
    sums = [{"cumulant": "x[{s}]", "gamma": k, "name": f"{{s}} sum {k}"} for k in horizons if k < 1]
    values = [{"ask": {"value": "x[{s}]", "in": k}, "name": f"{{s}} in {k}"} for k in horizons if k >= 1]
    gvfs = [question | each | {"learner": {"kind": of_sums}} for question in sums]
    gvfs += [question | each | {"learner": {"kind": of_values}} for question in values]
    return {"signals": {"x": {"size": signals}}, "gvfs": gvfs}


def rounds(signals: int, horizons: Sequence[float], **learners: str) -> Iterator[float]:
    horde, rng = gvf.Horde(spec(signals, horizons, **learners)), np.random.default_rng(0)
    rows = iter(np.sin(0.1 * rng.standard_normal((3000, signals)).cumsum(axis=0)).tolist())
    horde.send([{"next_obs": {"x": next(rows)}} for _ in range(800)])
    while True:
        started = time.process_time()
        for _ in range(_STEPS):
            horde.step({"x": next(rows)})
        yield (time.process_time() - started) / _STEPS


def wide(signals: int) -> str:
    """The process's resident memory, and the time of a step."""
    horde = gvf.Horde(spec(signals, (0.8, 10)))
    rows, started = np.random.default_rng(0).standard_normal((300, signals)).cumsum(axis=0), time.process_time()
    for row in rows:
        horde.step({"x": row.tolist()})
    seconds = (time.process_time() - started) / len(rows)
    return f"{psutil.Process().memory_info().rss / 1e6:.0f} MB and {seconds * 1e3:.0f} ms a step at {signals:,} signals"


def measure(data: Path | None) -> str:
    # A first run compiles, and the compiler's memory is not the horde's.
    subprocess.run([sys.executable, "-c", f"from {__name__} import wide; wide(100)"], check=True)
    wide(100)
    method = f"""Microseconds of CPU a `step`, beside `td` for the sums and `delayed` for the values. With a sum and a
        value for each signal, the whole process takes {wide(250)}, and {wide(1000)}. It ran on {machine()}."""
    rows = []
    for name, case in _CASES.items():
        turns = {"default": rounds(*case), "textbook": rounds(*case, of_sums="td", of_values="delayed")}
        default, textbook = in_turns(turns, 5).values()
        rows.append([name, f"{default * 1e6:,.0f}", f"{default / textbook:.1f}×"])
    return section("The default's cost", method, table(["", "Default", "Over the textbook learners"], rows))
