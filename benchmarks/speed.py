"""The TD(λ) kernel and a whole websocket round trip, beside a numpy loop over GVFs."""

import argparse
import itertools
import time

import numpy as np

from benchmarks.harness import report, round_trip, serving
from benchmarks.workload import GAMMAS, LAMBDA, Workload
from learners import LEARNERS
from learners.bank import Step, Transition
from learners.kernel import Features, Floats

_CHECKED_STEPS = 100


def numpy_loop(work: Workload, steps: int) -> tuple[list[float], Floats]:
    """Each step's time, and the final weights: TD(λ) as a research script has it, one GVF at a time."""
    weights, traces = np.zeros((work.gvfs, work.features)), np.zeros((work.gvfs, work.features))
    gammas, times = np.repeat(GAMMAS, work.sensors).tolist(), []
    for (active, _), (active_next, sensors) in itertools.pairwise(work.states(steps + 1)):
        started = time.perf_counter()
        phi, phi_next = np.zeros(work.features), np.zeros(work.features)
        phi[active], phi_next[active_next] = 1.0, 1.0
        for w, e, gamma, cumulant in zip(weights, traces, gammas, sensors.tolist() * len(GAMMAS), strict=True):
            delta = cumulant + gamma * (w @ phi_next) - w @ phi
            e *= gamma * LAMBDA
            e += phi
            w += work.alpha * delta * e
        times.append(time.perf_counter() - started)
    return times, weights


def kernel(work: Workload, steps: int) -> tuple[list[float], Floats]:
    bank, ones = LEARNERS["td"](work.features, work.gvfs), np.ones(work.gvfs)
    gammas, times = np.repeat(GAMMAS, work.sensors), []
    states = ((Features(active, np.ones(work.active)), sensors) for active, sensors in work.states(steps + 1))
    for (phi, _), (phi_next, sensors) in itertools.pairwise(states):
        step = Step(np.tile(sensors, len(GAMMAS)), gammas, ones, LAMBDA * ones, LAMBDA * ones, ones, 0 * ones, ones)
        transition = Transition(phi, phi_next, step, {"alpha": work.alpha * ones})
        started = time.perf_counter()
        bank.learn("robot", transition)
        bank.catch_up()
        times.append(time.perf_counter() - started)
    bank.settle()
    return times, bank.shared["weights"].T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--store", help="a redis:// address; by default, a temporary SQLite file")
    arguments, work = parser.parse_args(), Workload()

    loop_times, expected = numpy_loop(work, _CHECKED_STEPS)
    error = np.abs(kernel(work, _CHECKED_STEPS)[1] - expected).max() / np.abs(expected).max()
    loop = float(np.median(loop_times))
    fast = float(np.mean(kernel(work, arguments.steps)[0][_CHECKED_STEPS:]))
    with serving(store=arguments.store) as server, server.create("speed", work.spec()) as socket:
        trips = [round_trip(socket, [transition]) for transition in work.transitions(arguments.steps)]
        memory = server.megabytes
    trip, (p50, p99) = float(np.mean(trips[_CHECKED_STEPS:])), np.percentile(trips[_CHECKED_STEPS:], [50, 99])
    allowed = 1.5 * 2 * 8 * work.gvfs * work.features / 1e6 + 300

    print(f"numpy loop over {work.gvfs:,} GVFs: {loop * 1e3:.1f} ms a step (median). Ours are means.")
    met = [
        report("kernel's weights against the loop's", f"{error:.0e}", "at most 1e-9", bool(error <= 1e-9)),
        report("kernel", f"{fast * 1e3:.2f} ms, {loop / fast:.1f}x", "at least 25x", loop / fast >= 25),
        report(
            "websocket round trip, journal on",
            f"{trip * 1e3:.2f} ms, {loop / trip:.1f}x (p50 {p50 * 1e3:.2f}, p99 {p99 * 1e3:.2f})",
            "at least 15x",
            loop / trip >= 15,
        ),
        report("server memory", f"{memory:.0f} MB", f"at most {allowed:.0f} MB", memory <= allowed),
    ]
    raise SystemExit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
