"""The bank of learners with accumulating traces. It shares traces among GVFs, and picks the lazy or dense kernel."""

from collections.abc import Hashable, Iterable, Mapping
from typing import ClassVar, NamedTuple, Self

import numpy as np

from gvf.learners.chunk import Chunk
from gvf.learners.kernel import Features, Floats, Indices, changes
from gvf.learners.learner import Setup
from gvf.learners.linear.kernels import accumulating, accumulating_lazy, shared_traces, threads
from gvf.learners.linear.kernels.accumulating import DECAY, GAIN, OTHERS, Fields, Matrices, States, new_workspace
from gvf.learners.linear.kernels.accumulating_lazy import E_FEATURE, DeferredUpdates, deferred_bytes, nothing_deferred
from gvf.learners.linear.kernels.choice import MOST_PENDING_STREAMS, REVIEW_STEPS, KernelChoice
from gvf.learners.linear.kernels.rules import td_rule
from gvf.learners.linear.learner import LinearLearner
from gvf.learners.state import FEATURES, GVFS, Arrays, Scope, Sizes

_MERGE_STEPS = 1024
# From this many weights on, a step's last part is left to `catch_up`, so that its answers go out sooner.
_LARGE = 2**20
_NO_ROWS, _FIRST = np.empty(0, np.int64), np.zeros(1, np.int64)


class _Sharing(NamedTuple):
    """How a stream's traces are shared, as the kernels take it."""

    owner_of: Indices
    """For each GVF, the first with the same trace."""
    matrices: list[Fields]
    """For each thread."""


class AccumulatingBank(LinearLearner):
    """Off-policy TD(λ), unless a subclass changes the `rule`. One that declares `h` corrects the gradient."""

    has_float32_form = True
    stream_axes: ClassVar[Mapping[str, str]] = {"trace_of": "g", "e": "nk"}

    def prepare(self) -> None:
        self.spans = self.thread_spans()
        self.extra_traces = 0
        """How many traces there are beyond each stream's first."""
        self._has_h = "h" in self.shared
        own = self.declare(self.setup).items()
        vectors = [name for name, one in own if one.scope is Scope.TRACE and one.axes == (GVFS,)]
        self._carried = [name for name in vectors if name != "trace_of"]
        """What a stream carries from one step to the next. A learner that holds this one may keep more beside it."""
        self._workspaces: list[Fields] = [tuple(new_workspace(self.features, len(span))) for span in self.spans]
        self._sharings: dict[str, _Sharing] = {}
        self._unmerged_steps: dict[str, int] = {}
        self._deferred: dict[str, list[Fields]] = {}
        """For each stream with pending updates, the one that learned last at the end: each thread's share."""
        self._choice = KernelChoice(self.features, self._has_h)
        self._stream: str | None = None
        """The one that the workspaces last served."""
        self._has_sums = self._is_unfinished = False

    @classmethod
    def working_bytes(cls, sizes: Sizes, setup: Setup, streams: int) -> int:
        features, gvfs, has_h = sizes.features, sizes.gvfs, "h" in cls.shared_axes
        pending = 1 if has_h else min(streams, MOST_PENDING_STREAMS)
        return pending * deferred_bytes(features, gvfs, has_h) + 8 * (4 * features + (15 + 3 * streams) * gvfs)

    def thread_spans(self) -> list[range]:
        return threads.spans(self.features, self.gvfs)

    def rule(self, chunk: Chunk, traces: Arrays) -> Floats:
        """The chunk's rule, as `kernels.accumulating` describes it. Also moves the stream's vectors past the chunk."""
        rows, before = chunk.rows, (traces["gamma"], traces["rho"])
        beta = rows["beta"] if self._has_h else -1
        regularizer = rows["regularizer"] if "regularizer" in self.parameters else -1
        return td_rule(chunk.inputs, self.columns.start, rows["alpha"], beta, regularizer, *before)

    def learn(self, chunk: Chunk, answers: Floats) -> None:
        self.follow_rule(chunk, self.rule(chunk, self.state.traces(chunk.stream)), answers)

    def follow_rule(self, chunk: Chunk, rule: Floats, answers: Floats) -> None:
        stream, states, choice = chunk.stream, (*chunk.features, chunk.before, chunk.after), self._choice
        matrices = self.matrices_for(stream, rule)
        if stream != self._stream:
            self._turn_to(stream, matrices)
        start, steps = 0, len(rule)
        while start < steps:
            if not choice.steps % REVIEW_STEPS:
                self._review(chunk, start)
            stop = min(start + REVIEW_STEPS - choice.steps % REVIEW_STEPS, steps)
            take = self._take_lazily if choice.is_lazy else self._take_densely
            choice.changed += take(stream, matrices, (states, start, stop, rule, answers, self.columns.start))
            choice.steps += stop - start
            choice.streams.add(stream)
            start = stop

    def matrices_for(self, stream: str, rule: Floats) -> list[Fields]:
        """The stream's `Matrices` for each thread, in which no two GVFs share a trace that these steps would part."""
        unmerged = self._unmerged_steps[stream] = self._unmerged_steps.get(stream, 0) + len(rule)
        if unmerged > _MERGE_STEPS:
            self._merge_if_likely(stream)
        sharing = self._sharings.get(stream)
        if sharing is None or not accumulating.traces_agree(rule, sharing.owner_of):
            paths = map(bytes, rule[:, DECAY : GAIN + 1].transpose(2, 0, 1).copy())
            sharing = self._share(stream, zip(self.streams[stream]["trace_of"].tolist(), paths, strict=True))
        return sharing.matrices

    def values(self, phi: Features) -> Floats:
        self.catch_up()
        values = super().values(phi)
        if self._deferred:
            pending, states = np.zeros((1, 2, self.gvfs)), (np.array([0, len(phi.indices)]), *phi, _FIRST, _FIRST)
            self._add_pending(self._deferred, states, 0, 1, pending)
            with np.errstate(all="ignore"):
                values += pending[0, OTHERS]
        return values

    def weights_in_use(self, columns: Indices) -> Floats:
        self.catch_up()
        weights = super().weights_in_use(columns)
        for stream, deferred in self._deferred.items():
            for shares in zip(self._sharings[stream].matrices, deferred, strict=True):
                accumulating_lazy.add_pending_weights(*shares, weights, columns)
        return weights

    def catch_up(self) -> None:
        if self._is_unfinished and self._stream is not None:
            self._is_unfinished = False
            self._flush_rows(self._stream, _NO_ROWS)

    def settle(self) -> None:
        self._flush_streams(list(self._deferred))
        for stream in self._unmerged_steps:
            traces = self.streams[stream]
            self._regroup(traces, shared_traces.first_equals(traces["e"])[_trace_of(traces)].tolist())
        self._sharings, self._unmerged_steps = {}, {}
        for workspace in self._workspaces:  # Even with no h, eᵀh is NaN once θ has been, and would undo a reset.
            accumulating.Workspace(*workspace).trace_h.fill(0.0)
        self._stream, self._choice = None, KernelChoice(self.features, self._has_h)

    def settled_weights(self) -> Floats:
        self._flush_streams(list(self._deferred))
        self._choice.flushes += 1
        return self.shared["weights"][None]

    def clear(self, stream: str) -> None:
        if traces := self.streams.get(stream):
            for name in self._carried:
                traces[name][:] = 0.0

    def drop(self, stream: str) -> None:
        self.settle()
        if traces := self.streams.get(stream):
            self.extra_traces -= traces["e"].shape[1] - 1
        self.state.discard(Scope.TRACE, stream)

    def begin_loading(self, stream: str, count: int) -> None:
        """Makes room for this many stored traces."""
        self._replace(
            self.streams[stream], np.zeros((self.features, min(max(count, 1), self.gvfs)), self.setup.matrix_type)
        )

    def finish_loading(self) -> None:
        """Merges equal traces. Raises ValueError if a GVF is given one that is not there."""
        for stream, traces in self.streams.items():
            if traces["e"].shape[1] == self.gvfs:
                traces["trace_of"][:] = np.arange(self.gvfs)
            elif not np.isin(traces["trace_of"], np.arange(traces["e"].shape[1])).all():
                raise ValueError("a GVF's trace is missing")
            self._unmerged_steps[stream] = 0
        self.settle()

    def reset(self, column: int) -> None:
        self.settle()
        kept = {stream: _trace_of(traces) for stream, traces in self.streams.items()}
        super().reset(column)
        for stream, trace_of in kept.items():
            trace_of[column] = -1
            self._adopt(stream, self.streams[stream]["e"], trace_of)

    def recover(self, columns: Indices) -> None:
        """Discards all that these GVFs' updates have left, after θ has diverged. A holder's own arrays are kept."""
        self.settle()
        for name in self.shared_axes:
            self.shared[name][..., columns] = self.state.declared[name].blank()
        for traces in self.streams.values():
            for name in self._carried:  # With γ at 0, the next step forgets e.
                traces[name][columns] = 0.0

    def take_over(self, old: Self, sources: Indices) -> None:
        super().take_over(old, sources)
        for stream, traces in old.streams.items():
            self._adopt(stream, traces["e"], np.where(sources < 0, -1, _trace_of(traces)[sources]))

    def forget_features(self, rows: Indices) -> None:
        self.settled_weights()
        for traces in self.streams.values():
            lost = np.square(traces["e"][rows], dtype=np.float64).sum(axis=0)[_trace_of(traces)]
            np.fmax(traces["trace_square"] - lost, 0.0, out=traces["trace_square"])
        self.state.reset(FEATURES, rows)
        self._stream = None

    def _take_densely(self, stream: str, matrices: list[Fields], steps: Fields) -> int:
        return threads.each(accumulating.learn_dense, (matrices, self._workspaces), steps)

    def _take_lazily(self, stream: str, matrices: list[Fields], steps: Fields) -> int:
        if stream not in self._deferred:
            self._flush_streams(list(self._deferred)[: 1 - MOST_PENDING_STREAMS])
            self._deferred[stream] = [tuple(nothing_deferred(self.features, len(s), self._has_h)) for s in self.spans]
            self._has_sums = False
        if len(self._deferred) > 1:
            self._add_pending([other for other in self._deferred if other != stream], *steps[:4])
        self._is_unfinished = self.features * self.gvfs >= _LARGE
        flags, self._has_sums = (self._has_sums, not self._is_unfinished), True
        shares = matrices, self._workspaces, self._deferred[stream]
        return threads.each(accumulating_lazy.learn_lazily, shares, steps + flags)

    def _turn_to(self, stream: str, matrices: list[Fields]) -> None:
        self.catch_up()
        if self._has_h:
            # eᵀh spans every row, so it is summed afresh, with nothing pending.
            self._flush_streams(list(self._deferred))
            threads.each(accumulating.find_trace_h, (matrices, self._workspaces), ())
        elif stream in self._deferred:
            self._deferred[stream] = self._deferred.pop(stream)
        self._choice.switches += self._stream is not None
        self._stream, self._has_sums = stream, False

    def _review(self, chunk: Chunk, t: int) -> None:
        choice, before, after = self._choice, chunk.before[t], chunk.after[t]
        if not choice.steps:  # With no past to go by, take this step as typical.
            changed = len(changes(chunk.features.row(before), chunk.features.row(after))[0])
            choice.changed = REVIEW_STEPS * (self.features if before == after else changed)
        recent = choice.streams
        choice.review(int(chunk.features.starts[before + 1] - chunk.features.starts[before]))
        self._flush_streams([stream for stream in self._deferred if not (choice.is_lazy and stream in recent)])

    def _add_pending(self, streams: Iterable[str], states: States, start: int, stop: int, rule: Floats) -> None:
        for stream in streams:
            shares = self._sharings[stream].matrices, self._deferred[stream]
            threads.each(accumulating_lazy.add_pending_values, shares, (states, start, stop, rule))

    def _flush_streams(self, streams: list[str]) -> None:
        for stream in streams:
            self.catch_up()
            self._flush_rows(stream, np.arange(self.features))
            del self._deferred[stream]
            self._has_sums = False

    def _flush_rows(self, stream: str, rows: Indices) -> None:
        shares = self._sharings[stream].matrices, self._workspaces, self._deferred[stream]
        threads.each(accumulating_lazy.catch_up, shares, (rows,))

    def _merge_if_likely(self, stream: str) -> None:
        """Equal traces have nearly equal norms, so most streams need no look at the traces themselves."""
        self._unmerged_steps[stream], traces = 0, self.streams[stream]
        squares = np.sort(traces["trace_square"][shared_traces.owners(_trace_of(traces))])
        if not (squares[:-1] >= (1 - 1e-9) * squares[1:]).any():
            return
        self.catch_up()
        keys: list[Hashable] = shared_traces.first_equals(traces["e"])[_trace_of(traces)].tolist()
        if stream in self._deferred:  # What is pending for the traces must be equal too.
            maps = np.concatenate([DeferredUpdates(*d).maps[:, : E_FEATURE + 1] for d in self._deferred[stream]], 2)
            keys = list(zip(keys, map(bytes, maps.transpose(2, 0, 1).copy()), strict=True))
        self._share(stream, keys)

    def _share(self, stream: str, keys: Iterable[Hashable]) -> _Sharing:
        """GVFs with one key share a trace, unless they are on different threads."""
        self.catch_up()
        traces, w = self.streams[stream], self.shared["weights"]
        thread_of = (k for k, span in enumerate(self.spans) for _ in span)
        trace_of = self._regroup(traces, zip(keys, thread_of, strict=True))
        matrices: list[Fields] = []
        for span in self.spans:
            own, squares = trace_of[span.start : span.stop], traces["trace_square"][span.start : span.stop]
            owners = own.astype(np.uint64), shared_traces.owners(own).astype(np.uint64)
            matrices.append(tuple(Matrices(w, self.shared.get("h", w[:0]), traces["e"], span.start, *owners, squares)))
        self._sharings[stream] = _Sharing(shared_traces.owners(trace_of)[trace_of], matrices)
        return self._sharings[stream]

    def _adopt(self, stream: str, e: Floats, trace_of: Indices) -> None:
        """Gives each GVF that column of `e`, or a trace of zeros for -1."""
        traces = self.streams[stream]
        e, traces["trace_of"][:] = shared_traces.regrouped(e, trace_of, trace_of.tolist())
        self._replace(traces, e.astype(self.setup.matrix_type, copy=False))
        traces["e"][:, _trace_of(traces)[trace_of < 0][:1]] = 0.0
        self._unmerged_steps[stream] = 0

    def _regroup(self, traces: Arrays, keys: Iterable[Hashable]) -> Indices:
        e, trace_of = shared_traces.regrouped(traces["e"], _trace_of(traces), keys)
        self._replace(traces, e)
        traces["trace_of"][:] = trace_of
        return trace_of

    def _replace(self, traces: Arrays, e: Floats) -> None:
        self.extra_traces += e.shape[1] - traces["e"].shape[1]
        traces["e"] = e


def _trace_of(traces: Arrays) -> Indices:
    """All stored arrays hold floats."""
    return traces["trace_of"].astype(np.int64)
