"""The TD, GTD and ETD kernels beside their peers, on one core.

Needs Linux, the `benchmarks` extra, and OPENBLAS_NUM_THREADS=1.
"""

import argparse
import functools
import os
from collections.abc import Callable

import numpy as np

from benchmarks.harness import in_turns, report
from benchmarks.peers import BatchedNumpy, Contender, Jax, NumpyLoop, Ours, SwiftTd
from benchmarks.workload import Workload

_ROUNDS, _PEER_STEPS, _OUR_STEPS = 5, 2, 128
_CHECKED_STEPS = 150
_TARGETS = {"numpy loop": 30, "JAX, float64": 10}


def contenders(kind: str) -> dict[str, Callable[[Workload], Contender]]:
    makers: dict[str, Callable[[Workload], Contender]] = {
        "ours": functools.partial(Ours, kind),
        "ours, float32": functools.partial(Ours, kind, precision="float32"),
        "numpy loop": functools.partial(NumpyLoop, kind),
        "batched numpy": functools.partial(BatchedNumpy, kind),
        "JAX, float64": functools.partial(Jax, kind, precision="float64"),
        "JAX, float32": functools.partial(Jax, kind, precision="float32"),
    }
    return makers | ({"SwiftTD": SwiftTd} if kind == "td" else {})


def errors(kind: str) -> dict[str, float]:
    """Each contender's weights against the numpy loop's, relative to the largest, on a few GVFs."""
    work, weights = Workload(sensors=2), {}
    for name, make in contenders(kind).items():
        contender = make(work)
        for move in work.moves(_CHECKED_STEPS):
            contender.step(move)
        weights[name] = contender.weights()
    expected = np.asarray(weights["numpy loop"])
    return {name: np.abs(w - expected).max() / np.abs(expected).max() for name, w in weights.items() if w is not None}


def compare(kind: str, work: Workload) -> list[bool]:
    # SwiftTD's cost grows until its traces have filled, so these figures, from its first steps, flatter it.
    turns = {
        name: work.stepping(make(work).step, _OUR_STEPS if name.startswith("ours") else _PEER_STEPS)
        for name, make in contenders(kind).items()
    }
    seconds, error, met = in_turns(turns, _ROUNDS), errors(kind), []
    for name, taken in seconds.items():
        ratio, target, tolerance = taken / seconds["ours"], _TARGETS.get(name, 0), 1e-4 if "32" in name else 1e-9
        figure = f"{taken * 1e3:.2f} ms, {ratio:.1f}x" + (
            f", weights within {error[name]:.0e}" if name in error else ""
        )
        is_met = ratio >= target and error.get(name, 0.0) <= tolerance
        met.append(report(f"{kind}: {name}", figure, f"at least {target}x" if target else "", is_met))
    return met


def memory_bound(work: Workload) -> None:
    """The time just to read and write the weights and traces: all of them, or the rows that change in a step."""
    both, moves = np.ones((work.features, 2 * work.gvfs)), list(work.moves(_OUR_STEPS))
    changed = np.mean([len(np.setxor1d(move.phi.indices, move.phi_next.indices)) for move in moves])
    whole = in_turns({"pass": work.stepping(lambda _: np.negative(both, both), _PEER_STEPS)}, _ROUNDS)["pass"]
    print(
        f"One pass over weights and traces: {whole * 1e3:.1f} ms ({2 * both.nbytes / whole / 1e9:.0f} GB/s).", end=" "
    )
    print(f"At that rate, over the {changed:.0f} rows that change: {whole * changed / work.features * 1e3:.2f} ms.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=["td", "gtd", "etd"], default=["td", "gtd", "etd"])
    kinds, work = parser.parse_args().kinds, Workload()
    # JAX has no setting that holds it to one thread; it sizes its pool by the cores that it may use.
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    memory_bound(work)
    met = [is_met for kind in kinds for is_met in compare(kind, work)]
    raise SystemExit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
