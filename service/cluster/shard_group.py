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
from gvf.service.cluster.placement import (
    MODEL,
    Owners,
    StreamCounts,
    detector_bytes,
    members,
    no_room,
    no_room_for_alarms,
    part_of,
    total_bytes,
    weigh,
)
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

    def __init__(self, workers: Sequence[Worker], server: Worker) -> None:
        self.workers, self._server, self.key = list(workers), server, uuid.uuid4().hex
        self.close = weakref.finalize(self, _drop, self.workers, server, self.key)
        self._total = 1
        self._detector = self._detector_share = 0.0
        """The part of the total that each shard has a copy of, and its share of what a new stream adds."""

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
        total, detector = total_bytes(compiled, streams), detector_bytes(compiled, streams)
        more = max(streams[0], 1) + 1, max(streams[1], 1) + 1
        self._detector_share = (detector_bytes(compiled, more) - detector) / max(total_bytes(compiled, more) - total, 1)
        sizes = dict.fromkeys(self.workers, float(detector))
        for name, weight in weigh(compiled, streams).items():
            sizes[owners[name]] += weight.size
        self._take(sizes, total, detector)

    def resize(self, total: int) -> None:
        """Streams have come or gone. Shrinking always succeeds."""
        if not self.close.alive:
            return
        detector = max(self._detector + self._detector_share * (total - self._total), 0.0)
        growth = (total - detector) / max(self._total - self._detector, 1.0)
        sizes = {worker: (worker.reserved.get(self.key, 0.0) - self._detector) * growth for worker in self.workers}
        if total > self._total:
            room = room_for_gvfs(self.workers, self._server, self.key, int(detector))
            if any(size > room[worker] for worker, size in sizes.items()):
                raise no_room(total, {worker: worker.room(self.key) for worker in self.workers})
        self._take({worker: size + detector for worker, size in sizes.items()}, total, detector)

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

    def _take(self, sizes: Mapping[Worker, float], total: int, detector: float) -> None:
        self._total, self._detector = total, detector
        self._server.reserved[_servers_key(self.key)] = detector
        for worker, size in sizes.items():
            worker.reserved[self.key] = size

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


def room_for_gvfs(workers: Sequence[Worker], server: Worker, key: str | None, detector: int) -> dict[Worker, float]:
    """What each worker has left beside a detector of that size, counting what the group with that key has.

    Refuses a detector that the server, or every one of the workers, has no room for.
    """
    room = {worker: worker.room(key) - detector for worker in workers}
    if not detector:
        return room
    held = server.reserved.get(_servers_key(key), 0.0)
    if detector > max(left := server.room() + held, held):
        raise no_room_for_alarms(detector, "the server", left, "raise --memory")
    if server in room:  # It stands in for a worker, and so has two.
        room[server] -= detector - held
    if (most := max(room.values())) < 0:
        raise no_room_for_alarms(detector, "the freest worker", most + detector, "add larger workers")
    return room


def _servers_key(key: str | None) -> str:
    return f"{key} on the server"


def _drop(workers: Sequence[Worker], server: Worker, key: str) -> None:
    server.reserved.pop(_servers_key(key), None)
    for worker in workers:
        worker.drop(key)
