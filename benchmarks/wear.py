"""What a server writes to its SQLite store for each step of a small horde, checkpoints included. It needs Linux."""

import itertools
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
import numpy as np

import gvf
from benchmarks.harness import Server, section, serving, table
from benchmarks.workload import SMALL

# One checkpoint's worth under the default settings. The first checkpoint trims no journal, and so costs less.
_STEPS, _EARLIER_STEPS = 10_000, 11_000
_PACED_STEPS, _PACE_SECONDS = 1000, 0.01
_SIGNALS = ("x", "y", "z")
_ASKS = [{"average": signal, "over": over} for signal in _SIGNALS for over in (2, 10, 50, 250)]
_SPEC = {
    "signals": {signal: {} for signal in _SIGNALS},
    "gvfs": [{"name": f"q{k}", "ask": ask} for k, ask in enumerate(_ASKS)],
}


def readings() -> Iterator[dict[str, Any]]:
    rng = np.random.default_rng(0)
    for t in itertools.count():
        yield dict(zip(_SIGNALS, (np.sin(t / np.array([7, 19, 53])) + rng.normal(0, 0.1, 3)).tolist(), strict=True))


def written(server: Server) -> np.ndarray[Any, Any]:
    """The bytes given to `write` calls, replies among them, and those that the kernel has to take to the disk."""
    counters = server.process.io_counters()
    return np.array([counters.write_chars, counters.write_bytes])


def figures(spec: dict[str, Any], feed: Iterator[dict[str, Any]]) -> list[str]:
    with serving() as server, gvf.connect(server.url) as client:
        horde, costs = client.horde("robot", spec), []
        for steps, pause in ((_EARLIER_STEPS, 0.0), (_STEPS, 0.0), (_PACED_STEPS, _PACE_SECONDS)):
            if pause:  # So that none falls due meanwhile.
                httpx.post(f"{server.url}/v1/hordes/robot/checkpoint", timeout=60, trust_env=False).raise_for_status()
            before = written(server)
            for reading in itertools.islice(feed, steps):
                horde.send([{"next_obs": reading}], reply="none")
                if pause:
                    time.sleep(pause)
            time.sleep(1.0)  # For the last sync, and for a checkpoint that has fallen due.
            costs.append((written(server) - before) / steps)
    return [f"{cost / 1e3:.2f} kB" for cost in (*costs[1], costs[2][1])]


def measure(data: Path | None) -> str:
    coded = (transition["next_obs"] for transition in SMALL.transitions(10**9))
    rows = [
        [f"{len(_SIGNALS)} signals, {len(_ASKS)} default GVFs", *figures(_SPEC, readings())],
        [
            f"{SMALL.sensors} signals and {SMALL.active} active features, {SMALL.gvfs} `td` GVFs",
            *figures(SMALL.spec(), coded),
        ],
    ]
    method = f"""This is how much a server writes for each step, which matters on flash storage that wears out. The
        steps are sent one at a time, under the default settings.

        The first two figures are means over {_STEPS:,} steps at full speed, which include a checkpoint. One counts the
        bytes that the server passes to the operating system, and the other the bytes that the operating system has to
        send to the disk. The last figure counts the bytes for the disk at 100 Hz, between checkpoints."""
    heads = ["Horde", "Written by the server", "Sent to the disk", "Sent to the disk at 100 Hz"]
    return section("Writes to SQLite", method, table(heads, rows))
