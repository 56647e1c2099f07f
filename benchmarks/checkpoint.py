"""The slowest reply that a robot gets while its horde is checkpointed, beside the slowest with none under way."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from websockets.sync.client import ClientConnection

from benchmarks.harness import round_trip, section, serving, table, temporary_store
from benchmarks.workload import Workload

_ONLY_ON_REQUEST = ("--checkpoint-replay-seconds", "1e6", "--checkpoint-transitions", "1000000")
_PAUSE_SECONDS = 0.002
_CHECKPOINTS = 3


def trips(socket: ClientConnection, transitions: Iterator[dict[str, Any]], until: Callable[[], bool]) -> list[float]:
    times = []
    while not until():
        times.append(round_trip(socket, [next(transitions)]))
        time.sleep(_PAUSE_SECONDS)
    return times


def after(seconds: float) -> Callable[[], bool]:
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() > deadline


def figures(kind: str) -> list[str]:
    work, calm, slowest, seconds = Workload(), [], [], []
    transitions = work.transitions(10**9)
    with (
        temporary_store(kind) as store,
        serving(*_ONLY_ON_REQUEST, store=store.url) as server,
        server.create("robot", work.spec()) as socket,
        httpx.Client(base_url=server.url, timeout=120, trust_env=False) as http,
        ThreadPoolExecutor(1) as background,
    ):
        trips(socket, transitions, after(1))
        for _ in range(_CHECKPOINTS):
            calm += trips(socket, transitions, after(1))
            saving = background.submit(http.post, "/v1/hordes/robot/checkpoint")
            slowest.append(max(trips(socket, transitions, saving.done)))
            seconds.append(saving.result().raise_for_status().elapsed.total_seconds())
        size = saving.result().json()["bytes"] / 1e6
    replies = max(slowest), max(calm), np.median(calm)
    return [kind, f"{size:.0f} MB in {np.median(seconds):.1f} s", *(f"{1e3 * each:.1f} ms" for each in replies)]


def measure(data: Path | None) -> str:
    heads = ["Store", "A checkpoint", "Slowest during a checkpoint", "Slowest between them", "Median between them"]
    method = f"""A [checkpoint](durability.md) saves a horde's whole state to the store. Here a robot keeps stepping the
        reference horde while the server writes {_CHECKPOINTS} checkpoints. The last three columns are the robot's round
        trips, and show how long a checkpoint can hold it up."""
    return section("Checkpoints", method, table(heads, map(figures, ("sqlite", "redis"))))
