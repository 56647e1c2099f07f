"""What what-ifs cost: CPU time a step, fits included, and the round trips of a robot that steps while it fits."""

import itertools
import random
import time
from pathlib import Path

import numpy as np

import gvf
from benchmarks.harness import prose, round_trip, section, serving, table
from benchmarks.what_if import transitions
from benchmarks.what_if_tasks import TASKS, run
from gvf.simulators.room import Robot
from gvf.simulators.wanderer import SPEC, wander

STEPS, RATE, PACED_STEPS = 10_000, 100, 4000


def with_gvfs(spec, count):
    asks = ({"average": signal, "over": over} for over in itertools.count(2) for signal in spec["signals"])
    return spec | {"gvfs": [{"name": f"q{k}", "ask": next(asks), "policy": "target"} for k in range(count)]}


def cpu_per_step(spec, moves):
    """In all, and on the thread that steps."""
    gvf.Horde(spec).send(moves[:300], reply="none")  # Loads the kernels.
    horde, started, own = gvf.Horde(spec), time.process_time(), time.thread_time()
    for move in moves:
        horde.send([move], reply="none")
    return (time.process_time() - started) / len(moves), (time.thread_time() - own) / len(moves)


def costs():
    tank, crowd = TASKS["hidden flow"], TASKS["crowd"]
    few, many = (transitions(task, *run(task, STEPS, np.random.default_rng(0))[1:]) for task in (tank, crowd))
    cases = {
        "1 signal, 1 GVF": (tank.spec, few),
        "30 signals, 1 GVF": (crowd.spec, many),
        "30 signals, 1,000 GVFs spread over all the signals": (with_gvfs(crowd.spec, 1000), many),
    }
    return [[name, *(f"{cpu * 1e3:.2f} ms" for cpu in cpu_per_step(*case))] for name, case in cases.items()]


def round_trips():
    with serving() as server, server.create("demo", SPEC) as socket:
        seconds, due = [], time.monotonic()
        for move in itertools.islice(wander(Robot(random.Random(0))), PACED_STEPS):
            seconds.append(round_trip(socket, [move]))
            due = max(due + 1 / RATE, now := time.monotonic())
            time.sleep(due - now)
    return np.percentile(seconds, [50, 99, 100]) * 1e3


def measure(data: Path | None) -> str:
    method = f"""What-ifs are answered from a model, which the horde fits again from time to time in another thread. The
        table gives the mean CPU time for a step over a horde's first {STEPS:,} steps, with those fits and without. The
        steps are sent one at a time in process, and all the GVFs ask about the same policy."""
    median, most, worst = round_trips()
    paced = f"""To show how much the fits delay a robot, the demo robot takes its first {PACED_STEPS:,} steps on a
        server, at {RATE} Hz, with its questions but without its plans and alarms. Its median round trip is
        {median:.1f} ms, the 99th percentile is {most:.1f} ms, and the slowest is {worst:.0f} ms."""
    heads = ["Horde", "A step, with the fits", "Without the fits"]
    return section("What-if costs", method, table(heads, costs()), prose(paced))
