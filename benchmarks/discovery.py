"""What feature search costs: examples a second in `fit`, and a horde's step beside the same features fixed."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import gvf
from benchmarks.harness import in_turns, section, table
from experiments.tasks.threshold_network import BITS, ThresholdNetwork, spec
from gvf.supervised import fit

_ROUNDS = 3
_SEARCHES: dict[str, Any] = {
    "No search": None,
    "`trace`": {},
    "`magnitude`": {"tester": "magnitude"},
    "`step-size`": {"tester": "step-size"},
    "`every: 1`": {"every": 1},
    "`adapt`": {"adapt": {}},
    "`gradient`": {"gradient": {}},
}


def timed(work: Callable[[], object], steps: int) -> Iterator[float]:
    while True:
        started = time.thread_time()
        work()
        yield (time.thread_time() - started) / steps


def fitting(search: Any) -> Iterator[float]:
    horde, (bits, targets) = gvf.Horde(spec(count=1000, search=search)), next(ThresholdNetwork().examples(0, 1))
    return timed(lambda: fit(horde, bits[:2000], targets[:2000]), 2000)


def stepping(search: Any, gvfs: int) -> Iterator[float]:
    """TD(0.9) on slowly drifting signals, a call of `step` at a time."""
    questions = [
        {"name": f"{k}", "cumulant": f"x[{k % BITS}]", "gamma": 0.5 + 0.45 * k / gvfs, "learner": {"kind": "td"}}
        for k in range(gvfs)
    ]
    features = [{"kind": "bias"}, {"kind": "ltu", "signals": ["x"], "count": 1000, "search": search}]
    horde = gvf.Horde({"signals": {"x": {"size": BITS}}, "features": features, "gvfs": questions})
    rng = np.random.default_rng(0)
    phases = 2 * np.pi * np.arange(100)[:, None] * rng.integers(1, 3, BITS) / 100 + rng.uniform(0, 7, BITS)
    readings = np.sin(phases).tolist()
    return timed(lambda: [horde.step({"x": x}) for x in readings], len(readings))


def measure(data: Path | None) -> str:
    paths = {
        "An example in `fit`": fitting,
        "`step`, 1 GVF": lambda search: stepping(search, 1),
        "`step`, 500 GVFs": lambda search: stepping(search, 500),
    }
    rows = []
    for path, timer in paths.items():
        fixed, *searched = in_turns({name: timer(search) for name, search in _SEARCHES.items()}, _ROUNDS).values()
        rows.append([path, f"{fixed * 1e6:.0f} µs", *(f"{each / fixed:.1f}×" for each in searched)])
    method = """This is what [feature search](feature-search.md) adds to the cost of learning, with 1,000 threshold
        units on 20 inputs. The first column of figures is the CPU time with fixed features, and the others are
        multiples of that time. `trace`, `magnitude` and `step-size` are the three testers, which judge how useful a
        feature is. The last three columns each set one more option of the search. `fit` is `gvf.supervised.fit`."""
    return section("Feature search", method, table(["Work", *_SEARCHES], rows))
