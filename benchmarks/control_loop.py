"""What the client costs a control loop, whatever the server does, and what subscribers cost a robot."""

import itertools
import logging
import multiprocessing
import selectors
import socket
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.synchronize import Event
from pathlib import Path
from typing import Any

import numpy as np

import gvf
from benchmarks.harness import Server, in_turns, prose, section, serving, table
from benchmarks.workload import SMALL

_TICK = 0.01
_TIMEOUT = 0.02
_SUBSCRIBERS = 50
_ROUND_SECONDS = 0.25
_OBSERVATIONS = itertools.cycle([step["next_obs"] for step in SMALL.transitions(500)])


def _ticking(call: Callable[[Any], object], ticks: int, tick: float = _TICK) -> list[float]:
    """The seconds that each call takes."""
    seconds = []
    for obs in itertools.islice(_OBSERVATIONS, ticks):
        started = time.perf_counter()
        call(obs)
        seconds.append(time.perf_counter() - started)
        if tick > seconds[-1]:
            time.sleep(tick - seconds[-1])
    return seconds


@contextmanager
def _frozen(server: Server) -> Iterator[None]:
    server.process.suspend()
    try:
        yield
    finally:
        server.process.resume()


def _listen(port: int, horde: str, subscribed: Event) -> None:
    """In another process, so as not to share the robot's interpreter. It ends when the server does."""
    with selectors.DefaultSelector() as selector:
        for _ in range(_SUBSCRIBERS):
            connection = socket.create_connection(("127.0.0.1", port))
            connection.sendall(f"GET /v1/hordes/{horde}/events HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            if connection.recv(12) != b"HTTP/1.1 200":
                raise SystemExit("a subscription was refused")
            selector.register(connection, selectors.EVENT_READ, connection)
        subscribed.set()
        while all(key.data.recv(2**16) for key, _ in selector.select()):
            pass


def _subscribers(server: Server, client: gvf.Client) -> list[list[str]]:
    alone, watched = (client.horde(name, SMALL.spec()) for name in ("alone", "watched"))
    processes = multiprocessing.get_context("spawn")
    port, subscribed = int(server.url.rpartition(":")[2]), processes.Event()
    listener = processes.Process(target=_listen, args=(port, watched.name, subscribed), daemon=True)
    listener.start()
    if not subscribed.wait(60):
        raise SystemExit("the subscribers did not connect")

    def means(horde: gvf.RemoteHorde, tick: float) -> Iterator[float]:
        while True:
            seconds, end = [], time.monotonic() + _ROUND_SECONDS
            while time.monotonic() < end:
                seconds += _ticking(horde.step, 5, tick)
            yield statistics.mean(seconds)

    rows = []
    for pace, tick in (("At 100 Hz", _TICK), ("At full speed", 0.0)):
        trips = in_turns({horde: means(horde, tick) for horde in (alone, watched)}, 30)
        rows.append([pace, f"{1e3 * trips[alone]:.2f} ms", f"{trips[watched] / trips[alone]:.2f}×"])
    listener.kill()
    return rows


def _calls(server: Server, client: gvf.Client) -> list[list[str]]:
    horde, seconds = client.horde("robot", SMALL.spec()), {}
    horde.step(next(_OBSERVATIONS))

    def step(obs: Any) -> None:
        with suppress(gvf.Unavailable):
            horde.step(obs)

    client.timeout = _TIMEOUT
    with _frozen(server):
        late = _ticking(step, 100)
    feed = horde.feed()
    seconds["the server answers"] = _ticking(feed.push, 300)
    with _frozen(server):
        seconds["the server is frozen"] = _ticking(feed.push, 300)
        _ticking(feed.push, 9000, 0.0)
    seconds["the server catches up on 9,300 steps"] = _ticking(feed.push, 300)
    if not feed.flush(60) or feed.acknowledged != feed.pushed:
        raise SystemExit("the backlog was not learned")
    server.process.kill()
    seconds["the server is down"] = _ticking(feed.push, 300)
    feed.close(0)
    calls = {f"`push`, while {state}": times for state, times in seconds.items()}
    calls["`step`, while the server is frozen"] = late
    return [[what, *(f"{1e3 * s:.2f} ms" for s in np.percentile(all_, [50, 99, 100]))] for what, all_ in calls.items()]


def measure(data: Path | None) -> str:
    logging.getLogger("gvf").setLevel(logging.ERROR)
    with serving() as server, gvf.connect(server.url) as client:
        subscribers, calls = _subscribers(server, client), _calls(server, client)
    method = f"""A control loop must not be held up, whatever happens to the server. Here a robot uses the
        [Python client](python.md) to send {SMALL.active + SMALL.sensors} numbers to a horde of {SMALL.gvfs} GVFs, every
        {_TICK * 1e3:.0f} ms. The table gives the time that each call takes from the loop. A feed's `push` only queues
        the step, so it should always be quick. `step` waits for the reply, and should give up at its timeout, which is
        {_TIMEOUT * 1e3:.0f} ms here."""
    listening = f"""The next table gives the mean round trip of `step`, and how many times longer it is while
        {_SUBSCRIBERS} other clients subscribe to all the horde's predictions."""
    return section(
        "A control loop",
        method,
        table(["Call", "Median", "99th percentile", "Slowest"], calls),
        prose(listening),
        table(["Pace of the steps", "With no subscribers", f"With {_SUBSCRIBERS} subscribers"], subscribers),
    )
