"""A horde's shards on one set of workers, called all at once. Losing any of them ends it."""

import asyncio
import pickle
import uuid
import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

import numpy as np

from gvf.engine.compiled.spec import CompiledSpec
from gvf.learners.kernel import Floats, Indices
from gvf.service.cluster.placement import MODEL, Owners, StreamCounts, members, no_room, part_of, total_bytes, weigh
from gvf.service.cluster.worker import Worker
from gvf.spec.models import HordeSpec

_T = TypeVar("_T")
# The heartbeat notices a worker that has stopped. This is for one that runs, and never finishes.
_CALL_SECONDS = 300.0
_SECONDS_A_TRANSITION = 1.0


class ShardGroup:
    compiled: CompiledSpec
    owners: Owners
    places: list[Indices]
    """For each shard, where its GVFs are in the spec's order."""

    def __init__(self, workers: Sequence[Worker]) -> None:
        self.workers, self.key = list(workers), uuid.uuid4().hex
        self.close = weakref.finalize(self, _drop, self.workers, self.key)
        self._total = 1

    @property
    def is_lost(self) -> bool:
        return not self.close.alive or any(worker.loss.done() for worker in self.workers)

    def assign(self, compiled: CompiledSpec, owners: Owners) -> list[HordeSpec]:
        """Gives each shard's spec. They keep the horde's order, so a shard's columns are in the horde's order too."""
        self.compiled, self.owners = compiled, {name: owners[name] for name in members(compiled)}
        numbers = {worker: k for k, worker in enumerate(self.workers)}
        shards = np.array([numbers[owners[name]] for name in compiled.names], np.int64)
        self.places = [np.flatnonzero(shards == k) for k in range(len(self.workers))]
        return [
            part_of(compiled.spec, [compiled.spec.gvfs[k] for k in places.tolist()], worker is self.owners.get(MODEL))
            for worker, places in zip(self.workers, self.places, strict=True)
        ]

    def reserve(self, owners: Owners, compiled: CompiledSpec, streams: StreamCounts) -> None:
        """Take the room that a placement found."""
        if not self.close.alive:
            return
        sizes, self._total = dict.fromkeys(self.workers, 0.0), total_bytes(compiled, streams)
        for name, weight in weigh(compiled, streams).items():
            sizes[owners[name]] += weight.size
        for worker, size in sizes.items():
            worker.reserved[self.key] = size

    def resize(self, total: int) -> None:
        """Streams have come or gone. Shrinking always succeeds."""
        if not self.close.alive:
            return
        sizes = {worker: worker.reserved.get(self.key, 0.0) * total / self._total for worker in self.workers}
        room = {worker: worker.room(self.key) for worker in self.workers}
        if total > self._total and any(sizes[worker] > room[worker] for worker in self.workers):
            raise no_room(total, room)
        self._total = total
        for worker, size in sizes.items():
            worker.reserved[self.key] = size

    def all(self, method: Callable[..., _T], *arguments: Any, transitions: int = 0) -> Future[list[_T]]:
        """Call a method of `Shard` on every shard."""
        return self._begin(dict.fromkeys(self.workers, self._job(method, arguments)), transitions)

    def each(self, method: Callable[..., _T], arguments: Mapping[int, Sequence[Any]]) -> Future[list[_T]]:
        """Call it on these shards, each with arguments of its own."""
        return self._begin({self.workers[k]: self._job(method, own) for k, own in arguments.items()})

    def shard_of(self, gvf: str) -> int:
        return self.workers.index(self.owners[gvf])

    def joined(self, parts: Sequence[Floats]) -> Floats:
        """Each shard's values, along the last axis in its spec's order, as one array in the horde's."""
        whole = np.empty((*parts[0].shape[:-1], len(self.compiled.names)))
        for places, part in zip(self.places, parts, strict=True):
            whole[..., places] = part
        return whole

    def _begin(self, jobs: Mapping[Worker, bytes], transitions: int = 0) -> Future[list[Any]]:
        seconds = _CALL_SECONDS + transitions * _SECONDS_A_TRANSITION

        async def call() -> list[Any]:
            calls = (worker.run(job, seconds) for worker, job in jobs.items())
            # All are waited for, so that none is still at work when an error is raised.
            answers = await asyncio.gather(*calls, return_exceptions=True)
            results = [answer if isinstance(answer, BaseException) else pickle.loads(answer) for answer in answers]
            for result in results:
                if isinstance(result, BaseException):
                    raise result
            return results

        return asyncio.run_coroutine_threadsafe(call(), self.workers[0].loop)

    def _job(self, method: Callable[..., Any], arguments: Sequence[Any]) -> bytes:
        return pickle.dumps((self.key, method, arguments), pickle.HIGHEST_PROTOCOL)


def _drop(workers: Sequence[Worker], key: str) -> None:
    for worker in workers:
        worker.drop(key)
