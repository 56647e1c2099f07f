"""Holds the updates that the lazy kernel has put off, for the streams that have lately learned."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import DTypeLike

from gvf.learners.kernel import Features, Floats, Indices, aligned
from gvf.learners.linear.kernels import shared_traces, threads
from gvf.learners.linear.kernels.accumulating import COEFFICIENTS, CORRECTION, E_GAIN, Fields, Matrices
from gvf.learners.linear.kernels.accumulating_lazy import FLUSH_ALL, GOOD_FOR, READ, Running, learn_lazily
from gvf.learners.linear.kernels.choice import LogSize
from gvf.learners.linear.kernels.row_sums import runs_of
from gvf.learners.linear.kernels.step_log import CLOCK, END, OF_W, STAMPS, Log
from gvf.learners.state import Arrays, Sizes

_NO_INDICES = np.empty(0, np.int64)
_NO_FEATURES = Features(_NO_INDICES, np.empty(0))
_NO_STEPS = 0, 0, *np.empty((2, 0, 0, 0)), 0


def pending_bytes(sizes: Sizes, size: LogSize, streams: int, has_h: bool, matrix_type: DTypeLike) -> int:
    """The most that a `Pending` holds. For a moment it has a copy of its streams' traces."""
    rows = size.length * (COEFFICIENTS + 2 if has_h else CORRECTION + 1) + 5 * streams + 4
    by_trace = size.length + streams * (streams + 5)
    others = 2 * size.entries + streams**2
    copy = streams * sizes.traces * sizes.features * np.dtype(matrix_type).itemsize if streams > 1 else 0
    return copy + 8 * (rows * sizes.gvfs + (streams + 2) * sizes.features + by_trace * sizes.traces + others)


def _without_steps(shares: list[Fields], task: int, phi: Features = _NO_FEATURES) -> None:
    threads.each(learn_lazily, shares, (task, (_NO_INDICES, *phi, _NO_INDICES, _NO_INDICES), *_NO_STEPS))


class Pending:
    """A `Log` and its `Running` sums for each thread.

    A kernel takes the traces of all the streams as one matrix. Until `write_out`, each stream's `e` is a view of that.
    """

    def __init__(
        self, shared: Arrays, spans: list[range], workspaces: list[Fields], size: LogSize, streams: Mapping[str, Arrays]
    ) -> None:
        self.size, self.streams = size, dict(streams)
        self._w, self._h = shared["weights"], shared.get("h", shared["weights"][:0])
        self._spans, self._workspaces = spans, workspaces
        self._lasting = [self._new_log(len(span)) for span in spans]
        self._running = [self._new_running(0, len(span), 0) for span in spans]
        self._columns: Indices = np.zeros((0, self._w.shape[1]), np.int64)
        """[streams, GVFs]: the column of each trace in the one matrix."""
        self.arguments: dict[str, list[Fields]] = {}
        """For each stream and thread, the arguments to `learn_lazily` up to the stream's number."""
        self.arrange()

    def add(self, stream: str, traces: Arrays) -> None:
        self.streams[stream] = traces
        self.arrange()

    def arrange(self) -> None:
        """To be called when the streams have changed, or the sharing of their traces."""
        own = [traces["e"] for traces in self.streams.values()]
        e = np.ascontiguousarray(own[0]) if len(own) == 1 else np.concatenate(own, axis=1)
        firsts = np.cumsum([0, *(one.shape[1] for one in own)])
        columns = np.array([traces["trace_of"] for traces in self.streams.values()], np.int64) + firsts[:-1, None]
        self._logs: list[Log] = []
        for k, span in enumerate(self._spans):
            mine = slice(span.start, span.stop)
            self._logs.append(self._arranged(self._lasting[k], columns[:, mine], e.shape[1]))
            self._running[k] = self._moved(self._running[k], columns[:, mine], self._columns[:, mine], e.shape[1])
        self._columns = columns
        shares = list(zip(self._spans, self._workspaces, self._logs, self._running, strict=True))
        for number, (stream, traces) in enumerate(self.streams.items()):
            traces["e"], arguments = e[:, firsts[number] : firsts[number + 1]], []
            for span, workspace, log, running in shares:
                squares = traces["trace_square"][span.start : span.stop]
                matrices = Matrices(self._w, self._h, e, span.start, log.trace_of[number], log.owners, squares)
                arguments.append((tuple(matrices), workspace, tuple(log), tuple(running), number))
            self.arguments[stream] = arguments

    def flush(self, task: int) -> None:
        _without_steps(self._any_arguments(), task)

    def write_out(self) -> None:
        """Ends its use."""
        self.flush(FLUSH_ALL)
        for traces in self.streams.values():
            traces["e"] = np.ascontiguousarray(traces["e"])

    def values(self, phi: Features) -> Floats:
        _without_steps(self._any_arguments(), READ, phi)
        return np.concatenate([log.found[OF_W] for log in self._logs])

    def weights(self, columns: Indices) -> Floats:
        """Flushes a copy of all that concerns these GVFs, since a read must not change how later steps are rounded."""
        weights = np.empty((len(self._w), len(columns)))
        for span, log, (matrices, *own) in zip(self._spans, self._logs, self._any_arguments(), strict=True):
            places = np.flatnonzero((columns >= span.start) & (columns < span.stop))
            if not len(places):
                continue
            asked, m = columns[places], Matrices(*matrices)
            used, renumbered = np.unique(self._columns[:, asked], return_inverse=True)
            m = m._replace(w=m.w.take(asked, 1), h=m.h.take(asked, 1), e=m.e.take(used, 1), first=0)
            steps = log.steps.take(asked - span.start, 2)
            lasting = log.counters.copy(), steps, log.slots, log.heads.copy(), log.links, log.values
            copy = self._arranged(lasting, renumbered.reshape(-1, len(asked)), len(used))
            _without_steps([(tuple(m), own[0], tuple(copy), *own[2:])], FLUSH_ALL)
            weights[:, places] = m.w
        return weights

    def of_traces(self, stream: str) -> Iterable[bytes]:
        """For each GVF, all that is kept here about its trace."""
        number = list(self.streams).index(stream)
        for span, log, running in zip(self._spans, self._logs, self._running, strict=True):
            slots = np.flatnonzero(log.slots[0, : log.counters[CLOCK]] == number)
            sums = running.traces[:, self._columns[number, span.start : span.stop]]
            yield from map(bytes, np.concatenate([*log.steps[: E_GAIN + 1, slots], sums]).T.copy())

    def _any_arguments(self) -> list[Fields]:
        return next(iter(self.arguments.values()))

    def _new_log(self, gvfs: int) -> Fields:
        """The first fields, which outlast an arrangement."""
        length, slices, entries = self.size
        steps = aligned(COEFFICIENTS if len(self._h) else CORRECTION, length, gvfs)
        lists = np.full(len(self._w), END, np.int32), np.empty((entries, 2), np.int32), np.empty(entries)
        return np.zeros(STAMPS + slices, np.int64), steps, np.zeros((2, length), np.int64), *lists

    def _arranged(self, lasting: Fields, columns: Indices, width: int) -> Log:
        (streams, gvfs), (length, slices, _) = columns.shape, self.size
        bounds = np.stack([columns.min(axis=1), columns.max(axis=1) + 1], axis=1).astype(np.uint64)
        spans = bounds if len(self._spans) > 1 else np.array([[0, width]], np.uint64)
        trace_of, owners = columns.astype(np.uint64) - bounds[:, :1], np.zeros(width, np.uint64)
        owners[np.unique(columns)] = shared_traces.owners(columns.ravel()) % gvfs
        scratch = (
            aligned(2, gvfs),
            np.zeros((3, width)),
            aligned(2 if len(self._h) else 1, length + streams + 2, gvfs),
            np.empty(length * (int(trace_of.max()) + 1)),
            np.empty((5, 2 * length + streams + slices), np.int64),
            np.empty(2 * length + streams),
            np.empty((len(self._w), 2), np.int32),
        )
        return Log._make((*lasting, bounds, spans, trace_of, owners, runs_of(trace_of), *scratch))

    def _new_running(self, streams: int, gvfs: int, width: int) -> Running:
        shapes = (len(self._w), streams), (streams, 3), (streams, 2, gvfs), (streams, width), (streams + 1, streams)
        return Running(*map(np.zeros, shapes))

    def _moved(self, old: Running, columns: Indices, old_columns: Indices, width: int) -> Running:
        if len(columns) == len(old_columns):
            traces, (places, owners) = np.zeros((len(columns), width)), np.unique(columns, return_index=True)
            traces[:, places] = old.traces[:, old_columns.ravel()[owners]]
            return old._replace(traces=traces)
        new, known = self._new_running(len(columns), columns.shape[1], width), len(old_columns)
        new.x[:, :known], new.counters[:known] = old.x, old.counters
        new.counters[:, GOOD_FOR] = 0  # No stream has sums with the new one's traces.
        return new
