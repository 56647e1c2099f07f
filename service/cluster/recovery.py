"""A horde's shards through losses and moves. Only the horde's writer uses this, but for `group` and `close`."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

import numpy as np
import structlog

from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.intake.batch import Entry
from gvf.errors import GvfError, TooLarge, Unavailable
from gvf.learners.records import as_bytes
from gvf.service.backend import WorkerLost, retry_on_worker_loss
from gvf.service.cluster.placement import (
    Owners,
    StreamCounts,
    check_shardable,
    detector_bytes,
    groups,
    place,
    slowest,
    weigh,
)
from gvf.service.cluster.shard import Shard
from gvf.service.cluster.shard_group import ShardGroup, room_for_gvfs
from gvf.service.cluster.transfer import Transfer
from gvf.service.cluster.worker import Worker
from gvf.service.cluster.worker_pool import WorkerPool
from gvf.service.stores.base import StoreError
from gvf.snapshot import ArrayName

_T = TypeVar("_T")
_log = structlog.get_logger()
_PATIENCE_SECONDS = 30.0
_RETRY_SECONDS = 1.0
_REPLAYED_AT_ONCE = 64
# Workers tend to come several at a time.
_CALM_SECONDS = 2.0
# A move stalls the horde, so it has to shorten a step to this share or less.
_WORTHWHILE = 0.8
_NOT_FOR_SHARDS = ("spec", "arrays", "episodes")
# So that two hordes do not count on the same room.
_placing = threading.Lock()


class Shards:
    group: ShardGroup

    def __init__(self, pool: WorkerPool) -> None:
        self._pool = pool
        self._horde, self._begun_at = "", time.monotonic()
        self._from_store: Callable[[int], ShardGroup] | None = None
        self._lost_at: float | None = None
        self._retry_at, self._trouble = 0.0, ""
        self._considered: tuple[int, CompiledSpec] | None = None
        self._is_closed = False
        self._deferred: list[Entry] = []
        self._deferred_transitions = 0

    @property
    def is_serving(self) -> bool:
        return self._from_store is not None

    def create(self, compiled: CompiledSpec) -> None:
        with self._placed((0, 0), compiled) as (group, owners):
            group.each(Shard.create, {k: (spec,) for k, spec in enumerate(group.assign(compiled, owners))}).result()

    @contextmanager
    def opening(
        self,
        compiled: CompiledSpec,
        streams: StreamCounts,
        description: Mapping[str, Any],
        names: Sequence[ArrayName],
        *coming: CompiledSpec,
    ) -> Iterator[tuple[ShardGroup, Transfer]]:
        """New shards for the block to fill, which then take over. They also suit a `coming` spec."""
        with self._placed(streams, compiled, *coming) as (group, owners):
            description = {key: value for key, value in description.items() if key not in _NOT_FOR_SHARDS}
            arguments = {k: (spec, description, names) for k, spec in enumerate(group.assign(compiled, owners))}
            yield group, Transfer(group, group.each(Shard.open, arguments).result())

    def serve(self, horde: str, from_store: Callable[[int], ShardGroup]) -> None:
        """`from_store` gives the shards as they were so many entries ago. Until now, a loss was the loader's."""
        self._horde, self._from_store = horde, from_store
        self._announce("horde placed", self._begun_at)

    def defer(self, entry: Entry) -> None:
        """A replay wants no predictions, so its transitions can share a call."""
        self._deferred.append(entry)
        self._deferred_transitions += entry["count"]
        if self._deferred_transitions >= _REPLAYED_AT_ONCE:
            self.send_deferred()

    def send_deferred(self) -> None:
        if self._deferred:
            self.group.all(Shard.replay, self._deferred, transitions=self._deferred_transitions).result()
            self._deferred, self._deferred_transitions = [], 0

    def with_retry(self, work: Callable[[ShardGroup], _T], behind: int = 0) -> _T:
        """Rebuilds the shards whenever they are lost. `behind` is 1 if the work applies the journal's last entry."""

        def attempt() -> _T:
            self.rebuild(behind)
            self.send_deferred()
            return work(self.group)

        return retry_on_worker_loss(attempt) if self.is_serving else attempt()

    def applying(self, work: Callable[[ShardGroup], _T]) -> _T | None:
        """For an entry that is in the journal, and so cannot be refused. None means that a later rebuild applies it."""
        try:
            return self.with_retry(work, behind=1)
        except (Unavailable, TooLarge):
            self.group.close()
            if not self.is_serving:
                raise
            return None

    def rebuild(self, behind: int = 0) -> None:
        """Waits for room and for the store, but only for so long after a loss, however many requests are queued."""
        while self._from_store and self.group.is_lost:
            self.group.close()
            self._lost_at = self._lost_at or time.monotonic()
            if time.monotonic() >= self._retry_at and not self._is_closed:
                self._rebuild(self._from_store, behind)
            if self._lost_at is None:
                continue
            if self._is_closed or time.monotonic() > self._lost_at + _PATIENCE_SECONDS:
                raise Unavailable(f"the horde has lost a worker, and cannot be rebuilt yet: {self._trouble}")
            time.sleep(0.05)

    def make_way(
        self, compiled: CompiledSpec, streams: StreamCounts, describe: Callable[[], Mapping[str, Any]]
    ) -> Owners:
        """Find room for a new spec. GVFs move only if they must, to be together or to fit."""
        check_shardable(compiled, self._pool.own)
        for may_move in (True, False):
            group, weights = self.group, weigh(compiled, streams)
            try:
                room = room_for_gvfs(group.workers, self._pool.own, group.key, detector_bytes(compiled, streams))
                owners = place(groups(group.compiled, compiled), weights, room, group.owners)
                if group.owners.items() <= owners.items():
                    break
            except TooLarge:
                if not may_move:
                    raise
            self._move(streams, describe(), compiled)
        group.reserve(owners, compiled, streams)
        return owners

    def is_misplaced(self) -> bool:
        group, pool, now = self.group, self._pool, time.monotonic()
        if group.is_lost:
            return now >= self._retry_at
        if self._considered == (pool.arrivals, group.compiled) or now < pool.arrived_at + _CALM_SECONDS:
            return False
        has_idle_worker = not set(pool.ready()) <= set(group.workers)
        return has_idle_worker and (pool.own in group.workers or len(group.owners) > len(group.workers))

    def rebalance(self, streams: StreamCounts, describe: Callable[[], Mapping[str, Any]]) -> None:
        self.rebuild()
        group, weights = self.group, weigh(self.group.compiled, streams)
        self._considered = self._pool.arrivals, group.compiled
        with suppress(TooLarge):
            best = slowest(place(groups(group.compiled), weights, self._room(group.compiled, streams), {}), weights)
            is_stranded = not set(group.workers) <= set(self._pool.ready())
            if is_stranded or best < _WORTHWHILE * slowest(group.owners, weights):
                self._move(streams, describe())

    def close(self) -> None:
        self._is_closed = True
        self.group.close()

    def _announce(self, event: str, started: float) -> None:
        workers = ", ".join(worker.name for worker in self.group.workers)
        _log.info(event, horde=self._horde, workers=workers, seconds=round(time.monotonic() - started, 3))

    def _rebuild(self, from_store: Callable[[int], ShardGroup], behind: int) -> None:
        started = time.monotonic()
        try:
            self.group = from_store(behind)
        except (GvfError, StoreError) as error:
            if str(error) != self._trouble:
                _log.error("horde not rebuilt", horde=self._horde, reason=str(error))
            self._trouble = str(error)
            self._retry_at = time.monotonic() + (0.0 if isinstance(error, WorkerLost) else _RETRY_SECONDS)
            return
        self._lost_at, self._considered, self._trouble = None, None, ""
        self._announce("horde rebuilt", started)
        if self._is_closed:
            self.group.close()

    def _move(self, streams: StreamCounts, description: Mapping[str, Any], *coming: CompiledSpec) -> None:
        old, started = self.group, time.monotonic()
        with holding(old) as copy:
            source = Transfer(old, old.all(Shard.hold, copy, True).result())
            blocks = source.read(copy)
            with self.opening(old.compiled, streams, description, list(source.types), *coming) as (new, target):
                target.write(source.types, lambda block: np.copyto(as_bytes(block), as_bytes(next(blocks))))
                new.all(Shard.finish_writing, []).result()
        old.close()
        if self.is_serving:
            self._announce("horde moved", started)

    @contextmanager
    def _placed(self, streams: StreamCounts, *specs: CompiledSpec) -> Iterator[tuple[ShardGroup, Owners]]:
        """With room for the last spec, and together what any of them ties."""
        compiled = specs[-1]
        check_shardable(compiled, self._pool.own)
        weights = weigh(compiled, streams)
        with ExitStack() as on_failure:
            with _placing:
                room = self._room(compiled, streams)
                owners = place(groups(*specs), weights, room, {})
                workers = list(dict.fromkeys(owners.values())) or [max(room, key=room.__getitem__)]
                group = ShardGroup(workers, self._pool.own)
                on_failure.callback(group.close)
                group.reserve(owners, compiled, streams)
            yield group, owners
            self.group = group
            on_failure.pop_all()

    def _room(self, compiled: CompiledSpec, streams: StreamCounts) -> dict[Worker, float]:
        """For GVFs, on each ready worker that could take a shard, were the present shards gone."""
        key, detector = self.group.key if hasattr(self, "group") else None, detector_bytes(compiled, streams)
        room = room_for_gvfs(self._pool.ready(), self._pool.own, key, detector)
        return {worker: left for worker, left in room.items() if left >= 0 or not detector}


@contextmanager
def holding(group: ShardGroup) -> Iterator[str]:
    """A name under which shards can keep arrays until the block ends."""
    copy = uuid.uuid4().hex
    try:
        yield copy
    finally:
        group.all(Shard.release_copy, copy)
