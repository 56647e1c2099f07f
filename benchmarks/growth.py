"""How a horde's time and memory grow with ten times the GVFs, features or streams, and what a second thread gives."""

import dataclasses
import itertools
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import gvf
from benchmarks.harness import in_turns, prose, section, table
from benchmarks.workload import Workload

_ROUNDS = 5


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


def growth(small: Load, large: Load) -> list[str]:
    (base, base_size), (grown, grown_size) = started(small), started(large)
    before, after = in_turns({"base": base, "grown": grown}, _ROUNDS).values()
    return [f"{after / before:.1f}×", f"{grown_size / base_size:.1f}×"]


def two_threads(work: Workload, steps: int) -> float:
    """How many times faster they are than one."""
    hordes = []
    for threads in (1, 2):
        gvf.set_threads(threads)
        hordes.append(gvf.Horde(work.spec()))
    one, two = in_turns({k: fed(horde, Load(work, steps)) for k, horde in enumerate(hordes)}, _ROUNDS).values()
    gvf.set_threads(1)
    if hordes[0].predictions("0") != hordes[1].predictions("0"):
        raise SystemExit("two threads gave other results than one")
    return one / two


def measure(data: Path | None) -> str:
    work, quarter, large = Workload(), Workload(sensors=135), Workload(sensors=5400)
    one = Load(work, 128)
    for precision in ("float64", "float32"):  # So that loading the kernels is not counted.
        next(started(Load(Workload(sensors=1), 20, streams=4), precision)[0])
    pairs = {
        "GVFs": (one, Load(large, 64)),
        "Features, with no more of them active": (one, Load(Workload(features=60_650), 64)),
        "Features, with ten times as many active": (one, Load(Workload(features=60_650, active=4570), 64)),
        "Streams, from 1 to 10, which take turns of 200 steps": (
            Load(work, 1, batch=200),
            Load(work, 1, 10, batch=200),
        ),
        "Streams, from 1 to 10, which take turns of one step": (one, Load(work, 32, streams=10)),
        "Streams, from 10 to 100, with turns of one step and 540 GVFs": (
            Load(quarter, 32, streams=10),
            Load(quarter, 4, streams=100),
        ),
    }
    rows = [[name, *growth(*loads)] for name, loads in pairs.items()]
    wide, narrow = (started(Load(work, 1), precision)[1] for precision in ("float64", "float32"))
    speed_up = two_threads(large, 64)
    method = """Each row starts from the reference horde in process, and makes one of its sizes ten times larger. The
        figures show how many times the time and the memory grow, so 10× is growth in proportion. A stream is one source
        of transitions, such as one robot. With several streams, the time is for one step from each of them."""
    sizes = f"""The reference horde itself holds {wide:.0f} MB, or {narrow:.0f} MB in [float32](learners.md#float32).
        With {large.gvfs:,} GVFs, [two threads](learners.md#threads) are {speed_up:.2f} times as fast as one."""
    return section("Growth", method, table(["What grows tenfold", "Time", "Memory"], rows), prose(sizes))
