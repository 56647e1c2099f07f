"""How a horde's time and memory grow with ten times the GVFs, features or streams, and what a second thread gives."""

import dataclasses
import itertools
import time
import tracemalloc
from collections.abc import Iterator

import gvf
from benchmarks.harness import in_turns, report
from benchmarks.workload import Workload

_ROUNDS = 5


def fed(horde: gvf.Horde, work: Workload, streams: int, steps: int) -> Iterator[float]:
    """The seconds for all the streams to take one step each, in turn; for one round of `steps` after another."""
    feeds = {str(k): work.transitions(10**9, seed=k) for k in range(streams)}
    while True:
        requests = [(name, [next(feed)]) for _ in range(steps) for name, feed in feeds.items()]
        started = time.perf_counter()
        for stream, transitions in requests:
            horde.send(transitions, stream=stream, reply="none")
        yield (time.perf_counter() - started) / steps


def started(work: Workload, streams: int, steps: int, precision: str = "float64") -> tuple[Iterator[float], float]:
    """A horde's rounds, and the megabytes that it holds once they have begun."""
    tracemalloc.start()
    rounds = fed(gvf.Horde(work.spec() | {"precision": precision}), work, streams, steps)
    next(rounds)
    megabytes = tracemalloc.get_traced_memory()[0] / 1e6
    tracemalloc.stop()
    return rounds, megabytes


def growth(what: str, work: Workload, streams: int) -> bool:
    (base, base_size), (grown, grown_size) = started(Workload(), 1, 128), started(work, streams, 32)
    before, after = in_turns({"base": base, "grown": grown}, _ROUNDS).values()
    slower, larger = after / before, grown_size / base_size
    figure = f"time {slower:.1f}x ({after * 1e3:.1f} ms), memory {larger:.1f}x"
    return report(f"ten times the {what}", figure, "at most 12x", max(slower, larger) <= 12)


def two_threads(work: Workload, steps: int) -> bool:
    hordes = []
    for threads in (1, 2):
        gvf.set_threads(threads)
        hordes.append(gvf.Horde(work.spec()))
    one, two = in_turns({k: fed(horde, work, 1, steps) for k, horde in enumerate(hordes)}, _ROUNDS).values()
    gvf.set_threads(1)
    is_same = all(a.predictions("0") == b.predictions("0") for a, b in itertools.pairwise(hordes))
    figure = f"{one * 1e3:.2f} to {two * 1e3:.2f} ms, {one / two:.2f}x, {'same' if is_same else 'OTHER'} results"
    return report(f"two threads, {work.gvfs:,} GVFs", figure, "at least 1.5x", one >= 1.5 * two and is_same)


def half_precision(work: Workload) -> bool:
    wide, narrow = (started(work, 1, 2, precision)[1] for precision in ("float64", "float32"))
    return report("memory in float32", f"{narrow:.0f} MB, {narrow / wide:.2f}x", "about half", narrow < 0.55 * wide)


def main() -> None:
    work = Workload()
    large = dataclasses.replace(work, sensors=10 * work.sensors)
    for precision in ("float64", "float32"):  # So that loading the kernels is not counted.
        started(Workload(sensors=1), 2, 2, precision)
    met = [
        growth("GVFs", large, 1),
        growth("features, as many active", dataclasses.replace(work, features=10 * work.features), 1),
        growth("features, and active ones", Workload(work.sensors, 10 * work.features, 10 * work.active), 1),
        growth("streams, taking turns", work, 10),
        two_threads(large, 32),
        half_precision(work),
    ]
    raise SystemExit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
