"""How a sender numbers its transitions, so that the server learns each one once and sees every gap."""

from __future__ import annotations

import os
import re
import secrets
import threading
from collections import OrderedDict
from collections.abc import Collection
from typing import TYPE_CHECKING

from gvf import limits
from gvf.client.forks import ForkAware, is_running
from gvf.errors import Conflict, GvfError

if TYPE_CHECKING:
    from gvf.client.sender import Sender

_LARGEST_SEQ = 2**62
"""New streams never count on from a caller's own `seq` above this, or they would soon pass the server's limit."""


class Run(ForkAware):
    """What a horde's blocking calls and its feeds share, being one sender.

    It remembers as many streams as a horde can hold, and forgets those that have been quiet for longest. One that
    returns is numbered from above all that were forgotten, so the server sees a gap and never a duplicate.

    The child of a fork is another sender, with a run of its own, so it supersedes its parent on a stream that both use.
    The parent takes the stream back under a new `run`, its next generation, and the child then gets the `Conflict`.
    """

    def __init__(self) -> None:
        self._family, self._depth = secrets.token_hex(12), 0
        self._above_forgotten = 0
        self._begin()
        self._watch_for_forks()

    def generation(self, stream: str) -> int:
        return self._generations.get(stream, 0)

    def id_for(self, streams: Collection[str]) -> str:
        """The `run` of a request. No stream may go back to an earlier generation, so all move up to the latest."""
        with self.lock:
            if latest := max(map(self.generation, streams), default=0):
                self._generations.update(dict.fromkeys(streams, latest))
            return f"{self._prefix}-{latest}"

    def is_from_relative(self, error: GvfError) -> bool:
        """Whether it says that a stream was taken over by another process's copy of this sender."""
        return self._relative_in(error) is not None

    def take_back(self, streams: Collection[str], error: GvfError) -> bool:
        """Begin a new generation, if they were taken over by a descendant, or by a relative that has ended since."""
        if (relative := self._relative_in(error)) is None:
            return False
        depth, pid, generation = map(int, relative.groups())
        # This process's own later generation is in the way where the stream was forgotten.
        if not (depth > self._depth or pid == os.getpid() or not is_running(pid)):
            return False
        with self.lock:
            self._generations.update({stream: max(generation, self.generation(stream)) + 1 for stream in streams})
        return True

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
        if stream not in self.senders:  # A request that is sent again must have the same `run`.
            self._generations.pop(stream, None)

    def _relative_in(self, error: GvfError) -> re.Match[str] | None:
        """The server names the run that took over only in the error's text."""
        pattern = rf"superseded by '{self._family}-(\d+)-(\d+)-\w+-(\d+)'"
        return re.search(pattern, str(error)) if isinstance(error, Conflict) else None

    def _begin(self) -> None:
        # The random part tells apart two children that were given the same pid.
        self._prefix = f"{self._family}-{self._depth}-{os.getpid()}-{secrets.token_hex(4)}"
        self.lock = threading.RLock()
        """Guards this run, and the backlogs of its feeds."""
        self.seqs: OrderedDict[str, int] = OrderedDict()
        """The last number that each stream has spent."""
        self.senders: dict[str, Sender] = {}
        """For each stream that has pushes pending, the sender of their feed."""
        self._missed: set[str] = set()
        self._generations: dict[str, int] = {}

    def _after_fork(self) -> None:
        self._depth += 1
        self._begin()
