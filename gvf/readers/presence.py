"""Whether a stream's machine is still there. Values that are held would otherwise keep it stepping for ever."""

import math
from collections.abc import Collection

from gvf.readers.cadence import GAPS_TO_SILENCE
from gvf.readers.topic_values import TopicValue

# For how many seconds a machine with no steady topic may be quiet: until some of its gaps are known, and then at least.
_QUIET_AT_FIRST, _SHORTEST_QUIET = 300.0, 10.0
_KNOWN_GAPS = 3
_QUIET_IN_A_CROWD = 1.0
LONGEST_QUIET = 86_400.0


class Presence:
    def __init__(self, own: Collection[TopicValue], is_one_of_many: bool) -> None:
        """`own` leaves out the topics that streams share, which go on when one machine has gone."""
        self._own, self._is_one_of_many = own, is_one_of_many
        self.is_in_a_crowd = False
        """Among very many streams, the steps of those that spoke once and left would crowd out the others'."""
        self._spoke_at, self._longest_gap = -math.inf, 0.0
        self._longest_hold = max(value.silent_after or 0.0 for value in own)
        self._trusts_retained = all(value.silent_after for value in own)

    def hear(self, time: float, is_retained: bool) -> None:
        """A reading has come on one of its topics. A retained one may be from a machine that left long ago."""
        if self._trusts_retained or not is_retained:
            if self._spoke_at > -math.inf:
                self._longest_gap = max(self._longest_gap, time - self._spoke_at)
            self._spoke_at = time

    def shift(self, seconds: float) -> None:
        self._spoke_at += seconds

    def restart(self) -> None:
        """A machine with a steady topic has to speak again. One that has none may have nothing new to say."""
        if any(value.cadence.is_steady for value in self._own):
            self._spoke_at = -math.inf

    def is_present(self, time: float) -> bool:
        if self._spoke_at == -math.inf:
            return False
        steady_until = max((value.lapses_at for value in self._own if value.cadence.is_steady), default=None)
        if steady_until is not None and time <= steady_until:
            return True
        quiet_for = time - self._spoke_at
        if steady_until is not None:
            has_outlived, is_recent = (
                self._spoke_at > steady_until,
                quiet_for <= max(_QUIET_AT_FIRST, self._longest_hold),
            )
            # Where no `+` names a machine, these may be separate devices, which outlive one whose battery is flat.
            return has_outlived and is_recent if self._is_one_of_many else has_outlived or is_recent
        if not self._is_one_of_many:
            return True
        if not self.is_in_a_crowd and all(value.cadence.is_a_switch for value in self._own):
            return quiet_for <= max(LONGEST_QUIET, self._longest_hold)  # A window may stay shut all day.
        is_known = any(value.cadence.beats >= _KNOWN_GAPS for value in self._own)
        least = _SHORTEST_QUIET if is_known else _QUIET_IN_A_CROWD if self.is_in_a_crowd else _QUIET_AT_FIRST
        return quiet_for <= max(least, min(GAPS_TO_SILENCE * self._longest_gap, LONGEST_QUIET), self._longest_hold)
