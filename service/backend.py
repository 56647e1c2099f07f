"""Where hordes' arrays are kept: in this process by `LocalBackend`, or on workers by `ClusterBackend`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Protocol, TypeVar

from gvf import snapshot
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.engine import Engine
from gvf.engine.keeper import Keeper
from gvf.engine.protocols import HordeState
from gvf.engine.state import State
from gvf.errors import Unavailable
from gvf.service.memory import Budget, MemoryBudget
from gvf.service.persistence.copies import CopyBuffer
from gvf.service.persistence.journal import Journal

_T = TypeVar("_T")
_State = TypeVar("_State", bound=HordeState)
_ATTEMPTS = 4


class WorkerLost(Unavailable):
    """A worker has gone, and part of a horde with it. The store has all that is needed to make it again."""


def retry_on_worker_loss(work: Callable[[], _T]) -> _T:
    for _ in range(_ATTEMPTS - 1):
        with suppress(WorkerLost):
            return work()
    return work()


class Backend(Protocol[_State]):
    """Makes, stores and frees one form of `HordeState`."""

    budget: Budget

    @property
    def room(self) -> int:
        """Rises whenever there is more room, so that a horde that did not fit is worth another try."""

    def wait_until_open(self) -> None:
        """Returns once hordes can be loaded."""

    def close(self) -> None:
        """The server is stopping."""

    def create(self, spec: Any, keeper: Keeper, journal: Journal) -> Engine[_State]:
        """A new horde, whose first entry is in the journal."""

    def new_state(self, compiled: CompiledSpec) -> _State:
        """An empty state, for a journal to be replayed on."""

    def load(self, chunks: Iterable[bytes], reserve: Callable[[int], None]) -> _State:
        """The state that a checkpoint or a snapshot holds."""

    def engine(self, state: _State, keeper: Keeper, journal: Journal) -> Engine[_State]:
        """Puts a state that has been loaded or replayed into service."""

    def chunks(self, state: _State) -> Iterator[bytes]:
        """The snapshot of a settled state that nothing changes meanwhile."""

    def copier(self, state: _State) -> AbstractContextManager[Callable[[_State], Iterator[bytes]]]:
        """Allocates a copy, and gives what the writer calls to fill it. The copy is freed when the block ends."""

    def is_misplaced(self, state: _State) -> bool:
        """Whether `rebalance` has work to do."""

    def rebalance(self, state: _State) -> None:
        """In the writer's thread, moves a misplaced state to where it belongs."""

    def free(self, state: _State) -> None:
        """The state will not be used again."""


class LocalBackend(Backend[State]):
    budget: MemoryBudget

    def __init__(self, memory_bytes: int) -> None:
        self.budget = MemoryBudget(memory_bytes)

    @property
    def room(self) -> int:
        return self.budget.free

    def create(self, spec: Any, keeper: Keeper, journal: Journal) -> Engine:
        return Engine.create(spec, keeper)

    def new_state(self, compiled: CompiledSpec) -> State:
        return State(compiled)

    def load(self, chunks: Iterable[bytes], reserve: Callable[[int], None]) -> State:
        return snapshot.from_chunks(chunks, reserve)

    def engine(self, state: State, keeper: Keeper, journal: Journal) -> Engine:
        return Engine(state, keeper)

    def chunks(self, state: State) -> Iterator[bytes]:
        return snapshot.to_chunks(state.describe(), state.learning.arrays())

    @contextmanager
    def copier(self, state: State) -> Iterator[Callable[[State], Iterator[bytes]]]:
        buffer = CopyBuffer.for_arrays_of(state)
        yield lambda settled: snapshot.to_chunks(settled.describe(), buffer.copy(settled.learning.arrays()))

    def is_misplaced(self, state: State) -> bool:
        return False

    def rebalance(self, state: State) -> None: ...

    def free(self, state: State) -> None: ...

    def wait_until_open(self) -> None: ...

    def close(self) -> None: ...
