"""Some of a horde's GVFs, in an ordinary `State` that is given every journal entry."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gvf import snapshot
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.intake.batch import Entry, StepResult, TransitionBatch, Wanted
from gvf.engine.learning import traces as shared_traces
from gvf.engine.learning.learning import BANK_GROUPS
from gvf.engine.state import Consult, State
from gvf.engine.warm_up import warm_up_learner
from gvf.learners.kernel import Floats, Indices
from gvf.learners.kinds import LEARNERS
from gvf.learners.linear.own import OwnLearner
from gvf.learners.model.outlook import Outlook
from gvf.learners.records import Records
from gvf.registry import registration_of
from gvf.service.persistence.copies import CopyBuffer
from gvf.snapshot import Array, ArrayName
from gvf.spec.models import HordeSpec

_T = TypeVar("_T")


class Listed(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    gvf_axis: int | None


Listing = dict[ArrayName, Listed]


class Piece(NamedTuple):
    """A range of an array's values, in the order in which they lie in memory."""

    name: ArrayName
    start: int
    stop: int


class Stepped(NamedTuple):
    """Its GVFs are in the order of the shard's spec."""

    result: StepResult
    watched: list[str]
    latest: dict[str, Floats]
    diverged: Indices
    fit_seconds: float
    demanded_bytes: int


class Shard:
    state: State

    def __init__(self) -> None:
        self._buffers: dict[str, CopyBuffer] = {}
        self._held: dict[str, Mapping[ArrayName, Array]] = {}
        self._unfilled: Mapping[ArrayName, Array] = {}
        self._outlooks: dict[str, Consult] = {}

    def prepare(self, kinds: Sequence[str], precision: str | None) -> None:
        """Refuses a learner that is not installed here, and compiles the others."""
        for kind in kinds:
            if kind not in LEARNERS:
                registration_of("on a worker", kind)
            if precision == "float32":
                warm_up_learner(kind, precision)

    def create(self, spec: HordeSpec) -> None:
        self._begin(State(CompiledSpec(spec)))

    def open(self, spec: HordeSpec, description: Mapping[str, Any], names: Sequence[ArrayName]) -> Listing:
        """Begin with arrays at their initial values, for `write` to fill. `names` are those of the whole horde's."""
        compiled = CompiledSpec(spec)
        state = snapshot.empty_state(description, compiled, [name for name in names if bank_of(name) in compiled.banks])
        self._begin(state)
        shared_traces.begin_loading(state.learning, None)
        self._unfilled = state.learning.arrays()
        return self._listing(self._unfilled)

    def write(self, pieces: Sequence[Piece], values: Sequence[Array]) -> None:
        for (name, start, stop), block in zip(pieces, values, strict=True):
            self._unfilled[name].reshape(-1)[start:stop] = block

    def finish_writing(self, names: Sequence[ArrayName]) -> list[Array]:
        """Gives these arrays back."""
        filled, self._unfilled = self._unfilled, {}
        shared_traces.finish_loading(self.state.learning)
        return [filled[name] for name in names]

    def step(self, entry: Entry, wanted: Wanted) -> Stepped:
        state, batch = self.state, TransitionBatch.from_entry(entry)
        watched = [gvf for gvf in wanted.watched if gvf in state.compiled.column_of]
        result = state.step(batch, Wanted(wanted.rows, watched))
        latest = {stream: state.learning.latest(stream) for stream in {segment.stream for segment in batch.segments}}
        return Stepped(
            result, watched, latest, self._diverged(), state.learning.fit_seconds, state.learning.demanded_bytes
        )

    def replay(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            self.state.apply(entry)

    def catch_up(self) -> None:
        self.state.learning.catch_up()

    def apply(self, entry: Entry) -> None:
        apply_own(self.state, entry)

    def adopt(self, spec: HordeSpec, entry: Entry) -> None:
        self.state.adopt(CompiledSpec(spec), entry)

    def latest(self) -> tuple[dict[str, Floats], Indices]:
        learning = self.state.learning
        return {stream: learning.latest(stream) for stream in learning.streams}, self._diverged()

    def statistics(self) -> Records:
        learning = self.state.learning
        return learning.table[learning.compiled.columns]

    def predict(self, stored: Mapping[str, Any] | None, stream: str, is_continuing: bool) -> Floats:
        """At a stored observation, or else at the stream's latest."""
        state = self.state
        latest = state.streams[stream].latest if is_continuing else None
        at = latest if stored is None and latest else state.compiled.observer.restore(stored or {})
        future = state.streams[stream].future if stream in state.streams else {}
        return state.learning.predict(at, stream, latest, future)

    def action_values(self, stored: Mapping[str, Any]) -> dict[str, Floats]:
        return self.state.learning.action_values(self.state.compiled.observer.restore(stored))

    def ask(self, gvfs: Sequence[str], query: Callable[..., _T], *arguments: Any) -> _T:
        return query(self.state, gvfs, *arguments)

    def ask_model(self, query: Callable[[State], _T]) -> _T:
        return query(self.state)

    def hold_outlook(self, key: str, stream: str) -> None:
        self._outlooks[key] = self.state.outlook(stream)

    def consult(self, key: str, question: Callable[[Outlook], _T]) -> _T:
        return self._outlooks[key](question)

    def release_outlook(self, key: str) -> None:
        self._outlooks.pop(key, None)

    def allocate_copy(self, copy: str) -> None:
        self._buffers[copy] = CopyBuffer.for_arrays_of(self.state)

    def hold(self, copy: str, in_place: bool) -> Listing:
        """Keep the arrays for `read`. If they are kept `in_place`, nothing may be learned meanwhile."""
        learning = self.state.learning
        if in_place:
            learning.settle()
        arrays = learning.arrays()
        self._held[copy] = arrays if in_place else self._buffers.pop(copy, CopyBuffer(0)).copy(arrays)
        return self._listing(arrays)

    def read(self, copy: str, pieces: Sequence[Piece]) -> list[Array]:
        return [_values(self._held[copy], piece) for piece in pieces]

    def release_copy(self, copy: str) -> None:
        self._buffers.pop(copy, None)
        self._held.pop(copy, None)

    def _begin(self, state: State) -> None:
        self.prepare(*learners_of(state.compiled))
        state.searches.keep_no_episodes()  # The server has them.
        self.state = state

    def _diverged(self) -> Indices:
        learning = self.state.learning
        return np.flatnonzero(learning.table["diverged"][learning.compiled.columns])

    def _listing(self, arrays: Mapping[ArrayName, Array]) -> Listing:
        """Shards group their traces differently, so shared ones are listed, and read, with a column for each GVF."""
        axes = self.state.learning.gvf_axes()
        listing = {name: Listed(array.shape, array.dtype, axes.get(name)) for name, array in arrays.items()}
        for name, (shape, dtype, _) in listing.items():
            if (trace_of := _trace_of(arrays, name)) is not None:
                listing[name] = Listed((shape[0], len(trace_of)), dtype, 1)
        return listing


def _trace_of(arrays: Mapping[ArrayName, Array], name: ArrayName) -> Array | None:
    return arrays.get((*name[:-1], "trace_of")) if name[-1] == "e" else None


def _values(arrays: Mapping[ArrayName, Array], piece: Piece) -> Array:
    name, start, stop = piece
    if (trace_of := _trace_of(arrays, name)) is None:
        return arrays[name].reshape(-1)[start:stop]
    first, skipped = divmod(start, len(trace_of))
    rows = arrays[name][first : -(-stop // len(trace_of))].take(trace_of.astype(np.int64), axis=1)
    return rows.reshape(-1)[skipped : skipped + stop - start]


def apply_own(state: State, entry: Entry) -> None:
    """An entry about one GVF is only for the state that has it."""
    if "gvf" not in entry or entry["gvf"] in state.compiled.column_of:
        state.apply(entry)


def learners_of(compiled: CompiledSpec) -> tuple[list[str], str | None]:
    """What `Shard.prepare` takes."""
    kinds = [kind for kind, one in compiled.blueprints.items() if kind in LEARNERS or one.learner is OwnLearner]
    return kinds, compiled.spec.precision


def bank_of(name: ArrayName) -> str | None:
    return name[1] if name[0] in BANK_GROUPS else None
