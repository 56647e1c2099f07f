"""Notices two robots that name neither a `stream` nor a `run`, and so would be learned as one."""

import math
from dataclasses import dataclass
from typing import Any

from gvf.errors import Conflict

_BRIEF_REQUESTS = 10
_SILENT_SECONDS = 10.0
_SILENT_INTERVALS = 3
_FORGOTTEN_SECONDS = 3600.0
_ADDRESSES = 1024


def is_anonymous(request: Any) -> bool:
    """Whether it has a transition that goes to the default stream for want of a name."""
    if not isinstance(request, dict) or request.get("run") is not None or request.get("stream") is not None:
        return False
    transitions = request.get("transitions")
    return isinstance(transitions, list) and any(isinstance(t, dict) and t.get("stream") is None for t in transitions)


@dataclass
class _Turn:
    """One address's requests, with none from another between them."""

    requests: int = 0
    last_at: float = -math.inf
    interval: float = 0.0
    """The time between its address's last two requests."""


class AnonymousSenders:
    """A robot that roams has a long turn at each address. Of two that send at once, one has brief turns.

    One return after a brief turn may be a glitch. A second is refused, until the other address falls silent.
    """

    def __init__(self) -> None:
        self._turns: dict[str, _Turn] = {}
        """Each address's last turn, with the current one at the end."""
        self._current: str | None = None
        self._returned_at = -math.inf

    def check(self, address: str, now: float) -> None:
        if self._is_taking_turns(address, now) and now - self._returned_at < _FORGOTTEN_SECONDS:
            raise Conflict(
                f"stream: {self._current} and {address} take turns to send without one, and would be learned as one "
                'robot. Give each a `stream` of its own, or, if they are one robot, send "stream": "default"'
            )

    def note(self, address: str, now: float) -> None:
        """Its request has been learned."""
        if address != self._current:
            if self._is_taking_turns(address, now):
                self._returned_at = now
            self._turns[address] = _Turn(0, self._turns.pop(address, _Turn()).last_at)
            self._current = address
            if len(self._turns) > _ADDRESSES:
                del self._turns[next(iter(self._turns))]
        turn = self._turns[address]
        turn.interval = now - turn.last_at if now - turn.last_at < _FORGOTTEN_SECONDS else 0.0
        turn.requests, turn.last_at = turn.requests + 1, now

    def _is_taking_turns(self, address: str, now: float) -> bool:
        if address == self._current or self._current is None or address not in self._turns:
            return False
        own, other = self._turns[address], self._turns[self._current]
        # An address that has sent once has no interval yet.
        patience = _SILENT_INTERVALS * other.interval if other.interval else _FORGOTTEN_SECONDS
        is_silent = now - other.last_at > max(_SILENT_SECONDS, patience)
        return not is_silent and min(own.requests, other.requests) <= _BRIEF_REQUESTS
