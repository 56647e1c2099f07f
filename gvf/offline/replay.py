"""A horde that learns from a log, and is scored as it goes."""

from typing import Any, Literal

import numpy as np
import psutil

from gvf.engine.intake.batch import WATCHED, Wanted
from gvf.errors import TooLarge
from gvf.horde import Horde
from gvf.interface import BaseHorde
from gvf.learners.chunk import DETAIL_ROWS, DOUBT, HIGH, LOW, VALUE
from gvf.learners.kernel import Floats, Indices
from gvf.learners.scoring.doubts import READING_HELD, READING_REPLACED
from gvf.offline.alarms import LogAlarms
from gvf.offline.batches import batch_of, stream_names, with_futures, with_streams
from gvf.offline.futures import LogFutures
from gvf.offline.hindsight import Hindsight
from gvf.offline.horizons import HorizonScore
from gvf.offline.luck import Evidence
from gvf.offline.outcomes import PRESENT
from gvf.offline.recent import Recent
from gvf.offline.results import fault_notes, judged
from gvf.offline.scores import Scores
from gvf.offline.seasonal import seasonal_scores
from gvf.offline.steps import Steps
from gvf.offline.subjects import Subjects
from gvf.offline.timeline import Timeline, timeline_of
from gvf.questions import target_of
from gvf.readers.log import Log
from gvf.readers.transitions import Messages, Transitions
from gvf.spec.learners import has_hard_horizon
from gvf.spec.models import HordeSpec
from gvf.spec.plant_model import known_ahead
from gvf.spec.source import SpecSource
from gvf.spec.validation import validate_spec

_BATCH_VALUES = 50_000
_REQUEST_ROWS = 200
_INPUTS = ("cumulant", "gamma_next", "rho", "live", "level", "duration", "grace")


class Replay(Horde):
    def __init__(self, spec: SpecSource) -> None:
        super().__init__(spec)
        compiled = self._engine.state.compiled
        self.spec: HordeSpec = compiled.spec
        self.names = compiled.names
        self._check_memory(streams=1)
        self._subjects, self._periods = Subjects(self.spec), compiled.questions.scored["period"][compiled.columns]
        self._horizons: dict[int, HorizonScore] = {}

    def run(self, transitions: Transitions, keep: Literal["all", "scored", "none"] = "scored") -> dict[str, Any]:
        """Learns from the whole log, and returns the scores and alarms.

        `keep` says which answers `hindsight` must have. They take disk space, and some scores need them. With
        "none", there are no `plots` either.
        """
        log, streams, periods = transitions.log, self._stream_names(transitions.log), self._periods
        self._check_memory(len(streams))
        scores, rows_left = Scores(periods, log.rows, len(streams)), _rows_left(log)
        timeline = None if keep == "none" else timeline_of(log, self.spec)
        first_kept = 1 if keep == "all" or timeline else scores.first_row if keep == "scored" else log.rows
        self.hindsight = hindsight = Hindsight(log, self.spec, periods, first_kept)
        self.recent, self._futures = Recent(log, len(self.names)), LogFutures(transitions, self.spec)
        raised = self._engine.state.alarms
        self.log_alarms = LogAlarms(transitions, streams, raised) if raised else None
        is_regular, scored = log.is_regular(), range(scores.first_row, log.rows + 1)
        plotted = 0 if keep == "none" else len(self.recent.positions)
        for k, gvf in enumerate(self.spec.gvfs):
            if has_hard_horizon(gvf) and gvf.policy is None:
                self._horizons[k] = HorizonScore(target_of(gvf), periods[k], scored, len(streams), plotted, is_regular)
        for messages in transitions.batches(_rows_at_once(log, len(self.names))):
            steps, answers = self._learn(transitions, messages, streams, rows_left[messages.position])
            slots = self.recent.slots(steps) if plotted else np.full(len(steps.row), -1)
            hindsight.take_steps(steps.row, records := scores.take(steps))
            hindsight.take_answers(steps.row[messages.is_new_row], answers[messages.is_new_row])
            self.recent.take(steps, slots, records[:, :, PRESENT].T, answers[:, LOW], answers[:, HIGH])
            places = np.where(messages.is_new_row, slots, -1)
            for column, horizon in self._horizons.items():
                hindsight.take_outcomes(column, horizon.take(steps, column, places))
            if self.log_alarms:
                self.log_alarms.take(messages)
        scored_from = max(scores.first_row, first_kept)
        measured = scores.summary(off_policy=np.array([gvf.policy is not None for gvf in self.spec.gvfs], bool))
        figures = [
            self._at_end(k, scores, {key: values[k] for key, values in measured.items()}, timeline, scored_from)
            for k in range(len(self.names))
        ]
        labels = dict(zip(streams, log.streams.names, strict=True)) if log.streams else {}
        result = {"scored_from_row": scores.first_row, **judged(self.gvfs(), self.spec, figures, labels)}
        result["notes"] = [*self._futures.notes(), *fault_notes(self.info()["faults"])]
        if self.log_alarms:
            result |= self.log_alarms.finish()
        self._leave(streams)
        return result

    def plots(self, gvfs: Indices) -> dict[str, Floats]:
        """Of these GVFs, for the rows of `recent`."""
        return self.recent.series(gvfs, self._periods, {k: horizon.plotted for k, horizon in self._horizons.items()})

    def _stream_names(self, log: Log) -> list[str]:
        return stream_names(log)

    def _leave(self, streams: list[str]) -> None:
        """A robot that goes on from here must not have its first reading joined to the log's last."""
        for stream in streams:
            self.drop_stream(stream)

    def _at_end(
        self, gvf: int, scores: Scores, figures: dict[str, float], timeline: Timeline | None, scored_from_row: int
    ) -> tuple[dict[str, float], Evidence]:
        with np.errstate(all="ignore"):  # It may have diverged.
            outcomes, shares = self.hindsight.settle(gvf, scored_from_row)
            seasonal, seasons = seasonal_scores(timeline, outcomes, target_of(self.spec.gvfs[gvf]), self._periods[gvf])
        if horizon := self._horizons.get(gvf):
            figures = horizon.summary()
        spread = figures["return_std"]
        contests, horizons = horizon.evidence(spread) if horizon else scores.evidence(gvf, spread)
        return figures | seasonal | shares, Evidence({**contests, **seasons}, horizons)

    def _check_memory(self, streams: int) -> None:
        needed, free = self._engine.bytes_needed(None, streams, streams), psutil.virtual_memory().available
        if needed > free:
            raise TooLarge(f"the horde needs {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free")

    def _learn(
        self, transitions: Transitions, messages: Messages, streams: list[str], rows_left: Indices
    ) -> tuple[Steps, Floats]:
        state = self._engine.state
        batch = batch_of(transitions, messages, streams, self._futures, state)
        answers, watched = state.step(batch, Wanted(DETAIL_ROWS, self.names))
        tables = (answers[:, VALUE], *(watched[:, WATCHED[name]] for name in _INPUTS))
        places = messages.position + 1, rows_left, messages.stream, messages.is_last
        held = self._subjects.are_held(messages) | np.isin(
            np.floor(answers[:, DOUBT]), (READING_REPLACED, READING_HELD)
        )
        return Steps(*places, held, *map(np.ascontiguousarray, tables)), answers


def feed(horde: BaseHorde, transitions: Transitions) -> None:
    """Teaches the log to another horde."""
    streams, spec = stream_names(transitions.log), transitions.spec
    # The horde may have longer questions than this spec has.
    futures = LogFutures(transitions, validate_spec(horde.info()["spec"]) if known_ahead(spec) else spec)
    for messages in transitions.batches(min(_rows_at_once(transitions.log, 1), _REQUEST_ROWS)):
        plain = with_futures(with_streams(transitions, messages, streams), messages, futures)
        horde.send(plain, stream=streams[0], reply="none")
    for stream in streams:
        horde.drop_stream(stream)


def _rows_at_once(log: Log, gvfs: int) -> int:
    return min(max(_BATCH_VALUES // max(gvfs, len(log.columns)), 16), 4096)


def _rows_left(log: Log) -> Indices:
    """By position: how many rows its stream has from there on."""
    if log.streams is None:
        return np.arange(log.rows, 0, -1)
    codes, left = log.streams.codes, np.empty(log.rows, np.int64)
    by_stream = log.by_stream()
    left[by_stream] = np.cumsum(np.bincount(codes))[codes[by_stream]] - np.arange(log.rows)
    return left
