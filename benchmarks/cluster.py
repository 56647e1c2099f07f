"""A horde on one server, and on one and two Dask workers, all on loopback.

python -m benchmarks.cluster steps       the time of a step for 20,000 GVFs, and the overhead of a call
python -m benchmarks.cluster recovery    how long a stream waits when a worker is killed
"""

import argparse
import os
import re
import statistics
import sys
import time
import timeit
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import httpx
import numpy as np
import psutil
from distributed import Client

import gvf
from benchmarks.harness import Server, report, round_trip, serving
from benchmarks.loopback import loopback_cluster
from benchmarks.workload import Workload
from gvf.service.cluster.actor import WorkerActor

NO_CHECKPOINTS = ("--checkpoint-replay-seconds", "3600")
WARM_STEPS = 20
TINY = Workload(sensors=1, features=100, active=10)


@contextmanager
def local_cluster(workers: int, workload: Workload) -> Iterator[Any]:
    """Each worker can hold the whole horde."""
    with loopback_cluster(workers, 2**30 + 3 * 16 * workload.features * workload.gvfs) as cluster:
        # A nanny leaves this in our environment, and it would slow the server that we start.
        os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)
        yield cluster


def empty_call(cluster: Any) -> float:
    """The median ms that Dask takes to call an actor that does nothing."""
    with Client(cluster, direct_to_workers=True) as client:
        actor = client.submit(WorkerActor, actor=True).result(60)
        return 1000 * statistics.median(timeit.repeat(lambda: actor.ping().result(60), number=1, repeat=500))


class Measured(NamedTuple):
    step: float
    """The median round trip, in ms."""
    server_cpu: float
    worker_cpu: float
    """Each in ms a step, the latter for the busiest worker."""
    server_megabytes: float


def measure(server: Server, workers: list[psutil.Process], workload: Workload, steps: int) -> Measured:
    def cpu() -> np.ndarray:
        return np.array([sum(process.cpu_times()[:2]) for process in (server.process, *workers)])

    transitions = list(workload.transitions(WARM_STEPS + steps))
    with server.create("horde", workload.spec()) as socket:
        for transition in transitions[:WARM_STEPS]:
            round_trip(socket, [transition])
        before = cpu()
        times = [round_trip(socket, [transition]) for transition in transitions[WARM_STEPS:]]
        used = 1000 * (cpu() - before) / steps
    measured = Measured(1000 * statistics.median(times), used[0], max(used[1:], default=0.0), server.megabytes)
    httpx.delete(f"{server.url}/v1/hordes/horde", timeout=120).raise_for_status()
    return measured


def time_steps(workload: Workload, steps: int) -> bool:
    def both(server: Server, workers: list[psutil.Process]) -> tuple[Measured, Measured]:
        tiny, large = measure(server, workers, TINY, 500), measure(server, workers, workload, steps)
        for each, known in ((tiny, TINY), (large, workload)):
            print(f"{len(workers):<9}{known.gvfs:<8}" + "".join(f"{figure:<16.2f}" for figure in each), flush=True)
        return tiny, large

    print(
        "workers  GVFs    " + "".join(f"{head:<16}" for head in ("step, ms", "server CPU", "worker CPU", "server, MB"))
    )
    with serving(*NO_CHECKPOINTS) as server:
        results = [both(server, [])]
    with (
        local_cluster(1, workload) as cluster,
        serving("--cluster", cluster.scheduler_address, *NO_CHECKPOINTS) as server,
    ):
        for count in (1, 2):
            cluster.scale(count)
            while server.log.count("worker joined") < count:
                time.sleep(0.05)
            results.append(both(server, [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]))
        dasks_own = empty_call(cluster)
    (tiny_alone, alone), (tiny_on_one, on_one), (_, on_two) = results
    print(f"The overhead of a call: {tiny_on_one.step - tiny_alone.step:.2f} ms. An empty one: {dasks_own:.2f} ms")
    speed_up, memory = on_one.step / on_two.step, on_two.server_megabytes / alone.server_megabytes
    return all(
        [
            report("Two workers against one", f"{speed_up:.2f} times as fast", "over 1", speed_up > 1),
            report("The server's memory, against alone", f"{memory:.2f}", "under 0.5", memory < 0.5),
        ]
    )


def time_recovery(workload: Workload) -> bool:
    """The kill comes as a checkpoint is about to end, when the journal to replay is at its longest."""
    sent, times = [], []
    with local_cluster(2, workload) as cluster, serving("--cluster", cluster.scheduler_address) as server:
        transitions = workload.transitions(10**6)

        def step() -> None:
            sent.append(next(transitions))
            times.append(round_trip(socket, sent[-1:]))

        with server.create("horde", workload.spec()) as socket:
            saved_at: list[float] = []
            while len(saved_at) < 2:
                step()
                saved_at += [time.monotonic()] * (server.log.count("checkpoint saved") - len(saved_at))
            while time.monotonic() < saved_at[1] + 0.85 * (saved_at[1] - saved_at[0]):
                step()
            before, megabytes = len(times), server.megabytes
            psutil.Process(cluster.workers[0].pid).kill()
            while "horde moved" not in server.log:
                step()
        alike = difference(server, workload, sent)
        httpx.delete(f"{server.url}/v1/hordes/horde", timeout=120).raise_for_status()
        for line in re.findall(r'event="((?:checkpoint saved|horde rebuilt|horde moved).*)', server.log):
            print(re.sub(r'" horde=\S+( workers=("[^"]*"|\S+))?', "", line))
    median, slowest = 1000 * statistics.median(times), 1000 * max(times[WARM_STEPS:before])
    print(
        f"Before the kill: median reply {median:.1f} ms, slowest {slowest:.0f} ms, the server holds {megabytes:.0f} MB"
    )
    wait = max(times[before:])
    return all(
        [
            report("The longest wait after the kill", f"{wait:.1f} s", "10 s", wait <= 10),
            report("Weights, against one machine's", f"{alike:.1e}", "1e-9", alike <= 1e-9),
        ]
    )


def difference(server: Server, workload: Workload, sent: list[dict[str, Any]]) -> float:
    """The largest relative one, over two neighbouring sensors' GVFs, which are on both workers."""
    spec = workload.spec()
    spec["gvfs"][0]["each"]["k"] = [0, 1]
    local = gvf.Horde(spec)
    for start in range(0, len(sent), 100):
        local.send(sent[start : start + 100])
    with gvf.connect(server.url) as client:
        remote = client.horde("horde")
        pairs = [(remote.weights(known["name"]), local.weights(known["name"])) for known in local.gvfs()]
    return float(max(np.abs(got - want).max() / np.abs(want).max() for got, want in pairs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["steps", "recovery"])
    parser.add_argument("--sensors", type=int, help="each has four GVFs; 5,000 for steps and 540 for recovery")
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()
    if options.what == "steps":
        sys.exit(not time_steps(Workload(options.sensors or 5000), options.steps))
    sys.exit(not time_recovery(Workload(options.sensors or 540)))


if __name__ == "__main__":
    main()
