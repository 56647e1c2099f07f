"""The actor on each worker, which holds its shards of every horde.

Dask runs all of a worker's actors on one thread. These methods are coroutines instead, and give each shard a thread of
its own, so that a long batch holds up neither another horde nor the heartbeat.
"""

import asyncio
import functools
import gc
import hashlib
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gvf.engine.warm_up import warm_up
from service.cluster.shard import Shard
from service.home import Lost

_ROOT = Path(__file__).parents[2]
# These only read, or touch nothing that learning does, so they need not wait for a batch.
_BESIDE = (Shard.statistics, Shard.make_room, Shard.read, Shard.let_go)


@functools.cache
def code_version() -> str:
    """A digest of the source, since two builds with one version number can learn differently."""
    files = sorted(file for package in ("gvf", "learners", "service") for file in (_ROOT / package).rglob("*.py"))
    return hashlib.sha256("".join(file.read_text("utf-8") for file in files).encode()).hexdigest()[:12]


class Depot:
    def __init__(self) -> None:
        self._shards: dict[str, tuple[Shard, ThreadPoolExecutor]] = {}

    async def run(self, key: str, job: bytes) -> bytes:
        """Takes a pickled method of `Shard` with its arguments, and gives its result or its error likewise."""
        method, arguments = pickle.loads(job)
        if method in (Shard.create, Shard.open):
            self._shards[key] = Shard(), ThreadPoolExecutor(1, thread_name_prefix="gvf-shard")
        if key not in self._shards:
            return pickle.dumps(Lost("a shard has been given up"))
        shard, thread = self._shards[key]

        def work() -> bytes:
            try:
                return pickle.dumps(method(shard, *arguments), pickle.HIGHEST_PROTOCOL)
            except Exception as error:
                return pickle.dumps(error)

        answer = await asyncio.get_running_loop().run_in_executor(None if method in _BESIDE else thread, work)
        if method is Shard.advance:
            thread.submit(shard.catch_up)
        return answer

    async def drop(self, key: str) -> None:
        self._shards.pop(key, None)

    async def ping(self) -> None:
        """Answers for as long as the process runs."""


class WorkerDepot(Depot):
    """It exists only once the worker is known to run the server's code, and has compiled its kernels."""

    def __init__(self, servers_version: str) -> None:
        if code_version() != servers_version:
            raise RuntimeError(f"its gvf-server is build {code_version()}, and the server's is {servers_version}")
        super().__init__()
        _prepare_process()


@functools.cache
def _prepare_process() -> None:
    warm_up()
    # As in the server, and for the same reasons.
    sys.setswitchinterval(0.0002)
    gc.collect()
    gc.freeze()
