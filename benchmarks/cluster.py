"""A horde on one server, and on one and two Dask workers, all on loopback."""

import os
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import numpy as np
import psutil

import gvf
from benchmarks.harness import Server, prose, round_trip, section, serving, table
from benchmarks.loopback import loopback_cluster
from benchmarks.workload import Workload

NO_CHECKPOINTS = ("--checkpoint-replay-seconds", "3600")
# By then every weight has been written, and the first write to a page of memory is slow.
WARM_STEPS = 100
TINY = Workload(sensors=1, features=100, active=10)


@contextmanager
def local_cluster(workers: int, workload: Workload) -> Iterator[Any]:
    """Each worker can hold the whole horde."""
    with loopback_cluster(workers, 2**30 + 3 * 16 * workload.features * workload.gvfs) as cluster:
        # A nanny leaves this in our environment, and it would slow the server that we start.
        os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)
        yield cluster


class Measured(NamedTuple):
    step: float
    """The median round trip, in ms."""
    server_cpu: float
    worker_cpu: float
    """Each in ms a step, the latter for the busiest worker."""
    server_megabytes: float


def timed(server: Server, workers: list[psutil.Process], workload: Workload, steps: int) -> Measured:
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


def time_steps(workload: Workload, steps: int) -> list[list[str]]:
    def both(server: Server, workers: list[psutil.Process]) -> list[str]:
        tiny, large = timed(server, workers, TINY, 300), timed(server, workers, workload, steps)
        times = tiny.step, large.step, large.server_cpu, large.worker_cpu
        cells = (f"{each:.1f} ms" if each else "" for each in times)
        return [f"{len(workers)}", *cells, f"{large.server_megabytes:,.0f} MB"]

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
    return results


def time_recovery(workload: Workload) -> str:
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
            before = len(times)
            psutil.Process(cluster.workers[0].pid).kill()
            while "horde moved" not in server.log:
                step()
        alike = difference(server, workload, sent)
        httpx.delete(f"{server.url}/v1/hordes/horde", timeout=120).raise_for_status()
    return prose(f"""To time a recovery, the reference horde runs on two workers, and one is killed shortly before a
        checkpoint is complete. The robot's longest wait is then {max(times[before:]):.1f} s. Afterwards, a sample of
        the weights differs from those of a horde that ran undisturbed in one process by a relative {alike:.0e}.""")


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


def measure(data: Path | None) -> str:
    large = Workload(sensors=5000)
    heads = [
        "Workers",
        f"Round trip, {TINY.gvfs} GVFs",
        f"Round trip, {large.gvfs:,} GVFs",
        "Server's CPU time",
        "Busiest worker's CPU time",
        "Server's memory",
    ]
    method = f"""A [cluster](scaling.md) spreads a horde's GVFs over Dask workers. With 0 workers, the server does the
        learning itself. Here the workers share one machine with the server, so the table shows what a cluster costs and
        where the work goes, and not what more machines would gain. The round trips are medians for one step, between
        checkpoints. The last three columns are for the horde of {large.gvfs:,} GVFs, and the CPU times are per step."""
    return section("A cluster", method, table(heads, time_steps(large, 100)), time_recovery(Workload()))
