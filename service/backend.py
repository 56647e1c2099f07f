"""Where hordes' arrays are kept. `LocalBackend` keeps them in this process, and `gvf.service.cluster` on workers."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from gvf import snapshot
from gvf.engine.engine import Engine, Keeper
from gvf.engine.plan import Plan
from gvf.engine.state import State
from gvf.errors import Unavailable
from gvf.service.memory import MemoryBudget
from gvf.service.persistence.copies import CopyBuffer
from gvf.service.persistence.journal import Journal

_T = TypeVar("_T")
_ATTEMPTS = 4


class WorkerLost(Unavailable):
    """A worker has gone, and part of a horde with it. The store has all that is needed to make it again."""


def retry_on_worker_loss(work: Callable[[], _T]) -> _T:
    for _ in range(_ATTEMPTS - 1):
        with suppress(WorkerLost):
            return work()
    return work()


class LocalBackend:
    def __init__(self, memory_bytes: int) -> None:
        self.budget = MemoryBudget(memory_bytes)

    @property
    def room(self) -> int:
        """Rises whenever there is more room, so that a horde that did not fit is worth another try."""
        return self.budget.free

    def wait_until_open(self) -> None:
        """Returns once hordes can be loaded."""

    def close(self) -> None:
        """The server is stopping."""

    def create(self, spec: Any, keeper: Keeper, journal: Journal) -> Engine:
        return Engine.create(spec, keeper)

    def engine(self, state: State, keeper: Keeper, journal: Journal) -> Engine:
        return Engine(state, keeper)

    def new_state(self, plan: Plan) -> State:
        return State(plan)

    def load(self, chunks: Iterable[bytes], reserve: Callable[[int], None]) -> State:
        return snapshot.from_chunks(chunks, reserve)

    def chunks(self, state: State) -> Iterator[bytes]:
        """Of a settled state that nothing changes meanwhile."""
        return snapshot.to_chunks(state.describe(), state.learning.arrays())

    @contextmanager
    def copier(self, engine: Engine) -> Iterator[Callable[[State], Iterator[bytes]]]:
        """Makes room, and gives what the writer calls to copy its settled state. The copy ends with the block."""
        room = CopyBuffer.for_arrays_of(engine)
        yield lambda state: snapshot.to_chunks(state.describe(), room.copy(state.learning.arrays()))

    def is_misplaced(self, state: State) -> bool:
        return False

    def rebalance(self, state: State) -> None:
        """In the writer's thread, put a misplaced state where it belongs."""

    def free(self, state: State) -> None:
        """The state will not be used again."""
