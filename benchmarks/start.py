"""First runs, which compile, what that costs a robot on the same server, and starts after a clean stop."""

import math
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import gvf
from benchmarks.harness import GVF, prose, round_trip, section, serving, table, temporary_store
from benchmarks.workload import Workload

_STARTS = 2
_PAUSE_SECONDS = 0.01
_SMALL = {"signals": {"x": {}}, "actions": ["a", "b"], "gvfs": [{"name": "x", "ask": {"value": "x", "in": 5}}]}
_WHAT_IF = {
    "policies": {"a": {"kind": "discrete", "probs": {"a": 1}}},
    "gvfs": [{"name": "x if a", "ask": {"value": "x", "in": 5}, "policy": "a"}],
}


def start(store: str) -> None:
    with serving(store=store):
        pass


def replay(folder: Path) -> None:
    (folder / "log.csv").write_text("time,x\n" + "".join(f"{k},{math.sin(k / 5)}\n" for k in range(1000)))
    subprocess.run([*GVF, "replay", folder / "log.csv"], check=True, capture_output=True)


def import_libraries() -> None:
    subprocess.run([sys.executable, "-c", "import fastapi, numba, uvicorn"], check=True)


def timed(work: Callable[[], None]) -> tuple[float, float]:
    """Seconds on the clock, and the processor time of all the processes that it started."""
    launched, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    work()
    return time.perf_counter() - launched, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


def steps(horde: gvf.RemoteHorde, goes_on: Callable[[int], bool]) -> list[float]:
    seconds: list[float] = []
    while goes_on(len(seconds)):
        started = time.perf_counter()
        horde.step({"x": math.sin(len(seconds) / 5)}, action="ab"[len(seconds) % 2])
        seconds.append(time.perf_counter() - started)
        time.sleep(_PAUSE_SECONDS)
    return seconds


def beside_compiling(store: str) -> str:
    with serving(store=store) as server, gvf.connect(server.url) as client, ThreadPoolExecutor(1) as other:
        robot = client.horde("robot", _SMALL)
        robot.step({"x": 0.0})
        alone, started = steps(robot, lambda count: count < 500), time.perf_counter()
        created = other.submit(client.horde, "what-if", _SMALL | _WHAT_IF)
        beside, seconds = steps(robot, lambda _: not created.done()), time.perf_counter() - started
        created.result()
        for name in client.hordes():
            client.delete(name)
    usual, meanwhile = statistics.median(alone), statistics.median(beside)
    return prose(f"""On a new install, the request that creates the first what-if waits {seconds:.1f} s for the
        compiler. Another robot on the same server goes on stepping meanwhile. Its median round trip is then
        {1e3 * meanwhile:.1f} ms, against {1e3 * usual:.1f} ms before. Its slowest is {1e3 * max(beside):.0f} ms,
        against {1e3 * max(alone):.0f} ms before.""")


@contextmanager
def empty_cache() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = folder
        yield Path(folder)


def measure(data: Path | None) -> str:
    def best(work: Callable[[], None]) -> tuple[float, float]:
        return min(timed(work) for _ in range(_STARTS))

    rows, work = {}, Workload()
    with empty_cache(), temporary_store("sqlite") as store:
        rows["`gvf serve`, the first time"] = timed(lambda: start(store.url))
        rows["`gvf serve` later, with no horde"] = best(lambda: start(store.url))
        neighbour = beside_compiling(store.url)
        with serving(store=store.url) as server, server.create("reference", work.spec()) as socket:
            round_trip(socket, list(work.transitions(200)))
        rows["`gvf serve` later, with the reference horde to load"] = best(lambda: start(store.url))
    with empty_cache() as folder:
        rows["`gvf replay` of 1,000 rows, the first time"] = timed(lambda: replay(folder))
        rows["The same replay later"] = best(lambda: replay(folder))
    rows["Importing FastAPI, numba and uvicorn, for comparison"] = best(import_libraries)
    method = """The first run after an install is slow, because it [compiles](compiling.md) the default learner's code.
        Later runs load that code from disk, and their times here are the better of two. A server's time runs from its
        launch until it has become ready and been stopped again. The CPU time can exceed the elapsed time, because
        compiling uses several cores."""
    figures = [[name, *(f"{each:.1f} s" for each in seconds)] for name, seconds in rows.items()]
    return section("Starting", method, table(["Command", "Elapsed time", "CPU time"], figures), neighbour)
