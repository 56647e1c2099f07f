"""The recent steps of the few GVFs that someone is looking at. Nothing is recorded for a horde that nobody watches."""

import math
import time
import uuid
from collections import deque
from collections.abc import Container, Hashable, Sequence

import numpy as np

from gvf.engine.intake.batch import WATCHED, StepResult, TransitionBatch
from gvf.learners.kernel import Floats

STEPS_KEPT = 5000
MOST_RECORDINGS = 8
# A recording ends once it has gone unread for both of these, so a slow stream's chart outlasts a closed tab.
LINGER_SECONDS, LINGER_STEPS = 30.0, 1000
FIELDS = (
    *("number", "joined", "cumulant", "gamma", "fits", "value", "low", "high", "doubt", "trace_square"),
    *("progress", "grace", "level"),
)
"""`joined` says that the step began where the one before ended, and was learned from. The answer is for its end.
`fits` says that the GVF's policy might have taken the step's action.
`progress` is the share of a `value` or `chance` question's horizon that the step took. If it ends more than
`grace` after a horizon, that horizon's outcome is `level`, the signal before the step."""

Row = tuple[float, ...]


class Recording:
    """One GVF on one stream. The horde's writer only keeps its arrays, and a reader's thread makes rows of them."""

    def __init__(self, gvf: str, stream: str, question: Hashable) -> None:
        self.gvf, self.stream, self.question, self.id = gvf, stream, question, uuid.uuid4().hex
        self.read_at, self.unread = time.monotonic(), 0
        self._blocks: deque[tuple[int, Floats]] = deque()
        """The count of transitions before each, and their `WATCHED` rows."""
        self._count = 0

    def add(self, watched: Floats) -> None:
        self._blocks.append((self._count, watched))
        self._count += len(watched)
        self.unread += len(watched)
        while len(self._blocks) > 1 and self._blocks[1][0] <= self._count - STEPS_KEPT:
            self._blocks.popleft()

    def rows_after(self, number: int) -> list[Row]:
        """Transitions are numbered from 1."""
        blocks = [(first, block) for first, block in list(self._blocks) if first + len(block) > number]
        if not blocks:
            return []
        table = np.concatenate([block for _, block in blocks])
        column = {name: table[:, row] for name, row in WATCHED.items()}
        numbers, is_live = blocks[0][0] + 1 + np.arange(len(table)), column["live"] != 0
        fields = [
            numbers,
            is_live & (column["begins"] == 0) & (numbers > 1),
            np.where(is_live, column["cumulant"], math.nan),
            np.where(is_live, column["gamma_next"], math.nan),
            (column["rho"] > 0) | (column["fits"] > 0),
            *(column[name] for name in ("value", "low", "high", "doubt")),
            np.where(is_live, column["trace_square"], math.nan),
            *(column[name] / np.where(column["horizon"] > 0, column["horizon"], 1.0) for name in ("duration", "grace")),
            column["level"],
        ]
        shown = numbers > max(number, numbers[-1] - STEPS_KEPT)
        return list(zip(*(field[shown].tolist() for field in fields), strict=True))


class Recorder:
    """A horde's recordings. There is no lock for its writer to wait on: one lost to a race is begun again."""

    def __init__(self) -> None:
        self.recordings: list[Recording] = []

    def record(self, gvf: str, stream: str, question: Hashable = None) -> Recording:
        """Begin a recording, or keep one going. Past the limit, the one read longest ago ends."""
        current = sorted(self._current(), key=lambda kept: -kept.read_at)
        for recording in current:
            if (recording.gvf, recording.stream, recording.question) == (gvf, stream, question):
                recording.read_at, recording.unread = time.monotonic(), 0
                return recording
        others = [kept for kept in current if (kept.gvf, kept.stream) != (gvf, stream)]
        self.recordings = [recording := Recording(gvf, stream, question), *others[: MOST_RECORDINGS - 1]]
        return recording

    def watched(self, batch: TransitionBatch, gvfs: Container[str]) -> list[str]:
        """Those of the horde's GVFs that are being recorded on one of the batch's streams."""
        streams, current = {segment.stream for segment in batch.segments}, self._current()
        if len(current) < len(self.recordings):
            self.recordings = current
        return list({kept.gvf: None for kept in current if kept.stream in streams and kept.gvf in gvfs})

    def take(self, batch: TransitionBatch, watched: Sequence[str], result: StepResult) -> None:
        recordings, start = [kept for kept in self.recordings if kept.gvf in watched], 0
        for segment in batch.segments:
            for recording in recordings:
                if recording.stream == segment.stream:
                    own = result.watched[start : start + segment.length, :, watched.index(recording.gvf)]
                    recording.add(own[-STEPS_KEPT - 1 :].copy())
            start += segment.length

    def _current(self) -> list[Recording]:
        since = time.monotonic() - LINGER_SECONDS
        return [kept for kept in self.recordings if kept.read_at >= since or kept.unread < LINGER_STEPS]
