"""What a bridge tells its operator: which topics are silent, what it could not read, and what its source says."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable

from gvf.errors import shown

log = logging.getLogger("gvf")
_SILENT = "stream %s: %s is silent, so nothing is learned about it. If it reports on change, give it a `silent_after`"
_REPEAT_SECONDS = 10.0
_COMPLAINTS_AT_ONCE, _SECONDS_A_COMPLAINT = 5, 60.0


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
            log.warning(_SILENT, shown(stream), shown(topic))
        for topic in sorted(before - topics):
            log.info("stream %s: %s is heard", shown(stream), shown(topic))

    def add_silence(self, stream: str, topics: set[str]) -> None:
        self.note_silence(stream, self._silent.get(stream, set()) | topics)

    def note_gone(self, stream: str, silent: set[str]) -> None:
        self.add_silence(stream, silent)
        del self._silent[stream]
        log.info("stream %s: its steps have stopped, until it is heard again", shown(stream))

    def note_untold(self, stream: str, before: set[str], now: set[str]) -> None:
        for signal in sorted(now - before):
            log.warning("stream %s: no forecast of %s covers its next step", shown(stream), shown(signal))
        for signal in sorted(before - now):
            log.info("stream %s: the future of %s is known", shown(stream), shown(signal))

    def sum_up(self) -> None:
        for pattern in self.unreadable:
            self._tell_unreadable(pattern)

    def _tell_unreadable(self, pattern: str) -> None:
        count, cause = self.unreadable[pattern], self._causes[pattern]
        log.warning("%s: %d unreadable message(s) so far; the last: %s", shown(pattern), count, cause)


class Complaints:
    """A server may answer every message with an error, each in other words. A few are logged, and then one a minute."""

    def __init__(self, prefix: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._prefix, self._clock = prefix, clock
        self._allowance, self._checked_at, self._left_out = float(_COMPLAINTS_AT_ONCE), clock(), 0

    def tell(self, text: str) -> None:
        now = self._clock()
        earned, self._checked_at = (now - self._checked_at) / _SECONDS_A_COMPLAINT, now
        self._allowance = min(self._allowance + earned, _COMPLAINTS_AT_ONCE)
        if self._allowance < 1:
            self._left_out += 1
            return
        more = f" (and {self._left_out:,} more since the last that was logged)" if self._left_out else ""
        log.warning("%s: %s%s", self._prefix, text, more)
        self._allowance, self._left_out = self._allowance - 1, 0
