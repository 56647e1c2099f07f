"""The bank of learners with accumulating traces. It shares traces among GVFs, and picks the lazy or dense kernel."""

from collections.abc import Hashable, Iterable, Mapping
from typing import ClassVar, Self

import numpy as np

from gvf.learners.chunk import Chunk
from gvf.learners.compiling.binding import Stage, bind
from gvf.learners.kernel import Features, Floats, Indices
from gvf.learners.learner import Setup
from gvf.learners.linear.kernel_call import KernelCall
from gvf.learners.linear.kernels import accumulating, accumulating_lazy, shared_traces, threads
from gvf.learners.linear.kernels.accumulating import DECAY, GAIN, RULE_ROWS, Fields, Matrices, new_workspace
from gvf.learners.linear.kernels.accumulating_lazy import FLUSH_DUE, NOTHING
from gvf.learners.linear.kernels.choice import REVIEW_STEPS, KernelChoice, log_size, most_pending_streams
from gvf.learners.linear.kernels.rules import td_rule
from gvf.learners.linear.learner import LinearLearner
from gvf.learners.linear.pending import Pending, pending_bytes
from gvf.learners.state import FEATURES, GVFS, Arrays, Scope, Sizes

_MERGE_STEPS = 1024
# From this many weights on, a step's last part is left to `catch_up`, so that its answers go out sooner.
_LARGE = 2**20


class AccumulatingBank(LinearLearner):
    """Off-policy TD(λ), unless a subclass changes the rule. One that declares `h` corrects the gradient."""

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
        self._one_rule = np.zeros((1, RULE_ROWS, self.gvfs))
        self._owners: dict[str, Indices] = {}
        """For each stream and GVF, the first GVF with the same trace."""
        self._dense_arguments: dict[str, list[Fields]] = {}
        self._calls: dict[str, KernelCall] = {}
        self._unmerged_steps: dict[str, int] = {}
        self._pending: Pending | None = None
        self._choice = KernelChoice(self.features, self._has_h)
        self._stream: str | None = None
        """The one that the workspaces last served."""
        self._is_large, self._is_unfinished = self.features * self.gvfs >= _LARGE, False

    @classmethod
    def working_bytes(cls, sizes: Sizes, setup: Setup, streams: int) -> int:
        has_h = "h" in cls.shared_axes
        logged = min(streams, most_pending_streams(sizes.features, has_h))
        pending = pending_bytes(sizes, log_size(sizes.features, logged), logged, has_h, setup.matrix_type)
        return pending + 8 * (4 * sizes.features + (15 + RULE_ROWS + 3 * streams) * sizes.gvfs)

    def thread_spans(self) -> list[range]:
        return threads.spans(self.features, self.gvfs)

    def bind_rule(self, chunk: Chunk) -> tuple[Floats, Stage]:
        """An array, and the call that fills it with the chunk's rule, as `kernels.accumulating` describes that.

        The call also moves the stream's vectors past the chunk. All single steps share the array.
        """
        rows, inputs, traces = chunk.rows, chunk.inputs, self.state.traces(chunk.stream)
        rule = self._one_rule if len(inputs) == 1 else np.zeros((len(inputs), RULE_ROWS, self.gvfs))
        beta = rows["beta"] if self._has_h else -1
        regularizer = rows["regularizer"] if "regularizer" in self.parameters else -1
        parameters, before = (rows["alpha"], beta, regularizer), (traces["gamma"], traces["rho"])
        return rule, bind(td_rule, rule, inputs, self.columns.start, *parameters, *before)

    def learn(self, chunk: Chunk, answers: Floats) -> None:
        self.bind(chunk, answers)()

    def bind(self, chunk: Chunk, answers: Floats) -> Stage:
        rule, fill_rule = self.bind_rule(chunk)

        def learn() -> None:
            fill_rule()
            self.follow_rule(chunk, rule, answers)

        return learn

    def follow_rule(self, chunk: Chunk, rule: Floats, answers: Floats) -> None:
        stream, choice = chunk.stream, self._choice
        self.part_traces(stream, rule)
        if stream != self._stream:
            self._turn_to(stream)
        start, steps = 0, len(rule)
        while start < steps:
            choice.recent[stream], since = divmod(choice.steps, REVIEW_STEPS)
            if not since:
                self._review(chunk, start)
            stop = min(start + REVIEW_STEPS - since, steps)
            call = self._calls.get(stream) or self._new_call(stream)
            choice.changed += call.take(chunk, start, stop, rule, answers, self.columns.start)
            choice.steps += stop - start
            start, self._is_unfinished = stop, self._is_large

    def part_traces(self, stream: str, rule: Floats) -> None:
        """Sees that no two of the stream's GVFs share a trace that these steps would part."""
        unmerged = self._unmerged_steps[stream] = self._unmerged_steps.get(stream, 0) + len(rule)
        if unmerged > _MERGE_STEPS:
            self._merge_if_likely(stream)
        owner_of = self._owners.get(stream)
        if owner_of is None or not accumulating.traces_agree(rule, owner_of):
            paths = map(bytes, rule[:, DECAY : GAIN + 1].transpose(2, 0, 1).copy())
            self._share(stream, zip(self.streams[stream]["trace_of"].tolist(), paths, strict=True))

    def dense_arguments(self, stream: str) -> list[Fields]:
        """Each thread's `Matrices` and `Workspace`. No update may be pending."""
        if stream not in self._dense_arguments:
            traces, w, shares = self.streams[stream], self.shared["weights"], []
            for span, workspace in zip(self.spans, self._workspaces, strict=True):
                own, squares = _trace_of(traces)[span.start : span.stop], traces["trace_square"][span.start : span.stop]
                owners = own.astype(np.uint64), shared_traces.owners(own).astype(np.uint64)
                matrices = Matrices(w, self.shared.get("h", w[:0]), traces["e"], span.start, *owners, squares)
                shares.append((tuple(matrices), workspace))
            self._dense_arguments[stream] = shares
        return self._dense_arguments[stream]

    def values(self, phi: Features) -> Floats:
        self.catch_up()
        return self._pending.values(phi) if self._pending else super().values(phi)

    def weights_in_use(self, columns: Indices) -> Floats:
        self.catch_up()
        return self._pending.weights(columns) if self._pending else super().weights_in_use(columns)

    def catch_up(self) -> None:
        if self._is_unfinished and self._pending:
            self._is_unfinished = False
            self._pending.flush(FLUSH_DUE)

    def settle(self) -> None:
        self._write_out()
        for stream in self._unmerged_steps:
            traces = self.streams[stream]
            self._regroup(traces, shared_traces.first_equals(traces["e"])[_trace_of(traces)].tolist())
        self._owners, self._dense_arguments, self._calls, self._unmerged_steps = {}, {}, {}, {}
        for workspace in self._workspaces:  # Even with no h, eᵀh is NaN once θ has been, and would undo a reset.
            accumulating.Workspace(*workspace).trace_h.fill(0.0)
        self._stream, self._choice = None, KernelChoice(self.features, self._has_h)

    def settled_weights(self) -> Floats:
        self._write_out()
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

    def _new_call(self, stream: str) -> KernelCall:
        if self._choice.is_lazy:
            pending = self._pending if self._pending and stream in self._pending.streams else self._admit(stream)
            ending = NOTHING if self._is_large else FLUSH_DUE
            call = KernelCall(accumulating_lazy.learn_lazily, [(*own, ending) for own in pending.arguments[stream]])
        else:
            call = KernelCall(accumulating.learn_dense, self.dense_arguments(stream))
        self._calls[stream] = call
        return call

    def _admit(self, stream: str) -> Pending:
        recent, most = self._choice.recent, self._choice.most_streams
        is_alone = len(recent) > most
        if self._pending and not is_alone and len(self._pending.streams) < most:
            self._pending.add(stream, self.streams[stream])
        else:
            self._write_out()
            streams = {name: self.streams[name] for name in ([stream] if is_alone else recent)}
            self._pending = Pending(self.shared, self.spans, self._workspaces, self._choice.size, streams)
        self._dense_arguments, self._calls = {}, {}  # The traces have moved.
        return self._pending

    def _write_out(self) -> None:
        if self._pending:
            self.catch_up()
            self._pending.write_out()
            self._pending, self._calls = None, {}

    def _turn_to(self, stream: str) -> None:
        if self._has_h:
            # eᵀh spans every row, so it is summed afresh, with nothing pending.
            self._write_out()
            threads.each(accumulating.find_trace_h, self.dense_arguments(stream), ())
        self._choice.switches += self._stream is not None
        self._stream = stream

    def _review(self, chunk: Chunk, t: int) -> None:
        choice, before, after = self._choice, chunk.before[t], chunk.after[t]
        if not choice.steps:  # With no past to go by, take this step as typical.
            phi, phi_next, difference = chunk.features.row(before), chunk.features.row(after), np.zeros(self.features)
            difference[phi_next.indices] = phi_next.values
            difference[phi.indices] -= phi.values
            changed = int(np.count_nonzero(difference))
            choice.changed = REVIEW_STEPS * (self.features if before == after else changed)
        choice.review(int(chunk.features.starts[before + 1] - chunk.features.starts[before]))
        if pending := self._pending:
            is_crowded = len(pending.streams) >= 2 * len(choice.recent)  # Each step pays for the idle ones too.
            if is_crowded or not choice.is_lazy or choice.size != pending.size:
                self._write_out()
        elif choice.is_lazy:
            self._calls = {}

    def _merge_if_likely(self, stream: str) -> None:
        """Equal traces have nearly equal norms, so most streams need no look at the traces themselves."""
        self._unmerged_steps[stream], traces = 0, self.streams[stream]
        squares = np.sort(traces["trace_square"][shared_traces.owners(_trace_of(traces))])
        if not (squares[:-1] >= (1 - 1e-9) * squares[1:]).any():
            return
        keys: list[Hashable] = shared_traces.first_equals(traces["e"])[_trace_of(traces)].tolist()
        if self._pending and stream in self._pending.streams:  # What is pending for the traces must be equal too.
            keys = list(zip(keys, self._pending.of_traces(stream), strict=True))
        self._share(stream, keys)

    def _share(self, stream: str, keys: Iterable[Hashable]) -> None:
        """GVFs with one key share a trace, unless they are on different threads."""
        thread_of = (k for k, span in enumerate(self.spans) for _ in span)
        trace_of = self._regroup(self.streams[stream], zip(keys, thread_of, strict=True))
        owner_of = shared_traces.owners(trace_of)[trace_of]
        if self._pending and stream in self._pending.streams and not np.array_equal(owner_of, self._owners[stream]):
            self._pending.arrange()
        self._owners[stream] = owner_of
        self._dense_arguments.pop(stream, None)
        self._calls = {}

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
