"""What feature search costs: examples a second in `fit`, and a horde's step beside the same features fixed.

python -m benchmarks.discovery
"""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import gvf
from benchmarks.harness import in_turns, report
from experiments.tasks.threshold_network import BITS, ThresholdNetwork, spec
from gvf.supervised import fit

_ROUNDS = 7
_SEARCHES: dict[str, Any] = {
    "fixed": None,
    "trace": {},
    "magnitude": {"tester": "magnitude"},
    "step-size": {"tester": "step-size"},
    "every step": {"every": 1},
    "adapt": {"adapt": {}},
    "gradient": {"gradient": {}},
}
_TARGETED = ("trace", "magnitude")


def timed(work: Callable[[], object], steps: int) -> Iterator[float]:
    while True:
        started = time.thread_time()
        work()
        yield (time.thread_time() - started) / steps


def fitting(search: Any) -> Iterator[float]:
    horde, (bits, targets) = gvf.Horde(spec(count=1000, search=search)), next(ThresholdNetwork().examples(0, 1))
    return timed(lambda: fit(horde, bits[:4000], targets[:4000]), 4000)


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


def main() -> None:
    met = []
    paths = {"fit": fitting, "step, 1 GVF": lambda s: stepping(s, 1), "step, 500 GVFs": lambda s: stepping(s, 500)}
    for path, timer in paths.items():
        seconds = in_turns({name: timer(search) for name, search in _SEARCHES.items()}, _ROUNDS)
        for name, each in seconds.items():
            cost = each / seconds["fixed"]
            what, figure = f"{path}: {name}", f"{each * 1e6:.1f} µs, {1 / each:,.0f} a second, {cost:.2f}x"
            if name not in _TARGETED:
                report(what, figure, "", True)
            elif path == "fit":
                met.append(report(what, figure, "100,000 a second", each <= 1e-5))
            else:
                met.append(report(what, figure, "at most 1.2x", cost <= 1.2))
    raise SystemExit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
