"""Hordes kept on a Dask cluster."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from gvf import snapshot
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.engine import Engine
from gvf.engine.keeper import Keeper
from gvf.engine.state import State, spec_entry
from gvf.service.backend import Backend, WorkerLost
from gvf.service.cluster.placement import total_bytes
from gvf.service.cluster.recovery import Shards, holding
from gvf.service.cluster.shard import Shard
from gvf.service.cluster.shard_group import ShardGroup
from gvf.service.cluster.state import ShardedState, ShardKeeper, without_gvfs
from gvf.service.cluster.transfer import Transfer
from gvf.service.cluster.worker_pool import WorkerPool
from gvf.service.memory import Budget
from gvf.service.persistence.journal import Journal
from gvf.spec.merge import merge
from gvf.spec.source import as_plain
from gvf.spec.validation import validate_spec


class ClusterBackend(Backend[ShardedState]):
    def __init__(self, pool: WorkerPool) -> None:
        self._pool, self.budget = pool, _WorkersBudget(pool)

    @property
    def room(self) -> int:
        return self._pool.arrivals

    def wait_until_open(self) -> None:
        self._pool.wait_for_first_workers()

    def close(self) -> None:
        self._pool.close()

    def create(self, spec: Any, keeper: Keeper, journal: Journal) -> Engine[ShardedState]:
        state = self.new_state(CompiledSpec(merge(None, validate_spec(as_plain(spec)))))
        with ExitStack() as on_failure:
            on_failure.callback(self.free, state)
            keeper.record(spec_entry(None, state.compiled.spec, (), discard_all=True))
            on_failure.pop_all()
        return self.engine(state, keeper, journal)

    def engine(self, state: ShardedState, keeper: Keeper, journal: Journal) -> Engine[ShardedState]:
        def from_store(behind: int) -> ShardGroup:
            rebuilt = journal.state_after(journal.position.head - behind, self.load, self.new_state)
            return _replayed(rebuilt)

        _replayed(state)
        state.shards.serve(journal.horde, from_store)
        state.learning.refresh()
        return Engine(state, ShardKeeper(keeper, state))

    def new_state(self, compiled: CompiledSpec) -> ShardedState:
        shards = Shards(self._pool)
        shards.create(compiled)
        return ShardedState(compiled, State(without_gvfs(compiled)), shards)

    def load(self, chunks: Iterable[bytes], reserve: Callable[[int], None] | None = None) -> ShardedState:
        reader, shards = snapshot.Reader(chunks), Shards(self._pool)
        reader.unshare_traces()
        with shards.opening(reader.compiled, reader.stream_counts, reader.header, reader.names) as (group, transfer):
            reader.expect(transfer.types)
            transfer.write(reader.names, reader.fill)
            reader.finish()
            common = snapshot.empty_state(reader.header, without_gvfs(reader.compiled), [])
            arrays = {name: array for name, array in common.learning.arrays().items() if array.size}
            asked = {k: ([] if k else list(arrays),) for k in range(len(group.workers))}
            filled = group.each(Shard.finish_writing, asked).result()[0]
            for array, values in zip(arrays.values(), filled, strict=True):
                array[...] = values
        return ShardedState(reader.compiled, common, shards)

    def chunks(self, state: ShardedState) -> Iterator[bytes]:
        group = state.shards.group
        with holding(group) as copy:
            yield from _held_chunks(state, group, copy, in_place=True)

    @contextmanager
    def copier(self, state: ShardedState) -> Iterator[Callable[[ShardedState], Iterator[bytes]]]:
        """The copy is made on the workers."""
        with ExitStack() as held:
            prepared = state.shards.group
            ready_copy = held.enter_context(holding(prepared))
            with suppress(WorkerLost):
                prepared.all(Shard.allocate_copy, ready_copy).result()

            def copy(state: ShardedState) -> Iterator[bytes]:
                def on(group: ShardGroup) -> Iterator[bytes]:
                    name = ready_copy if group is prepared else held.enter_context(holding(group))
                    return _held_chunks(state, group, name, in_place=False)

                return state.shards.with_retry(on)

            yield copy

    def is_misplaced(self, state: ShardedState) -> bool:
        has_come_back = state.learning.lacks_predictions and not state.shards.group.is_lost
        return has_come_back or state.shards.is_misplaced()

    def rebalance(self, state: ShardedState) -> None:
        state.shards.rebalance(state.stream_counts, state.common.describe)
        if state.learning.lacks_predictions:
            state.learning.refresh()

    def free(self, state: ShardedState) -> None:
        state.shards.close()


class _WorkersBudget(Budget):
    """Only reports: room is reserved worker by worker, as shards are placed."""

    def __init__(self, pool: WorkerPool) -> None:
        self._pool = pool

    @property
    def total(self) -> int:
        return sum(worker.capacity for worker in self._pool.ready())

    @property
    def free(self) -> float:
        return math.inf

    def reserve(self, holder: object, size: int) -> None: ...

    def transfer(self, holder: object, successor: object) -> None: ...

    def release(self, holder: object) -> None: ...


def _replayed(state: ShardedState) -> ShardGroup:
    """Its shards, once they have caught up with a replay and have room for the streams that it added."""
    with ExitStack() as on_failure:
        on_failure.callback(state.shards.close)
        state.shards.group.resize(total_bytes(state.compiled, state.stream_counts))
        state.shards.send_deferred()
        on_failure.pop_all()
    return state.shards.group


def _held_chunks(state: ShardedState, group: ShardGroup, copy: str, in_place: bool) -> Iterator[bytes]:
    transfer = Transfer(group, group.all(Shard.hold, copy, in_place).result())
    return snapshot.stream_chunks(state.describe(), transfer.types, transfer.read(copy))
