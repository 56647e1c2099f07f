"""Whole websocket round trips, with the journal and statistics on: the reference horde, and a small one."""

import argparse
import itertools
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from websockets.sync.client import ClientConnection

from benchmarks.harness import Server, in_turns, report, round_trip, serving
from benchmarks.peers import NumpyLoop
from benchmarks.workload import SMALL, Workload

_ROUNDS = 7
_PACED_STEPS, _PACE_SECONDS = 1500, 0.01


def trips(socket: ClientConnection, feed: Iterator[dict[str, Any]], requests: int, batch: int = 1) -> Iterator[float]:
    """The seconds for each transition, in one round after another of requests sent back to back."""
    while True:
        batches = [list(itertools.islice(feed, batch)) for _ in range(requests)]
        yield sum(round_trip(socket, transitions) for transitions in batches) / (requests * batch)


def paced_trips(socket: ClientConnection, feed: Iterator[dict[str, Any]]) -> list[float]:
    times, started = [], time.perf_counter()
    for k, transition in enumerate(itertools.islice(feed, _PACED_STEPS)):
        time.sleep(max(started + k * _PACE_SECONDS - time.perf_counter(), 0.0))
        times.append(round_trip(socket, [transition]))
    return times


def reference_horde(server: Server) -> list[bool]:
    work = Workload()
    feed, loop_steps = work.transitions(10**9), work.stepping(NumpyLoop("td", work).step, 4)
    with server.create("reference", work.spec()) as socket:
        loop, trip = in_turns({"loop": loop_steps, "trip": trips(socket, feed, 300)}, _ROUNDS).values()
        memory, allowed = server.megabytes, 1.5 * 2 * 8 * work.gvfs * work.features / 1e6 + 300
        p50, p99 = np.percentile(paced_trips(socket, feed), [50, 99])
    print(f"numpy loop over {work.gvfs:,} GVFs: {loop * 1e3:.1f} ms a step")
    return [
        report(
            "round trip, back to back", f"{trip * 1e3:.2f} ms, {loop / trip:.1f}x", "at least 25x", loop >= 25 * trip
        ),
        report(
            "round trip at 100 Hz", f"p50 {p50 * 1e3:.2f} ms, p99 {p99 * 1e3:.2f} ms", "p99 <= 3 p50", p99 <= 3 * p50
        ),
        report("server memory", f"{memory:.0f} MB", f"at most {allowed:.0f} MB", memory <= allowed),
    ]


def small_horde(server: Server) -> list[bool]:
    feed, loop_steps = SMALL.transitions(10**9), SMALL.stepping(NumpyLoop("td", SMALL).step, 100)
    with server.create("small", SMALL.spec()) as socket:
        turns = {"loop": loop_steps, "one": trips(socket, feed, 1000), "batch": trips(socket, feed, 10, batch=500)}
        loop, one, batch = in_turns(turns, _ROUNDS).values()
        empty = np.median([round_trip(socket, []) for _ in range(1000)])
    with server.create("defaults", SMALL.spec("blend-v1")) as socket:
        (default_batch,) = in_turns({"batch": trips(socket, feed, 2, batch=500)}, _ROUNDS).values()
    print(f"With the default learner: {1 / default_batch:,.0f} transitions a second in batches.")
    print(f"numpy loop over {SMALL.gvfs:,} GVFs: {1 / loop:,.0f} steps a second. Empty requests: {1 / empty:,.0f}.")
    return [
        report("round trips a second", f"{1 / one:,.0f}, {loop / one:.1f}x", "at least 2,000", one <= 1 / 2000),
        report(
            "transitions a second, 500 a request",
            f"{1 / batch:,.0f}, {loop / batch:.1f}x",
            "at least 20,000",
            batch <= 1 / 20_000,
        ),
    ]


def main() -> None:
    hordes = {"reference": reference_horde, "small": small_horde}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hordes", nargs="+", choices=hordes, default=list(hordes))
    parser.add_argument("--store", help="a redis:// address; by default, a temporary SQLite file")
    arguments, met = parser.parse_args(), []
    for name in arguments.hordes:
        with serving(store=arguments.store) as server:
            met += hordes[name](server)
    raise SystemExit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
