"""The connection to Dask's scheduler, and the workers that are ready for shards."""

import asyncio
import logging
import threading
import time
from contextlib import suppress
from typing import Any

import distributed
import structlog

from gvf.service.backend import WorkerLost
from gvf.service.cluster.actor import CheckedActor, code_version
from gvf.service.cluster.worker import OwnWorker, Worker

_log = structlog.get_logger()
_LOOK_SECONDS = 0.25
_COMPILE_SECONDS = 600.0
_OPENING_SECONDS = 120.0
_RETRY_SECONDS = 30.0
# The rest is for a checkpoint's copy and the program, below the share at which Dask restarts a worker.
_MEMORY_SHARE = 1 / 3


class WorkerPool:
    """Everything that touches Dask runs on one event loop, in a thread of its own.

    `own_capacity` is the memory that the server itself may give to shards, while no worker is ready.
    """

    def __init__(self, address: str, timeout: float, own_capacity: int) -> None:
        self._address, self._timeout, self._version = address, timeout, code_version()
        self._loop = asyncio.new_event_loop()
        self.own = OwnWorker(own_capacity, self._loop)
        self.arrivals, self.arrived_at = 0, 0.0
        self._workers: dict[str, Worker] = {}
        self._joining: set[str] = set()
        self._has_looked, self._is_connected = False, True
        dask_log = logging.getLogger("distributed")
        dask_log.handlers, dask_log.propagate = [], True
        dask_log.setLevel(logging.ERROR)
        threading.Thread(target=self._loop.run_forever, name="gvf-cluster", daemon=True).start()
        self._following = asyncio.run_coroutine_threadsafe(self._stay_connected(), self._loop)

    def ready(self) -> list[Worker]:
        """With none, the server stands in."""
        return [worker for worker in self._workers.copy().values() if not worker.loss.done()] or [self.own]

    def wait_for_first_workers(self) -> None:
        """Until those that the scheduler has are ready. One that lags far behind the others can join later."""
        deadline = time.monotonic() + _OPENING_SECONDS
        while (self._joining or not self._has_looked) and time.monotonic() < deadline:
            if self.arrivals:
                deadline = min(deadline, self.arrived_at + self._timeout)
            time.sleep(0.05)

    def close(self) -> None:
        """The scheduler ends the actors of a client that has gone, however it went."""
        self._following.cancel()

    async def _stay_connected(self) -> None:
        while True:
            try:
                async with distributed.Client(  # type: ignore[no-untyped-call]
                    self._address, name="gvf-server", asynchronous=True, direct_to_workers=True, timeout=self._timeout
                ) as client:
                    self._is_connected = True
                    _log.info("scheduler connected", scheduler=self._address)
                    await self._follow(client)
            except Exception as error:
                if self._is_connected:
                    _log.warning("scheduler unreachable", scheduler=self._address, reason=str(error))
                self._has_looked, self._is_connected = True, False
            await asyncio.sleep(_LOOK_SECONDS)

    async def _follow(self, client: Any) -> None:
        members: dict[str, asyncio.Task[None]] = {}
        try:
            while client.status == "running":
                # Shards are called directly, so a scheduler that is only slow costs nothing.
                with suppress(TimeoutError):
                    listed = await asyncio.wait_for(client.nthreads(), self._timeout)
                    for address in [known for known, task in members.items() if task.done() or known not in listed]:
                        members.pop(address).cancel()
                    for address in listed.keys() - members.keys():
                        self._joining.add(address)
                        members[address] = asyncio.create_task(self._keep(client, address))
                self._has_looked = True
                await asyncio.sleep(_LOOK_SECONDS)
            raise OSError("the connection was lost")
        finally:
            for task in members.values():
                task.cancel()

    async def _keep(self, client: Any, address: str) -> None:
        """One life of a worker's actor. Cancelling its future frees all of its shards."""
        actor = client.submit(CheckedActor, self._version, actor=True, workers=[address])
        try:
            async with asyncio.timeout(_COMPILE_SECONDS):
                actor, memory = await actor, (await client.run(_memory_limit, workers=[address]))[address]
            await self._watch(Worker(address, actor, int(memory * _MEMORY_SHARE), self._loop))
        except Exception as error:
            _log.error("worker refused", worker=address, reason=str(error) or type(error).__name__)
            self._joining.discard(address)
            await asyncio.sleep(_RETRY_SECONDS)
        finally:
            self._joining.discard(address)
            with suppress(Exception):  # With the scheduler gone, the actor has too.
                await asyncio.wait_for(client.cancel(actor), self._timeout)

    async def _watch(self, worker: Worker) -> None:
        self._workers[worker.name] = worker
        self.arrivals, self.arrived_at = self.arrivals + 1, time.monotonic()
        self._joining.discard(worker.name)
        _log.info("worker joined", worker=worker.name, memory_bytes=worker.capacity)
        try:
            with suppress(WorkerLost):
                while True:
                    await worker.ping(self._timeout)
                    await asyncio.sleep(_LOOK_SECONDS)
        finally:
            del self._workers[worker.name]
            if not self._following.cancelled():
                worker.lose("it has left the cluster")


def _memory_limit(dask_worker: Any) -> int:
    return int(dask_worker.memory_manager.memory_limit or distributed.system.MEMORY_LIMIT)
