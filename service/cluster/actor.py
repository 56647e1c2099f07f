"""The actor on each worker, which holds its shards of every horde.

Dask runs all of a worker's actors on one thread. These methods are coroutines instead, and give each shard a thread of
its own, so that a long batch holds up neither another horde nor the heartbeat.
"""

import asyncio
import ctypes
import functools
import gc
import hashlib
import pickle
import platform
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gvf.engine.warm_up import warm_up
from gvf.service.backend import WorkerLost
from gvf.service.cluster.shard import Shard

_ROOT = Path(__file__).parents[2]
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# These only read, or touch nothing that learning does, so they need not wait for a batch.
_BESIDE_LEARNING = (
    Shard.statistics,
    Shard.allocate_copy,
    Shard.read,
    Shard.release_copy,
    Shard.release_outlook,
)
# The server bounds how many run at once. In the loop's own few threads, a quick choice would queue behind searches.
_consulting = ThreadPoolExecutor(256, thread_name_prefix="gvf-consult")


@functools.cache
def code_version() -> str:
    """A digest of the source, since two builds with one version number can learn differently."""
    # Named, because a checkout has these two as links, which `rglob` does not follow.
    files = sorted({file for folder in (".", "learners", "service") for file in (_ROOT / folder).rglob("*.py")})
    files = [file for file in files if not file.is_relative_to(_ROOT / "api")]
    return hashlib.sha256("".join(file.read_text("utf-8") for file in files).encode()).hexdigest()[:12]


class WorkerActor:
    def __init__(self) -> None:
        self._shards: dict[str, tuple[Shard, ThreadPoolExecutor]] = {}

    async def run(self, job: bytes) -> bytes:
        """Takes a shard's key, a method of `Shard` and its arguments, and gives the result or the error.

        Each is one pickle, since Dask spends longer on every further argument than on the bytes.
        """
        key, method, arguments = pickle.loads(job)
        if method in (Shard.create, Shard.open):
            self._shards[key] = Shard(), ThreadPoolExecutor(1, thread_name_prefix="gvf-shard")
        if key not in self._shards:
            return pickle.dumps(WorkerLost("a shard has been given up"))
        shard, thread = self._shards[key]

        def work() -> bytes:
            try:
                return pickle.dumps(method(shard, *arguments), pickle.HIGHEST_PROTOCOL)
            except Exception as error:
                return pickle.dumps(error)

        executor = _consulting if method is Shard.consult else None if method in _BESIDE_LEARNING else thread
        answer = await asyncio.get_running_loop().run_in_executor(executor, work)
        if method is Shard.step and shard.state.compiled.is_worth_catching_up:
            thread.submit(shard.catch_up)
        return answer

    async def drop(self, key: str) -> None:
        self._shards.pop(key, None)

    async def ping(self) -> None:
        """Answers for as long as the process runs."""


class CheckedActor(WorkerActor):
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
    # Dask's nanny has glibc give freed memory back at once, so every step would fault its arrays in afresh.
    # These are the sizes that glibc would otherwise grow to by itself.
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)
