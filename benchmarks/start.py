"""From launching `gvf serve` to its being ready: a first start, and starts after a clean stop."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from benchmarks.harness import report, round_trip, serving, temporary_store
from benchmarks.workload import Workload

_STARTS = 3


def start(store: str) -> tuple[float, str]:
    """The seconds that it took, and what the server logged."""
    launched = time.perf_counter()
    with serving(store=store) as server:
        return time.perf_counter() - launched, server.log


def import_seconds() -> float:
    launched = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import fastapi, numba, uvicorn"], check=True)
    return time.perf_counter() - launched


def restarts(what: str, store: str) -> bool:
    times = [(start(store)[0], import_seconds()) for _ in range(_STARTS)]
    seconds, baseline = map(statistics.median, zip(*times, strict=True))
    return report(what, f"{seconds:.1f} s, {seconds / baseline:.1f}x importing the libraries", "3 s", seconds <= 3)


def main() -> None:
    work = Workload()
    with tempfile.TemporaryDirectory() as cache, temporary_store("sqlite") as store:
        os.environ["NUMBA_CACHE_DIR"] = cache
        seconds, log = start(store.url)
        met = [report("first start", f"{seconds:.0f} s", "60 s, and says so", seconds < 60 and "compiling" in log)]
        met.append(restarts("no horde", store.url))
        with serving(store=store.url) as server, server.create("reference", work.spec()) as socket:
            round_trip(socket, list(work.transitions(200)))
        met.append(restarts("the reference horde", store.url))
    raise SystemExit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
