"""A real Dask scheduler and workers on loopback, and a server that uses them."""

import re

import psutil

from benchmarks.loopback import loopback_cluster
from tests.support.processes import Server, wait_for

WORKER_BYTES = 3 * 2**30


def local_cluster(workers):
    return loopback_cluster(workers, WORKER_BYTES)


def worker_process(cluster, address):
    """Its nanny starts another if it is killed."""
    return psutil.Process(next(nanny.pid for nanny in cluster.workers.values() if nanny.worker_address == address))


class Gateway(Server):
    def __init__(self, folder, scheduler, *flags):
        super().__init__(folder, None, "--cluster", scheduler, *flags)

    def wait_for_workers(self, count):
        def budget():
            return float(re.search(r"^gvf_memory_budget_bytes (.+)", self.http.get("/metrics").text, re.MULTILINE)[1])

        wait_for(lambda: budget() == count * WORKER_BYTES // 3, f"{count} workers")
        return self

    def workers_of(self, horde):
        """As last logged."""
        return re.findall(rf'horde={horde} workers="?([^"=]+)"? seconds', self.log)[-1].split(", ")
