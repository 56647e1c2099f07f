"""What the server reads of a sharded horde's learning: it keeps predictions and statistics, and asks for the rest."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.intake.future import Future
from gvf.engine.learning.discovery import Discovery
from gvf.engine.learning.learning import no_answers
from gvf.engine.observing.observations import Observation
from gvf.engine.state import State
from gvf.errors import Unavailable
from gvf.learners.kernel import Floats, Indices
from gvf.learners.records import Records
from gvf.learners.scoring import doubts
from gvf.learners.scoring.tables import GvfScores
from gvf.service.cluster.placement import unshared_bytes
from gvf.service.cluster.recovery import Shards
from gvf.service.cluster.shard import Shard

_STATISTICS_SECONDS = 1.0
# After fetching the statistics, wait this many times as long as that took.
_REST = 5.0


class ShardedLearning:
    """A `LearningView`. A change of spec replaces it."""

    def __init__(self, compiled: CompiledSpec, common: State, shards: Shards) -> None:
        # The two observers are alike, and only the common state's sees the readings and adapts to them.
        compiled.observer = common.compiled.observer
        self.compiled, self._common, self._shards = compiled, common, shards
        self.discoveries: dict[int, Discovery] = {}
        self.streams: dict[str, Floats] = {}
        """Only each stream's latest answers, in the spec's order."""
        self.is_replaced = self.lacks_predictions = False
        self.fit_seconds, self.demanded_bytes = 0.0, 0
        """As of the last step."""
        self._table = GvfScores.new(len(compiled.names))
        self._diverged = np.zeros(0, np.int64)
        self._is_stale, self._fetch_at, self._fetching = True, 0.0, threading.Lock()

    @property
    def table(self) -> Records:
        """Fetched when any thread reads it, so that a step need not carry it. It is old while a shard is lost."""
        with self._fetching:
            if self._is_stale and (started := time.monotonic()) >= self._fetch_at:
                with suppress(Unavailable, TimeoutError):
                    self._fetch_table()
                self._fetch_at = (now := time.monotonic()) + _REST * (now - started)
            return self._table

    def note_no_predictions(self) -> None:
        """They are null until a `refresh` finds the shards rebuilt."""
        for stream in self._common.streams:
            self.streams[stream] = no_answers(len(self.compiled.names), doubts.WORKER_LOST)
        self.lacks_predictions = self._is_stale = True

    def note_change(self, diverged: Sequence[Indices]) -> None:
        """Takes the places of the GVFs that have diverged, from each shard."""
        places = self._shards.group.places
        self._diverged = np.concatenate([own[some] for own, some in zip(places, diverged, strict=True)])
        self._is_stale = True

    def refresh(self) -> None:
        """Ask again for every stream's predictions."""
        try:
            latest, diverged = zip(*self._shards.with_retry(lambda s: s.all(Shard.latest).result()), strict=True)
        except Unavailable:
            self.note_no_predictions()
            return
        self.lacks_predictions = False
        for stream in self._common.streams:
            self.streams[stream] = self._shards.group.joined([own[stream] for own in latest])
        self.note_change(diverged)

    def latest(self, stream: str) -> Floats:
        answers = self.streams[stream].copy()
        answers[:, self._diverged] = no_answers(1, doubts.DIVERGED)
        return answers

    def predict(self, at: Observation, stream: str | None, latest: Observation | None, future: Future) -> Floats:
        """Each shard has the stream's latest state and its future already."""
        arguments = None if at is latest else self.compiled.observer.store(at), stream, latest is not None
        return self._shards.with_retry(lambda group: group.joined(group.all(Shard.predict, *arguments).result()))

    def action_values(self, at: Observation) -> dict[str, Floats]:
        if not self.compiled.actions.names:
            return {}
        stored = self.compiled.observer.store(at)
        parts = self._shards.with_retry(lambda group: group.all(Shard.action_values, stored).result())
        return dict(
            sorted((item for part in parts for item in part.items()), key=lambda i: self.compiled.column_of[i[0]])
        )

    def unforeseen_bytes(self, compiled: CompiledSpec, with_traces: int) -> int:
        return unshared_bytes(compiled, with_traces) + self.demanded_bytes

    def catch_up(self) -> None:
        """Each shard does so by itself."""

    def settle(self) -> None:
        self._shards.with_retry(lambda group: group.all(Shard.apply, {"op": "settle"}).result())

    def _fetch_table(self) -> None:
        group, self._is_stale, is_current = self._shards.group, False, False
        try:
            places, compiled = group.places, group.compiled
            parts = group.all(Shard.statistics).result(_STATISTICS_SECONDS)
            # A rebuild can pass through the spec before this one.
            if is_current := not self.is_replaced and compiled.names == self.compiled.names:
                table = np.empty_like(self._table)
                for own, part in zip(places, parts, strict=True):
                    table[self.compiled.columns[own]] = part
                self._table = table
        finally:
            self._is_stale |= not is_current
