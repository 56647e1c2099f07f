"""A real Dask scheduler and workers on loopback, for benchmarks and tests."""

from typing import Any

from distributed import LocalCluster


def loopback_cluster(workers: int, bytes_each: int) -> Any:
    """Dask's defaults would listen on every address, and look for an outside one."""
    return LocalCluster(
        processes=True,
        host="127.0.0.1",
        protocol="tcp://",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=bytes_each,
    )
