"""How a horde's time and memory grow with ten times the GVFs, features or streams, and what a second thread gives."""

import argparse
import dataclasses
import itertools
import time
import tracemalloc
from collections.abc import Callable, Iterator

import gvf
from benchmarks.harness import in_turns, report
from benchmarks.workload import Workload

_ROUNDS = 3


@dataclasses.dataclass(frozen=True)
class Load:
    work: Workload
    requests: int
    """From each stream, in a round."""
    streams: int = 1
    batch: int = 1


def fed(horde: gvf.Horde, load: Load) -> Iterator[float]:
    """The seconds for all the streams to take one step each, in one round after another."""
    feeds = {str(k): load.work.transitions(10**9, seed=k) for k in range(load.streams)}
    while True:
        turns = [*feeds.items()] * load.requests
        requests = [
            (stream, [{"next_obs": t["next_obs"]} for t in itertools.islice(feed, load.batch)])
            for stream, feed in turns
        ]
        started = time.perf_counter()
        for stream, transitions in requests:
            horde.send(transitions, stream=stream, reply="none")
        yield (time.perf_counter() - started) / (load.requests * load.batch)


def started(load: Load, precision: str = "float64") -> tuple[Iterator[float], float]:
    """A horde's rounds, and the megabytes that it holds once its streams have begun."""
    tracemalloc.start()
    horde = gvf.Horde(load.work.spec() | {"precision": precision})
    for stream in range(load.streams):
        horde.send([{"next_obs": sent["next_obs"]} for sent in load.work.transitions(3)], stream=str(stream))
    megabytes = tracemalloc.get_traced_memory()[0] / 1e6
    tracemalloc.stop()
    return fed(horde, load), megabytes


def growth(what: str, small: Load, large: Load) -> bool:
    (base, base_size), (grown, grown_size) = started(small), started(large)
    before, after = in_turns({"base": base, "grown": grown}, _ROUNDS).values()
    slower, larger = after / before, grown_size / base_size
    figure = f"{before * 1e3:.1f} to {after * 1e3:.1f} ms, {slower:.1f}x; memory {larger:.1f}x"
    return report(what, figure, "at most 12x", max(slower, larger) <= 12)


def two_threads(work: Workload, steps: int) -> bool:
    hordes = []
    for threads in (1, 2):
        gvf.set_threads(threads)
        hordes.append(gvf.Horde(work.spec()))
    one, two = in_turns({k: fed(horde, Load(work, steps)) for k, horde in enumerate(hordes)}, _ROUNDS).values()
    gvf.set_threads(1)
    is_same = all(a.predictions("0") == b.predictions("0") for a, b in itertools.pairwise(hordes))
    figure = f"{one * 1e3:.2f} to {two * 1e3:.2f} ms, {one / two:.2f}x, {'same' if is_same else 'OTHER'} results"
    return report(f"two threads, {work.gvfs:,} GVFs", figure, "at least 1.5x", one >= 1.5 * two and is_same)


def half_precision(work: Workload) -> bool:
    wide, narrow = (started(Load(work, 1), precision)[1] for precision in ("float64", "float32"))
    return report("memory in float32", f"{narrow:.0f} MB, {narrow / wide:.2f}x", "about half", narrow < 0.55 * wide)


def main() -> None:
    work, quarter, large = Workload(), Workload(sensors=135), Workload(sensors=5400)
    one = Load(work, 128)
    checks: dict[str, Callable[[], list[bool]]] = {
        "sizes": lambda: [
            growth("10x the GVFs", one, Load(large, 64)),
            growth("10x the features, as many active", one, Load(Workload(features=60_650), 64)),
            growth("10x the features and the active ones", one, Load(Workload(features=60_650, active=4570), 64)),
        ],
        "streams": lambda: [
            growth("1 to 10 streams, a step each in turn", one, Load(work, 4, streams=10)),
            growth("1 to 10 streams, 200 steps each in turn", Load(work, 1, batch=200), Load(work, 1, 10, batch=200)),
            growth("10 to 100 streams, 540 GVFs", Load(quarter, 10, streams=10), Load(quarter, 2, streams=100)),
        ],
        "threads": lambda: [two_threads(large, 64)],
        "float32": lambda: [half_precision(work)],
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", nargs="+", choices=checks, default=list(checks))
    chosen = parser.parse_args().checks
    for precision in ("float64", "float32"):  # So that loading the kernels is not counted.
        started(Load(Workload(sensors=1), 1, streams=20), precision)
    met = [is_met for name in chosen for is_met in checks[name]()]
    raise SystemExit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
