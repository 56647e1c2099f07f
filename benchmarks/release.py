"""This checkout beside release 0.1, which is taken from git, or from the folder that GVF_RELEASE names."""

import contextlib
import itertools
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks import release_cases
from benchmarks.harness import GVF, in_turns, section, serving, table
from benchmarks.speed import empty_trips, trips
from benchmarks.workload import Workload

_COMMIT = "59bfb19"
_ROOT = Path(__file__).parents[1]
_ROUNDS = 5
_REPLAYED_ROWS = 200_000


@contextlib.contextmanager
def earlier_release() -> Iterator[Path]:
    if folder := os.environ.get("GVF_RELEASE"):
        yield Path(folder)
        return
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", _COMMIT], cwd=_ROOT, check=True, capture_output=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield Path(folder)


def python_in(root: Path) -> list[str]:
    return ["env", f"PYTHONPATH={root}", sys.executable, "-P"]


def rounds(root: Path, case: str, log: Path) -> Iterator[float]:
    command = [*python_in(root), release_cases.__file__, case, str(log)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdin and process.stdout
        while True:
            print(file=process.stdin, flush=True)
            yield float(process.stdout.readline())


def replay(program: Sequence[str], log: Path, rows: int) -> float:
    """CPU seconds for each row, with starting counted."""
    head, *lines = (",".join(line.split(",")[:6]) for line in log.read_text().splitlines())
    with tempfile.TemporaryDirectory() as folder:
        long = Path(folder) / "log.csv"
        long.write_text("\n".join([head, *itertools.islice(itertools.cycle(lines), rows)]))
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([*program, "replay", str(long)], check=True, stdout=subprocess.DEVNULL)
        return (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) / rows


def served(programs: Sequence[Sequence[str]], log: Path) -> tuple[dict[str, list[float]], list[float]]:
    """Each kind of round trip's seconds, and the megabytes that the reference horde adds to the server."""
    work, small = Workload(), [{"next_obs": obs} for obs in release_cases.observations(log, 6)]
    with contextlib.ExitStack() as stack:
        turns, sizes = {}, {}
        for k, program in enumerate(programs):
            server = stack.enter_context(serving("--checkpoint-replay-seconds", "3600", program=program))
            socket = stack.enter_context(server.create("small", release_cases.spec(6, ["blend-v1"])))
            sizes[server.process] = server.process.memory_info().rss
            large = stack.enter_context(server.create("reference", work.spec()))
            turns["A websocket round trip, 12 GVFs, journal on", k] = trips(socket, itertools.cycle(small), 500)
            turns["An empty request's", k] = empty_trips(socket, 500)
            turns["The reference horde's", k] = trips(large, work.transitions(10**9), 200)
        seconds = in_turns(turns, _ROUNDS)
        added = [(process.memory_info().rss - before) / 1e6 for process, before in sizes.items()]
    return {name: [seconds[name, k] for k in range(len(programs))] for name, _ in seconds}, added


def measure(data: Path | None) -> str:
    if data is None:
        raise SystemExit("this section needs --data, with wall-following.csv")
    log, seconds = data / "wall-following.csv", {}
    with earlier_release() as earlier:
        for case in release_cases.CASES:
            seconds[case] = [*in_turns({root: rounds(root, case, log) for root in (earlier, _ROOT)}, _ROUNDS).values()]
        programs = [*python_in(earlier), "-c", "from api.cli import app; app()"], GVF
        trip_seconds, (old_size, new_size) = served(programs, log)
        seconds |= trip_seconds
        for rows in (1000, _REPLAYED_ROWS):  # The first run compiles.
            seconds[f"`gvf replay` on its defaults, {_REPLAYED_ROWS:,} rows"] = [replay(p, log, rows) for p in programs]
    figures = [
        [name, f"{old * 1e6:,.0f}", f"{new * 1e6:,.0f}", f"{old / new:.1f}×"] for name, (old, new) in seconds.items()
    ]
    method = """Microseconds a transition: CPU time in process, and elapsed time for round trips. Unless noted, the
        signals are six sonars of `wall-following.csv`, with 8×24 tiles on each."""
    memory = f"The reference horde adds {new_size:.0f} MB to a server, where it added {old_size:.0f} MB."
    return section("Beside release 0.1", method, table(["", "0.1", "Now", "Faster"], figures), memory)
