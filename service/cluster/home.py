"""Hordes kept on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, cast

from gvf import snapshot
from gvf.engine.engine import Engine, Keeper
from gvf.engine.plan import Plan
from gvf.engine.state import State, spec_entry
from gvf.service.cluster.engine import ShardedEngine, ShardedState, trunk_plan
from gvf.service.cluster.placement import total_bytes
from gvf.service.cluster.recovery import Shards, holding
from gvf.service.cluster.shard import Shard
from gvf.service.cluster.shard_group import ShardGroup
from gvf.service.cluster.transfer import Transfer
from gvf.service.cluster.worker_pool import WorkerPool
from gvf.service.home import Home, WorkerLost
from gvf.service.memory import MemoryBudget
from gvf.service.persistence.journal import Journal
from gvf.spec.merge import merge
from gvf.spec.source import as_plain
from gvf.spec.validation import validate_spec


class ClusterHome(Home):
    def __init__(self, roster: WorkerPool) -> None:
        self._roster, self.budget = roster, _WorkersBudget(roster)

    @property
    def room(self) -> int:
        return self._roster.arrivals

    def wait_until_open(self) -> None:
        self._roster.wait_for_first_workers()

    def close(self) -> None:
        self._roster.close()

    def create(self, spec: Any, keeper: Keeper, journal: Journal) -> Engine:
        state = self.new_state(Plan(merge(None, validate_spec(as_plain(spec)))))
        with ExitStack() as on_failure:
            on_failure.callback(self.free, state)
            keeper.record(spec_entry(None, state.plan.spec, (), discard_all=True))
            on_failure.pop_all()
        return self.engine(state, keeper, journal)

    def engine(self, state: State, keeper: Keeper, journal: Journal) -> Engine:
        def from_store(behind: int) -> ShardGroup:
            rebuilt = journal.state_after(journal.mark.head - behind, self.load, self.new_state)
            return _replayed(_sharded(rebuilt))

        sharded = _sharded(state)
        _replayed(sharded)
        sharded.shards.serve(journal.horde, from_store)
        sharded.learning.refresh()
        return ShardedEngine(sharded, keeper)

    def new_state(self, plan: Plan) -> State:
        shards = Shards(self._roster)
        shards.create(plan)
        return ShardedState(plan, State(trunk_plan(plan)), shards)

    def load(self, chunks: Iterable[bytes], reserve: Callable[[int], None] | None = None) -> State:
        reader, shards = snapshot.Reader(chunks), Shards(self._roster)
        with shards.opening(reader.plan, reader.stream_counts, reader.header, reader.traces) as (spread, transfer):
            reader.expect(transfer.shapes)
            transfer.write(reader.shapes, reader.fill)
            reader.finish()
            trunk = snapshot.empty_state(reader.header, trunk_plan(reader.plan), [])
            common = {name: array for name, array in trunk.learning.arrays().items() if array.size}
            asked = {k: ([] if k else list(common),) for k in range(len(spread.workers))}
            filled = spread.each(Shard.finish_writing, asked).result()[0]
            for array, values in zip(common.values(), filled, strict=True):
                array[...] = values
        return ShardedState(reader.plan, trunk, shards)

    def chunks(self, state: State) -> Iterator[bytes]:
        spread = _sharded(state).shards.spread
        with holding(spread) as copy:
            yield from _held_chunks(state, spread, copy, in_place=True)

    @contextmanager
    def copier(self, engine: Engine) -> Iterator[Callable[[State], Iterator[bytes]]]:
        """The copy is made on the workers."""
        with ExitStack() as held:
            prepared = _sharded(engine.state).shards.spread
            ready_copy = held.enter_context(holding(prepared))
            with suppress(WorkerLost):
                prepared.all(Shard.make_room, ready_copy).result()

            def copy(state: State) -> Iterator[bytes]:
                def on(spread: ShardGroup) -> Iterator[bytes]:
                    name = ready_copy if spread is prepared else held.enter_context(holding(spread))
                    return _held_chunks(state, spread, name, in_place=False)

                return _sharded(state).shards.surviving(on)

            yield copy

    def is_misplaced(self, state: State) -> bool:
        return _sharded(state).shards.is_misplaced()

    def rebalance(self, state: State) -> None:
        sharded = _sharded(state)
        sharded.shards.rebalance(sharded.stream_counts, sharded.trunk.describe)

    def free(self, state: State) -> None:
        _sharded(state).shards.close()


class _WorkersBudget(MemoryBudget):
    """Only reports: room is reserved worker by worker, as shards are placed."""

    def __init__(self, roster: WorkerPool) -> None:
        self._roster = roster

    @property
    def total(self) -> int:
        return sum(worker.capacity for worker in self._roster.ready())

    def reserve(self, holder: object, size: int) -> None: ...

    def transfer(self, holder: object, successor: object) -> None: ...

    def release(self, holder: object) -> None: ...


def _sharded(state: State) -> ShardedState:
    return cast(ShardedState, state)


def _replayed(state: ShardedState) -> ShardGroup:
    """Its shards, once they have caught up with a replay and have room for the streams that it added."""
    with ExitStack() as on_failure:
        on_failure.callback(state.shards.close)
        state.shards.spread.resize(total_bytes(state.plan, state.stream_counts))
        state.shards.send_deferred()
        on_failure.pop_all()
    return state.shards.spread


def _held_chunks(state: State, spread: ShardGroup, copy: str, in_place: bool) -> Iterator[bytes]:
    transfer = Transfer(spread, spread.all(Shard.hold, copy, in_place).result())
    return snapshot.stream_chunks(state.describe(), transfer.shapes, transfer.read(copy))
