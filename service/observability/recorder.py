"""The recent steps of the few GVFs that someone is looking at. Nothing is recorded for a horde that nobody watches."""

import math
import time
import uuid
import weakref
from collections import deque
from collections.abc import Iterable

from gvf.engine.observations import Observation
from gvf.engine.questions import Questions
from gvf.engine.state import State
from gvf.learners import statistics

STEPS_KEPT = 5000
MOST_RECORDINGS = 8
LINGER_SECONDS = 30.0
FIELDS = ("number", "joined", "cumulant", "gamma", "rho", "prediction", "trace_square", "progress")
"""`joined` says that the step began where the one before ended, and was not skipped. `prediction` is for its end.
`progress` is the share of a `value` or `chance` question's horizon that the step took."""

Row = tuple[int, bool, float, float, float, float, float, float]


class Recording:
    """One GVF on one stream. The horde's writer adds to it, and any thread may read it."""

    def __init__(self, gvf: str, stream: str) -> None:
        self.gvf, self.stream, self.id = gvf, stream, uuid.uuid4().hex
        self.read_at = time.monotonic()
        self._rows: deque[Row] = deque(maxlen=STEPS_KEPT)
        self.count = 0
        self._reached: Observation | None = None

    def rows_after(self, number: int) -> list[Row]:
        rows = list(self._rows)
        return rows[max(number - rows[0][0] + 1, 0) :] if rows else []

    def extend(self, rows: Iterable[Row]) -> None:
        """Take the rows of a recording that a shard makes."""
        for row in rows:
            self.count += 1
            self._rows.append((self.count, *row[1:]))

    def add(self, state: State, before: Observation, after: Observation) -> None:
        learning = state.learning
        if (column := learning.plan.column_of.get(self.gvf)) is None:
            return
        given, table = learning.plan.questions.table.item, learning.table.item
        is_live = given(statistics.LIVE, column) != 0
        prediction = learning.streams[self.stream].item(statistics.GIVEN, column)
        self.count += 1
        self._rows.append(
            (
                self.count,
                is_live and before is self._reached,
                given(statistics.CUMULANT, column) if is_live else math.nan,
                given(statistics.GAMMA_NEXT, column) if is_live else math.nan,
                given(statistics.RHO, column),
                math.nan if table(statistics.DIVERGED, column) else prediction,
                table(statistics.TRACE_SQUARE, column),
                _progress(learning.plan.questions, column),
            )
        )
        self._reached = after


def _progress(questions: Questions, column: int) -> float:
    rows, given = questions.rows, questions.table.item
    horizon = given(rows.index("horizon"), column) if "horizon" in rows else 0.0
    return given(rows.index("duration"), column) / horizon if horizon else 0.0


class _Recorder:
    """A state's `on_step`. It takes itself off once nobody reads its recordings."""

    def __init__(self, state: State, recordings: list[Recording]) -> None:
        self._state = weakref.ref(state)  # A cycle would keep a deleted horde's weights in memory.
        self.recordings = recordings

    def __call__(self, stream: str, before: Observation, after: Observation) -> None:
        if (state := self._state()) is None:
            return
        since = time.monotonic() - LINGER_SECONDS
        for recording in self.recordings:
            if recording.read_at < since:
                self.recordings = [kept for kept in self.recordings if kept.read_at >= since]
            elif recording.stream == stream:
                recording.add(state, before, after)
        if not self.recordings:
            state.on_step = None


def recordings_of(state: State, stream: str) -> dict[str, Recording]:
    """Those that are still being read, by GVF."""
    return {recording.gvf: recording for recording in _current(state) if recording.stream == stream}


def record(state: State, gvf: str, stream: str) -> Recording:
    """Begin a recording, or keep one going. Past the limit, the one read longest ago ends.

    There is no lock for the writer to wait on. A recording lost to a race is begun again by the next call.
    """
    current = _current(state)
    for recording in current:
        if (recording.gvf, recording.stream) == (gvf, stream):
            recording.read_at = time.monotonic()
            return recording
    recording = Recording(gvf, stream)
    state.on_step = _Recorder(state, [recording, *current[: MOST_RECORDINGS - 1]])
    return recording


def _current(state: State) -> list[Recording]:
    """The one read last comes first."""
    recorder = state.on_step
    recordings: list[Recording] = recorder.recordings if isinstance(recorder, _Recorder) else []
    since = time.monotonic() - LINGER_SECONDS
    return sorted((kept for kept in recordings if kept.read_at >= since), key=lambda kept: -kept.read_at)
