"""Whole websocket round trips, with the journal and statistics on: the reference horde, and a small one."""

import itertools
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from websockets.sync.client import ClientConnection

from benchmarks.harness import in_turns, round_trip, section, serving, table
from benchmarks.peers import NumpyLoop
from benchmarks.workload import SMALL, Workload

_ROUNDS = 5
_PACED_STEPS, _PACE_SECONDS = 500, 0.01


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


def empty_trips(socket: ClientConnection, requests: int) -> Iterator[float]:
    while True:
        yield sum(round_trip(socket, []) for _ in range(requests)) / requests


def figures(work: Workload, requests: int, loop_steps: int) -> list[str]:
    feed, loop = work.transitions(10**9), work.stepping(NumpyLoop("td", work).step, loop_steps)
    with (
        serving("--checkpoint-replay-seconds", "3600", "--checkpoint-transitions", "1000000") as server,
        server.create("robot", work.spec()) as socket,
    ):
        turns = loop, empty_trips(socket, 300), trips(socket, feed, requests), trips(socket, feed, 1, batch=500)
        looped, empty, one, batch = in_turns(dict(enumerate(turns)), _ROUNDS).values()
        memory, (p50, p99) = server.megabytes, np.percentile(paced_trips(socket, feed), [50, 99])
    return [
        f"{one * 1e3:.2f} ms",
        f"{one / empty:.1f}×",
        f"{looped / one:.1f}×",
        f"{p50 * 1e3:.1f} ms",
        f"{p99 * 1e3:.1f} ms",
        f"{1 / batch:,.0f}",
        f"{memory:.0f} MB",
    ]


def measure(data: Path | None) -> str:
    names = [
        "A round trip, with steps sent back to back",
        "That round trip, relative to an empty request's",
        "A numpy loop's step, relative to that round trip",
        "The median round trip at 100 Hz",
        "The 99th percentile at 100 Hz",
        "Transitions a second, in batches of 500",
        "The server's memory",
    ]
    rows = zip(names, figures(SMALL, 500, 50), figures(Workload(), 200, 3), strict=True)
    heads = ["", f"{SMALL.gvfs} GVFs, {SMALL.features:,} features", "The reference horde"]
    method = """A client sends one transition at a time to a server on the same machine, as msgpack over the websocket.
        The GVFs use `td`. The server writes each step to its SQLite journal, and no checkpoint falls within the
        measurement.

        An empty request shows what the connection alone costs. The numpy loop does the same learning one GVF at a time,
        as a research script would, with no server and no storage. Where its figure is above 1, a whole round trip to
        the server is faster than that loop."""
    return section("Round trips", method, table(heads, rows))
