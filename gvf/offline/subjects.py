"""What each GVF is about: the readings that its outcome is made of."""

import numpy as np

from gvf.expressions.syntax import elements_in, names_in
from gvf.questions import target_of
from gvf.readers.cells import Mask
from gvf.readers.transitions import Messages
from gvf.spec.models import GvfSpec, HordeSpec


class Subjects:
    def __init__(self, spec: HordeSpec) -> None:
        self._spec = spec
        self._columns: dict[str, range] = {}
        width = 0
        for name, signal in spec.signals.items():
            if not signal.indices:
                self._columns[name] = range(width, width := width + (signal.size or 1))
        sources = [sorted({k for part in _parts(gvf) for k in self._sources(part)}) for gvf in spec.gvfs]
        # A GVF that reads no signal gets a last column, which is never held.
        self._read = np.array([k for own in sources for k in own or [width]], np.int64)
        self._starts = np.cumsum([0, *(len(own) or 1 for own in sources)])[:-1]

    def are_held(self, messages: Messages) -> Mask:
        """[messages, GVFs]: where none of the readings that the GVF is about is new."""
        count = len(messages.position)
        held = np.hstack([*(messages.is_held[name] for name in self._columns), np.zeros((count, 1), bool)])
        if not held.any():
            return np.zeros((count, len(self._starts)), bool)
        return np.ascontiguousarray(np.logical_and.reduceat(held[:, self._read], self._starts, axis=1))

    def _sources(self, text: str) -> set[int]:
        """All the log's columns that an expression rests on, also by way of derived signals."""
        spec, found = self._spec, set()
        for name in {text} if text in spec.signals or text in spec.derived else names_in(text):
            if name in spec.derived:
                found |= self._sources(str(spec.derived[name].value))
            elif name in self._columns and name != spec.time:
                columns = self._columns[name]
                picked = elements_in(text, name) if len(columns) > 1 else None
                found |= {columns[k] for k in picked} if picked else set(columns)
        return found


def _parts(gvf: GvfSpec) -> list[str]:
    return [part for part in (target_of(gvf).subject, gvf.terminal) if isinstance(part, str)]
