"""What the on-policy default costs in time and memory, beside the defaults of release 0.1."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import psutil

import gvf
from benchmarks.harness import in_turns, section, table
from benchmarks.release import earlier_release, python_in

# A number under 1 is a sum's γ, and any other is how far ahead a value lies.
_FIVE = (0.8, 0.95, 1, 10, 50)
_CASES = {
    "8 signals, two sums and three values each": (8, _FIVE),
    "24 signals, the same": (24, _FIVE),
    "49 signals, the same": (49, _FIVE),
    "24 signals, two sums each": (24, _FIVE[:2]),
    "24 signals, two values each": (24, _FIVE[3:]),
}
# It runs in either release, so it uses the public interface alone.
_TIMER = """
import json, sys, time, numpy as np, gvf
horde, signals, rng = gvf.Horde(json.loads(sys.argv[1])), int(sys.argv[2]), np.random.default_rng(0)
rows = iter(np.sin(0.1 * rng.standard_normal((3000, signals)).cumsum(axis=0)).tolist())
horde.send([{"next_obs": {"x": next(rows)}} for _ in range(800)])
for _ in sys.stdin:
    started = time.process_time()
    for _ in range(200):
        horde.step({"x": next(rows)})
    print((time.process_time() - started) / 200, flush=True)
"""


def spec(signals: int, horizons: Sequence[float]) -> dict[str, object]:
    sums = [{"cumulant": "x[{s}]", "gamma": k, "name": f"{{s}} sum {k}"} for k in horizons if k < 1]
    values = [{"ask": {"value": "x[{s}]", "in": k}, "name": f"{{s}} in {k}"} for k in horizons if k >= 1]
    each = {"each": {"s": list(range(signals))}}
    return {"signals": {"x": {"size": signals}}, "gvfs": [question | each for question in sums + values]}


def rounds(root: Path, signals: int, horizons: Sequence[float]) -> Iterator[float]:
    command = [*python_in(root), "-c", _TIMER, json.dumps(spec(signals, horizons)), str(signals)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdin and process.stdout
        while True:
            print(file=process.stdin, flush=True)
            yield float(process.stdout.readline())


def wide(signals: int) -> str:
    """The process's resident memory, and the time of a step."""
    horde = gvf.Horde(spec(signals, (0.8, 10)))
    rows, started = np.random.default_rng(0).standard_normal((300, signals)).cumsum(axis=0), time.process_time()
    for row in rows:
        horde.step({"x": row.tolist()})
    seconds = (time.process_time() - started) / len(rows)
    return f"{psutil.Process().memory_info().rss / 1e6:.0f} MB and {seconds * 1e3:.0f} ms a step at {signals:,} signals"


def measure(data: Path | None) -> str:
    rows = []
    with earlier_release() as earlier:
        for name, case in _CASES.items():
            old, new = in_turns(
                {root: rounds(root, *case) for root in (earlier, Path(__file__).parents[1])}, 5
            ).values()
            rows.append([name, f"{old * 1e6:,.0f}", f"{new * 1e6:,.0f}"])
    # A first run compiles, and the compiler's memory is not the horde's.
    subprocess.run([sys.executable, "-c", f"from {__name__} import wide; wide(100)"], check=True)
    wide(100)
    method = f"""Microseconds of CPU a `step`. With a sum and a value for each signal, the whole process takes
        {wide(250)}, and {wide(1000)}."""
    return section("The default's cost", method, table(["", "0.1", "Now"], rows))
