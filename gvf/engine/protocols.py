"""The boundary round a horde's state. `State` is its form in one process, and a cluster has a sharded one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

from gvf.engine.alarms.log import AlarmLog
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.intake.batch import Entry, StepResult, TransitionBatch, Wanted
from gvf.engine.intake.future import Future
from gvf.engine.learning.discovery import Discovery
from gvf.engine.observing.observations import Observation
from gvf.engine.observing.streams import Stream
from gvf.engine.set_aside import SetAside
from gvf.engine.state import Consult, Counts, State
from gvf.learners.kernel import Floats
from gvf.learners.records import Records
from gvf.policy_search.searches import Searches

_T = TypeVar("_T")


class LearningView(Protocol):
    """What all the GVFs have learned, under one spec. Any thread may read the properties and call `latest`."""

    @property
    def compiled(self) -> CompiledSpec: ...
    @property
    def table(self) -> Records: ...
    @property
    def discoveries(self) -> Mapping[int, Discovery]: ...
    @property
    def fit_seconds(self) -> float: ...

    def latest(self, stream: str) -> Floats: ...
    def predict(self, at: Observation, stream: str | None, latest: Observation | None, future: Future) -> Floats: ...
    def action_values(self, at: Observation) -> dict[str, Floats]: ...
    def unforeseen_bytes(self, compiled: CompiledSpec, with_traces: int) -> int: ...
    def catch_up(self) -> None: ...
    def settle(self) -> None: ...


class HordeState(Protocol):
    """Any thread may read the properties. The methods are for the horde's writer, and refuse no journalled entry."""

    @property
    def compiled(self) -> CompiledSpec: ...
    @property
    def learning(self) -> LearningView: ...
    @property
    def streams(self) -> Mapping[str, Stream]: ...
    @property
    def searches(self) -> Searches: ...
    @property
    def counts(self) -> Counts: ...
    @property
    def with_traces(self) -> int: ...
    @property
    def future_bytes(self) -> int: ...
    @property
    def paused(self) -> bool: ...
    @property
    def is_settled(self) -> bool: ...
    @property
    def set_aside(self) -> Mapping[str, SetAside]: ...
    @property
    def alarms(self) -> AlarmLog | None: ...

    def step(self, batch: TransitionBatch, wanted: Wanted) -> StepResult: ...
    def apply(self, entry: Entry) -> None: ...
    def adopt(self, compiled: CompiledSpec, entry: Entry) -> None: ...
    def describe(self) -> dict[str, Any]: ...

    def flush(self) -> None:
        """Finishes applying entries that were put off, so that any error of theirs is raised now."""

    def ask(self, gvfs: Sequence[str], query: Callable[..., _T], *arguments: Any) -> list[_T]:
        """The result of `query(state, names, *arguments)` from each `State` that has some of these GVFs.

        For no GVFs, there is one result. The query changes nothing, and it and its result can be pickled.
        """

    def ask_model(self, query: Callable[[State], _T]) -> _T:
        """Likewise, from the one `State` that has the horde's model."""

    def outlook(self, stream: str) -> Consult:
        """From this stream's latest reading. Any thread may call it, however the horde has changed meanwhile."""
