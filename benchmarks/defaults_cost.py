"""What the on-policy default costs in time and memory."""

import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import psutil

import gvf
from benchmarks.harness import in_turns, prose, section, table

# A number under 1 is a sum's γ, and any other is how far ahead a value lies.
_FIVE = (0.8, 0.95, 1, 10, 50)
_STEPS = 200
_CASES = {
    "8 signals, two sums and three values each": (8, _FIVE),
    "24 signals, two sums and three values each": (24, _FIVE),
    "49 signals, two sums and three values each": (49, _FIVE),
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


def wide(signals: int) -> list[str]:
    """The process's resident memory, and the time of a step."""
    horde = gvf.Horde(spec(signals, (0.8, 10)))
    rows, started = np.random.default_rng(0).standard_normal((300, signals)).cumsum(axis=0), time.process_time()
    for row in rows:
        horde.step({"x": row.tolist()})
    seconds = (time.process_time() - started) / len(rows)
    return [f"{signals:,}", f"{psutil.Process().memory_info().rss / 1e6:.0f} MB", f"{seconds * 1e3:.1f} ms"]


def measure(data: Path | None) -> str:
    # A first run compiles, and the compiler's memory is not the horde's.
    subprocess.run([sys.executable, "-c", f"from {__name__} import wide; wide(100)"], check=True)
    wide(100)
    widths = table(["Signals", "Memory of the process", "CPU time for a step"], [wide(250), wide(1000)])
    rows = []
    for name, case in _CASES.items():
        turns = {"default": rounds(*case), "textbook": rounds(*case, of_sums="td", of_values="delayed")}
        default, textbook = in_turns(turns, 5).values()
        rows.append([name, f"{default * 1e6:,.0f} µs", f"{default / textbook:.1f}×"])
    method = """This is the CPU time of one `step` in process. A sum is a GVF with a discount, and a value asks for a
        reading some steps ahead. The last column divides the default's time by that of the textbook learners, which are
        `td` for a sum and `delayed` for a value. Below 1, the default is the cheaper."""
    heads = ["Horde", "The default's step", "Relative to the textbook learners"]
    many = "The next table shows hordes with many signals. Each signal has one sum and one value."
    return section("The default's cost", method, table(heads, rows), prose(many), widths)
