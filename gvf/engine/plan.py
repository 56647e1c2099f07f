"""A complete spec, compiled. Building a plan is the last check of a spec, and allocates no weights."""

import itertools
from collections.abc import Iterable

import numpy as np

from gvf.actions import Actions
from gvf.engine.observations import Observer
from gvf.engine.questions import Questions
from gvf.errors import NotFound, unknown
from gvf.limits import check_name
from gvf.spec.defaults import learner_of
from gvf.spec.models import GvfSpec, HordeSpec
from learners import LEARNERS, monitor
from learners.kernel import Indices


class Plan:
    """GVFs have two orders: the spec's, which users see, and that of columns, in which a bank's are adjacent."""

    def __init__(self, spec: HordeSpec) -> None:
        self.spec = spec
        self.actions = Actions(spec.actions)
        self.observer = Observer(spec)
        self.by_column = sorted(spec.gvfs, key=_kind)
        self.questions = Questions(spec, self.by_column, self.observer, self.actions)
        self.names = tuple(gvf.name for gvf in spec.gvfs)
        self.column_of = {gvf.name: column for column, gvf in enumerate(self.by_column)}
        self.columns = np.array([self.column_of[name] for name in self.names], np.int64)
        self.banks: dict[str, slice] = {}
        start = 0
        for kind, members in itertools.groupby(self.by_column, _kind):
            self.banks[kind] = slice(start, start + len(list(members)))
            start = self.banks[kind].stop

    def column(self, name: str) -> int:
        if check_name("name", name) not in self.column_of:
            raise NotFound(unknown("GVF", name, self.names))
        return self.column_of[name]

    def columns_of(self, names: Iterable[str]) -> Indices:
        return np.array([self.column(name) for name in names], np.int64)

    def locate(self, name: str) -> tuple[str, int]:
        """A GVF's bank, and its column within that bank."""
        column = self.column(name)
        kind = _kind(self.by_column[column])
        return kind, column - self.banks[kind].start

    def bytes_needed(self, streams: int, with_traces: int) -> int:
        """Room for one stream is always counted: a horde is of no use without it."""
        features, streams, with_traces = self.observer.features.size, max(streams, 1), max(with_traces, 1)
        banks = sum(
            LEARNERS[kind].bytes_needed(features, at.stop - at.start, with_traces) for kind, at in self.banks.items()
        )
        tables = len(self.names) * (monitor.ROWS + streams * monitor.STREAM_ROWS)
        return banks + 8 * (tables + streams * self.observer.size)


def _kind(gvf: GvfSpec) -> str:
    return learner_of(gvf).kind
