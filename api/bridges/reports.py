"""What a bridge tells its operator: which topics are silent, and which messages it could not read."""

import logging
import math
import time
from collections import Counter

from gvf.errors import shown

log = logging.getLogger("gvf")
_REPEAT_SECONDS = 10.0


class Reports:
    def __init__(self) -> None:
        self.unreadable: Counter[str] = Counter()
        """By topic, as the spec writes it."""
        self._told_at: dict[str, float] = {}
        self._causes: dict[str, str] = {}
        self._silent: dict[str, set[str]] = {}

    def count_unreadable(self, pattern: str, topic: str, cause: Exception) -> None:
        self.unreadable[pattern] += 1
        self._causes[pattern] = str(cause) if topic == pattern else f"on {shown(topic)}, {cause}"
        if time.monotonic() - self._told_at.get(pattern, -math.inf) > _REPEAT_SECONDS:
            self._told_at[pattern] = time.monotonic()
            self._tell_unreadable(pattern)

    def note_silence(self, stream: str, topics: set[str]) -> None:
        before, self._silent[stream] = self._silent.get(stream, set()), topics
        for topic in sorted(topics - before):
            log.warning("stream %s: %s is silent, so nothing is learned", shown(stream), shown(topic))
        for topic in sorted(before - topics):
            log.info("stream %s: %s is heard", shown(stream), shown(topic))

    def add_silence(self, stream: str, topics: set[str]) -> None:
        self.note_silence(stream, self._silent.get(stream, set()) | topics)

    def sum_up(self) -> None:
        for pattern in self.unreadable:
            self._tell_unreadable(pattern)

    def _tell_unreadable(self, pattern: str) -> None:
        count, cause = self.unreadable[pattern], self._causes[pattern]
        log.warning("%s: %d unreadable message(s) so far; the last: %s", shown(pattern), count, cause)
