"""One actor, as the server sees it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import structlog

from gvf.service.backend import WorkerLost
from gvf.service.cluster.actor import WorkerActor

_log = structlog.get_logger()
_DROP_SECONDS = 60.0


class Worker:
    """Its coroutines run on `loop`. Once lost it stays so: a process that comes back is a new `Worker`."""

    def __init__(self, name: str, actor: WorkerActor, capacity: int, loop: asyncio.AbstractEventLoop) -> None:
        self.name, self._actor, self.capacity, self.loop = name, actor, capacity, loop
        self.reserved: dict[str, float] = {}
        """Bytes, for each shard's key."""
        self.loss: asyncio.Future[str] = loop.create_future()

    def room(self, key: str | None = None) -> float:
        """What is free, counting what that shard has."""
        return self.capacity - sum(size for other, size in self.reserved.copy().items() if other != key)

    async def run(self, job: bytes, seconds: float) -> bytes:
        answer: bytes = await self._call(lambda: self._actor.run(job), seconds)
        return answer

    async def ping(self, seconds: float) -> None:
        await self._call(lambda: self._actor.ping(), seconds)

    def drop(self, key: str) -> None:
        """From any thread, without waiting."""

        async def drop() -> None:
            with suppress(WorkerLost):
                await self._call(lambda: self._actor.drop(key), _DROP_SECONDS)

        self.reserved.pop(key, None)
        asyncio.run_coroutine_threadsafe(drop(), self.loop)

    def lose(self, reason: str) -> None:
        if not self.loss.done():
            self.loss.set_result(reason)
            _log.warning("worker lost", worker=self.name, reason=reason)

    async def _call(self, begin: Callable[[], Awaitable[Any]], seconds: float) -> Any:
        if not self.loss.done():
            try:
                answer = asyncio.ensure_future(begin())
                await asyncio.wait([answer, self.loss], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
                if answer.done():
                    return answer.result()
                answer.cancel()
                self.lose(f"it did not answer in {seconds:g} s")
            except (OSError, RuntimeError) as error:  # What Dask raises for an actor that has gone.
                self.lose(str(error))
        raise WorkerLost(f"the worker {self.name} was lost: {self.loss.result()}")


class OwnWorker(Worker):
    """The server's own process, which holds shards while there is no other."""

    def __init__(self, capacity: int, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__("the server", WorkerActor(), capacity, loop)

    async def run(self, job: bytes, seconds: float) -> bytes:
        return await self._actor.run(job)
