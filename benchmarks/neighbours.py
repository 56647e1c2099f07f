"""A small horde's replies while another client or horde does its worst, and how soon bad input is refused."""

import itertools
import json
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import httpx
import msgpack
import numpy as np
from websockets.sync.client import connect

from benchmarks.checkpoint import after, trips
from benchmarks.harness import section, serving, table
from benchmarks.workload import SMALL, Workload

_SMALL = Workload(sensors=8, features=512, active=20)
_CATCHING_UP, _BACKLOG_SECONDS = [f"late{k}" for k in range(4)], 4.0
# A load is sent until the robot has taken so many steps beside it. A quick refusal may see only one or two.
_LEAST_TRIPS = 200


def _batch() -> dict[str, object]:
    return {"transitions": [{"next_obs": step["next_obs"]} for step in Workload().transitions(1200)]}


def _template() -> dict[str, object]:
    each = {key: list(range(1000)) for key in "abc"}
    return {"gvfs": [{"each": each, "name": "{a}.{b}.{c}", "cumulant": 1, "gamma": 0}]}


# What is sent, how, and the status that it should get.
_LOADS: dict[str, tuple[Callable[[], bytes], str, int]] = {
    "1,200 transitions for the reference horde, in msgpack": (lambda: msgpack.packb(_batch()), "frame", 200),
    "The same in JSON": (lambda: json.dumps(_batch()).encode(), "transitions", 200),
    "A body over the size limit": (lambda: bytes(17 * 2**20), "transitions", 413),
    "16 MB of empty JSON lists": (lambda: b"[" + b"[]," * 5_000_000 + b"0]", "transitions", 413),
    "16 MB of empty msgpack lists": (lambda: msgpack.packb([[]] * 16_000_000), "frame", 413),
    "16 MB of JSON zeros in one list": (lambda: b"[" + b"0," * 8_000_000 + b"0]", "transitions", 422),
    "A template that would make a billion GVFs": (lambda: json.dumps(_template()).encode(), "spec", 413),
}


def _send(url: str, load: str) -> float:
    """Seconds until the answer. Runs in another process, so as not to slow the robot's client."""
    build, way, wanted = _LOADS[load]
    body, headers = build(), {"Content-Type": "application/json"}
    with httpx.Client(base_url=f"{url}/v1/hordes", headers=headers, timeout=60, trust_env=False) as http:
        started = time.perf_counter()
        if way == "frame":
            with connect(f"ws{url[4:]}/v1/hordes/heavy/stream", compression=None, proxy=None) as socket:
                socket.send(body)
                status = msgpack.unpackb(socket.recv()).get("error", {"status": 200})["status"]
        elif way == "spec":
            status = http.put("/heavy", content=body).status_code
        else:
            status = http.post("/heavy/transitions", content=body).status_code
    if status != wanted:
        raise RuntimeError(f"{load}: expected {wanted}, got {status}")
    return time.perf_counter() - started


def _catch_up(url: str) -> float:
    """Transitions a second, in all. Runs in another process."""
    body = msgpack.packb({"transitions": [{"next_obs": step["next_obs"]} for step in SMALL.transitions(1000)]})

    def send(horde: str) -> int:
        learned = 0
        with connect(f"ws{url[4:]}/v1/hordes/{horde}/stream", compression=None, proxy=None) as socket:
            while not is_over():
                socket.send(body)
                learned += msgpack.unpackb(socket.recv())["learned"]
        return learned

    started, is_over = time.perf_counter(), after(_BACKLOG_SECONDS)
    with ThreadPoolExecutor(len(_CATCHING_UP)) as threads:
        return sum(threads.map(send, _CATCHING_UP)) / (time.perf_counter() - started)


def measure(data: Path | None) -> str:
    transitions, rows = itertools.cycle([{"next_obs": step["next_obs"]} for step in _SMALL.transitions(1000)]), []
    with (
        ProcessPoolExecutor(1) as neighbour,
        serving() as server,
        server.create("heavy", Workload().spec()),
        server.create("robot", _SMALL.spec()) as socket,
    ):
        for horde in _CATCHING_UP:
            httpx.put(f"{server.url}/v1/hordes/{horde}", json=SMALL.spec(), timeout=120).raise_for_status()
        unhindered = neighbour.submit(_catch_up, server.url).result()
        usual = np.median(trips(socket, transitions, after(2)))
        catching_up = neighbour.submit(_catch_up, server.url)
        times, share = trips(socket, transitions, catching_up.done), catching_up.result() / unhindered
        load = f"Backlogs for four hordes of {SMALL.gvfs} GVFs"
        rows.append([load, f"{np.median(times) / usual:.1f}×", f"{1e3 * max(times):.0f} ms", ""])
        for load, (_, _, status) in _LOADS.items():
            times = []
            while len(times) < _LEAST_TRIPS:
                sending = neighbour.submit(_send, server.url, load)
                times.extend(trips(socket, transitions, sending.done))
                seconds = sending.result()
            refusal = f"{seconds:.2f} s" if status != 200 else ""
            rows.append([load, f"{np.median(times) / usual:.1f}×", f"{1e3 * max(times):.0f} ms", refusal])
    method = f"""This section shows how much one client can slow another. A robot steps a horde of {_SMALL.gvfs} GVFs,
        while a second client sends the same server heavy work, or requests that must be refused. The first two figures
        are the robot's round trips. The median is relative to the robot's median on an idle server, so 1× or less means
        that it was not slowed.

        A backlog is a long queue of transitions, sent as fast as the server takes them. While the robot steps, the
        backlogs are learned at {share:.0%} of the speed that they have without it."""
    heads = ["What the other client sends", "The robot's median", "The robot's slowest", "Time to refuse the request"]
    return section("Neighbours", method, table(heads, rows))
