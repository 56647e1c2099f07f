"""How a sender numbers its transitions, so that the server learns each one once and sees every gap."""

from __future__ import annotations

import threading
import uuid
from collections import OrderedDict
from typing import TYPE_CHECKING

from gvf import limits

if TYPE_CHECKING:
    from gvf.client.feed import Feed

_LARGEST_SEQ = 2**62
"""New streams never count on from a caller's own `seq` above this, or they would soon pass the server's limit."""


class Run:
    """What a horde's blocking calls and its feeds share, being one sender.

    It remembers as many streams as a horde can hold, and forgets those that have been quiet for longest. One that
    returns is numbered from above all that were forgotten, so the server sees a gap and never a duplicate.
    """

    def __init__(self) -> None:
        self.id = uuid.uuid4().hex
        self.lock = threading.RLock()
        """Guards this run, and the backlogs of its feeds."""
        self.seqs: OrderedDict[str, int] = OrderedDict()
        """The last number that each stream has spent."""
        self.feeds: dict[str, Feed] = {}
        """The feed that still has pushes to send, for each stream that has one."""
        self._missed: set[str] = set()
        self._above_forgotten = 0

    def miss(self, stream: str) -> None:
        """The stream has missed a step for which no number was spent."""
        with self.lock:
            if stream in self.seqs:
                self._missed.add(stream)

    def resume(self, stream: str) -> None:
        """Make `seqs[stream]` the number to count on from. A missed step spends one, which leaves a gap."""
        self.seqs[stream] = self.seqs.get(stream, self._above_forgotten) + (stream in self._missed)
        self._missed.discard(stream)
        self.seqs.move_to_end(stream)
        while len(self.seqs) > limits.STREAMS:
            self._forget(next(iter(self.seqs)))

    def next_seq(self, stream: str) -> int:
        self.resume(stream)
        self.seqs[stream] += 1
        return self.seqs[stream]

    def _forget(self, stream: str) -> None:
        if self.seqs[stream] < _LARGEST_SEQ:
            self._above_forgotten = max(self._above_forgotten, self.seqs[stream] + 1)
        del self.seqs[stream]
        self._missed.discard(stream)
