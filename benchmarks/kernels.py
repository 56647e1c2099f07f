"""The TD, GTD and ETD kernels beside their peers, on one core. JAX and SwiftTD come with the `benchmarks` extra."""

import functools
import itertools
import os
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.harness import in_turns, section, table
from benchmarks.peers import BatchedNumpy, Contender, Jax, NumpyLoop, Ours, SwiftTd
from benchmarks.workload import Workload
from gvf.learners.kernel import Floats, Indices, in_place_kernel
from gvf.learners.linear.kernels.choice import log_size

_KINDS = ("td", "gtd", "etd")
_ROUNDS, _PEER_STEPS, _OUR_STEPS = 3, 2, 160
_CHECKED_STEPS = 150
_LIMIT = "Memory traffic alone"


def contenders(kind: str) -> dict[str, Callable[[Workload], Contender]]:
    makers: dict[str, Callable[[Workload], Contender]] = {
        "Ours": functools.partial(Ours, kind),
        "Ours, float32": functools.partial(Ours, kind, precision="float32"),
        "A numpy loop over GVFs": functools.partial(NumpyLoop, kind),
        "Batched numpy": functools.partial(BatchedNumpy, kind),
    }
    if find_spec("jax"):
        makers["JAX, `jit` and `vmap`"] = functools.partial(Jax, kind, precision="float64")
        makers["JAX, float32"] = functools.partial(Jax, kind, precision="float32")
    if find_spec("swifttd") and kind == "td":
        makers["SwiftTD, which also adapts step sizes"] = SwiftTd
    return makers


def errors(kind: str) -> dict[str, float]:
    """Each contender's weights against the numpy loop's, relative to the largest, on a few GVFs."""
    work, weights = Workload(sensors=2), {}
    for name, make in contenders(kind).items():
        contender = make(work)
        for move in work.moves(_CHECKED_STEPS):
            contender.step(move)
        weights[name] = contender.weights()
    expected = np.asarray(weights["A numpy loop over GVFs"])
    return {name: np.abs(w - expected).max() / np.abs(expected).max() for name, w in weights.items() if w is not None}


@in_place_kernel
def _touch(w: Floats, read: Indices, written: Indices, total: Floats) -> None:
    for j in range(0, len(read) - 3, 4):  # One row at a time would leave the memory waiting.
        a, b, c, d = w[read[j]], w[read[j + 1]], w[read[j + 2]], w[read[j + 3]]
        for g in range(len(total)):
            total[g] = a[g] + b[g] + c[g] + d[g]
    for i in written:
        row = w[i]
        for g in range(len(total)):
            row[g] += 1.0


def memory_traffic(work: Workload, steps: int) -> Iterator[float]:
    """The CPU seconds to read the rows of θ whose feature changed, and to rewrite a step's share of the rotation."""
    w, total = np.ones((work.features, work.gvfs)), np.zeros(work.gvfs)
    shares = itertools.cycle(np.array_split(np.arange(work.features), log_size(work.features, 1).length))
    moves = work.moves(10**9)
    while True:
        rows = [(np.setxor1d(m.phi.indices, m.phi_next.indices), next(shares)) for m in itertools.islice(moves, steps)]
        started = time.process_time()
        for read, written in rows:
            _touch(w, read, written, total)
        yield (time.process_time() - started) / steps


def timings(kind: str, work: Workload) -> dict[str, str]:
    # SwiftTD's cost grows until its traces have filled, so these figures, from its first steps, flatter it.
    turns = {
        name: work.stepping(make(work).step, _OUR_STEPS if name.startswith("Ours") else _PEER_STEPS)
        for name, make in contenders(kind).items()
    }
    if kind == "td":
        turns[_LIMIT] = memory_traffic(work, _OUR_STEPS)
    seconds = in_turns(turns, _ROUNDS)
    ours = seconds["Ours"]
    return {name: f"{taken / ours:.{2 if taken < ours else 1}f}×" for name, taken in seconds.items()} | {
        "Ours": f"{ours * 1e3:.3g} ms"
    }


def measure(data: Path | None) -> str:
    # JAX has no setting that holds it to one thread; it sizes its pool by the cores that it may use.
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    times, found = [timings(kind, Workload()) for kind in _KINDS], [errors(kind) for kind in _KINDS]
    rows = [[name, *(by_name.get(name, "") for by_name in times), _worst(name, found)] for name in times[0]]
    method = f"""A kernel is the compiled code that updates the weights. This section times the kernels of three
        [learners](learners.md) on the reference horde, on one core, with none of the other work of a step. The first
        row is our CPU time for a step. Every other row is a multiple of that time, so above 1 is slower than ours.

        The numpy and JAX rows are [our own versions](../benchmarks/peers.py) of the same updates. SwiftTD is a
        published library that does more work in a step. The last row learns nothing: it only reads and writes as many
        rows of weights as our kernel does, to show how much of the time is due to the machine's memory.

        The last column checks that the versions agree. It is the largest difference from the numpy loop's weights after
        {_CHECKED_STEPS} steps, relative to the largest weight."""
    heads = ["Implementation", *(f"`{kind}`" for kind in _KINDS), "Difference in the weights"]
    return section("Kernels", method, table(heads, rows))


def _worst(name: str, found: list[dict[str, float]]) -> str:
    worst = max(by_name.get(name, 0.0) for by_name in found)
    return f"{worst:.0e}" if worst else ""
