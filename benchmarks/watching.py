"""What an open dashboard and Prometheus cost a robot, and how quick the table is.

A robot steps as fast as it can through two like hordes of one server, in short spells by turns, so that drift cancels.
During one horde's spells, another process makes the page's requests and scrapes. A browser's drawing is left out: it
is no work of the server's. A spell is shorter than the page's period, which packs the requests closer and so lifts
their cost above the noise. The time that the robot loses is then set against the periods that they would really fill.
"""

import itertools
import multiprocessing
import random
import statistics
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import httpx

from benchmarks.harness import round_trip, section, serving, table
from benchmarks.workload import Workload
from gvf.simulators.room import Robot
from gvf.simulators.wanderer import PLANS_AND_ALARMS, SPEC, wander

SPELL_SECONDS, PAGE_SECONDS, PAIRS, WARM_UP = 0.025, 0.2, 250, 20
# In periods of the page, at the rates of api/dashboard/ and deploy/prometheus/prometheus.yml.
PERIODS = {"/dashboard/live": 1, "/dashboard/hordes": 5, "/dashboard/gvfs": 5, "/dashboard/streams": 10, "/metrics": 25}
ALARM_PERIODS = {"/dashboard/alarms": 2.5}


def watch(url: str, periods: dict[str, float], cues: Connection) -> None:
    query: dict[str, Any] = {"horde": "watched"}
    with httpx.Client(base_url=url, trust_env=False) as http:
        while (spell := cues.recv()) is not None:
            for path in (path for path, period in periods.items() if spell % period < 1):
                response = http.get(path, params=query).raise_for_status()
                if path == "/dashboard/live" and (live := response.json())["rows"]:
                    query |= {"recording": live["recording"], "after": live["rows"][-1][0]}
            cues.send("done")


def workload(name: str) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    if name == "The demo":
        return SPEC | PLANS_AND_ALARMS, list(itertools.islice(wander(Robot(random.Random(0))), 1, 5000))
    load = Workload() if name == "The reference horde" else Workload(sensors=2500, features=400, active=30)
    return load.spec(), [{"next_obs": transition["next_obs"]} for transition in load.transitions(500)]


def figures(name: str) -> list[str]:
    spec, transitions = workload(name)
    cues, theirs = multiprocessing.Pipe()
    with (
        serving("--checkpoint-transitions", "1000000", "--checkpoint-replay-seconds", "1000") as server,
        server.create("watched", spec) as watched,
        server.create("alone", spec) as alone,
    ):
        periods = PERIODS | (ALARM_PERIODS if "alarms" in spec else {})
        multiprocessing.Process(target=watch, args=(server.url, periods, theirs), daemon=True).start()
        feeds = {socket: itertools.cycle(transitions) for socket in (watched, alone)}

        def spell(socket: Any) -> list[float]:
            end, times = time.perf_counter() + SPELL_SECONDS, []
            while time.perf_counter() < end or not cues.poll():
                times.append(round_trip(socket, [next(feeds[socket])]))
            return times

        pairs = []
        for number in range(-WARM_UP, PAIRS):
            cues.send(number)
            pairs.append((spell(watched), spell(alone)))
            cues.recv()
        cues.send(None)
        with httpx.Client(base_url=server.url, trust_env=False) as http:
            query = {"horde": "watched", "search": "e"}
            pages = [http.get("/dashboard/gvfs", params=query).raise_for_status() for _ in range(20)]

    measured = pairs[WARM_UP:]
    step = statistics.fmean(seconds for _, without in measured for seconds in without)
    extra = [(sum(times) - len(times) * step) / PAGE_SECONDS for times, _ in measured]
    cost, error = statistics.fmean(extra), statistics.stdev(extra) / PAIRS**0.5
    page_seconds = statistics.median(page.elapsed.total_seconds() for page in pages)
    return [name, f"{step * 1e3:.2f} ms", f"{cost:+.1%} ± {error:.1%}", f"{page_seconds * 1e3:.1f} ms"]


def measure(data: Path | None) -> str:
    method = """A robot steps as fast as it can, while another process makes the requests of one open
        [dashboard](dashboard.md) and of Prometheus. "Time lost" is the share of the robot's time that those requests
        cost it, ± one standard error. The browser's own drawing is not counted, and the card for trying a plan is
        taken to be shut. The last column is the time that the server takes to answer one search of the dashboard's
        table of GVFs."""
    heads = ["Horde", "Round trip, unwatched", "Time lost", "A search"]
    return section("Watching", method, table(heads, map(figures, ("The demo", "The reference horde", "10,000 GVFs"))))
