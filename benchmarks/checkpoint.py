"""The slowest reply that a robot gets while its horde is checkpointed, beside the slowest with none under way."""

import argparse
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx
import numpy as np
from websockets.sync.client import ClientConnection

from benchmarks.harness import report, round_trip, serving, temporary_store
from benchmarks.workload import Workload

_ONLY_ON_REQUEST = ("--checkpoint-replay-seconds", "1e6", "--checkpoint-transitions", "1000000")
_PAUSE_SECONDS = 0.002


def trips(socket: ClientConnection, transitions: Iterator[dict[str, Any]], until: Callable[[], bool]) -> list[float]:
    times = []
    while not until():
        times.append(round_trip(socket, [next(transitions)]))
        time.sleep(_PAUSE_SECONDS)
    return times


def after(seconds: float) -> Callable[[], bool]:
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() > deadline


def measure(kind: str, checkpoints: int) -> bool:
    work, calm, slowest, seconds = Workload(), [], [], []
    transitions = work.transitions(10**9)
    with (
        temporary_store(kind) as store,
        serving(*_ONLY_ON_REQUEST, store=store.url) as server,
        server.create("robot", work.spec()) as socket,
        httpx.Client(base_url=server.url, timeout=120, trust_env=False) as http,
        ThreadPoolExecutor(1) as background,
    ):
        trips(socket, transitions, after(2))
        for _ in range(checkpoints):
            calm += trips(socket, transitions, after(2))
            saving = background.submit(http.post, "/v1/hordes/robot/checkpoint")
            slowest.append(max(trips(socket, transitions, saving.done)))
            seconds.append(saving.result().raise_for_status().elapsed.total_seconds())
        size = saving.result().json()["bytes"] / 1e6
    print(
        f"{kind}: {size:.0f} MB in {np.median(seconds):.1f} s (median). Slowest reply in each, in ms: "
        f"{', '.join(f'{1e3 * trip:.0f}' for trip in slowest)}. Between them: median {1e3 * np.median(calm):.1f}, "
        f"slowest {1e3 * max(calm):.0f}."
    )
    figure = f"{1e3 * max(slowest):.0f} ms, {max(slowest) / np.median(calm):.0f}x the usual reply"
    return report(f"{kind}: slowest reply during a checkpoint", figure, "under 100 ms", max(slowest) < 0.1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stores", nargs="+", choices=["sqlite", "redis"], default=["sqlite", "redis"])
    parser.add_argument("--checkpoints", type=int, default=5)
    arguments = parser.parse_args()
    met = [measure(kind, arguments.checkpoints) for kind in arguments.stores]
    raise SystemExit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
