"""The pushes that a feed has yet to deliver, and which of them share the next request."""

import itertools
import math
import time
from collections import OrderedDict, deque
from collections.abc import Callable
from typing import NamedTuple

from gvf import limits
from gvf.client.transport import longer
from gvf.errors import GvfError, InvalidInput

BATCH_TRANSITIONS = 1000
_BATCH_BYTES = 2**19


class Options(NamedTuple):
    """Those of a request. Only pushes that are alike in them share one."""

    learn: bool
    detail: bool


class Push(NamedTuple):
    stream: str
    packed: bytes
    options: Options
    time: float


Batch = list[Push]
"""The pushes of one request. Those of a stream are next to each other, and in order."""
_Lane = OrderedDict[str, deque[Push]]
"""The waiting pushes of some streams, in the order of the streams' turns."""


class Backlog:
    """It does not lock, and it does not wait.

    The server refuses a request as a whole. So a stream that has been refused gets requests of its own, which take
    turns with the request that all the other streams share.
    """

    def __init__(self, buffer: int, generation: Callable[[str], int], on_drained: Callable[[str], object]) -> None:
        self.pushed = self.acknowledged = self.dropped = self.refused = 0
        self.errors: dict[str, GvfError] = {}
        """Why the server takes nothing from a stream, as when another sender has taken it over."""
        self.doubted: set[str] = set()
        """The streams whose taken pushes were once sent without an answer."""
        self._buffer, self._generation, self._on_drained = buffer, generation, on_drained
        self._shared, self._suspect, self._blocked = _Lane(), _Lane(), _Lane()
        self._lanes = deque([self._shared, self._suspect, self._blocked])
        self._taken: deque[Batch] = deque()
        """The server may have learned these. They are never dropped, so the counts are exact."""
        self._taken_streams: set[str] = set()
        self._batch_sizes: OrderedDict[str, int] = OrderedDict()
        """For the suspects, which are the streams that have lately sent something invalid."""
        self._pause = self._retry_at = 0.0
        """For the blocked streams, which are those in `errors`."""

    @property
    def pending(self) -> int:
        return self.pushed - self.acknowledged - self.dropped - self.refused

    @property
    def is_blocked(self) -> bool:
        """Whether only streams with `errors` have anything left."""
        return not (self._shared or self._suspect) and self._taken_streams <= self.errors.keys()

    def oldest(self, stream: str) -> float:
        """When the oldest of the stream's pending pushes was made. Infinite if it has none."""
        taken = self._taken if stream in self._taken_streams else ()
        pushes = itertools.chain(*taken, self._lane_of(stream).get(stream, ()))
        return next((push.time for push in pushes if push.stream == stream), math.inf)

    def add(self, push: Push) -> None:
        lane = self._lane_of(push.stream)
        if push.stream in lane:
            self.pushed += 1
            lane[push.stream].append(push)
            self._trim(lane[push.stream])
        else:
            waiting = deque([push])
            self.pushed += 1
            lane[push.stream] = waiting

    def seconds_until_ready(self) -> float:
        """How long until `next_batch` has something to give, unless more is pushed."""
        if self._taken or self._shared or self._suspect:
            return 0.0
        return max(self._retry_at - time.monotonic(), 0.0) if self._blocked else math.inf

    def next_batch(self, most_transitions: int) -> Batch:
        """It stays the next until it is acknowledged or refused."""
        while not self._taken:
            self._lanes.rotate(-1)
            lane = self._lanes[0]
            if lane and (lane is not self._blocked or self._retry_at <= time.monotonic()):
                self._taken.append(self._take(lane, most_transitions))
        return self._taken[0]

    def acknowledge(self) -> None:
        self.acknowledged += self._end_batch()

    def drop_batch(self) -> None:
        self.dropped += self._end_batch()

    def refuse(self, error: GvfError) -> bool:
        """Halve the batch, until what is at fault is alone. True once that has cost an invalid transition."""
        batch = self._taken.popleft()
        streams = list(dict.fromkeys(push.stream for push in batch))
        if len(streams) > 1:
            middle = [push.stream for push in batch].index(streams[len(streams) // 2])
            self._taken.extendleft([batch[middle:], batch[:middle]])
        elif not isinstance(error, InvalidInput):
            self._pause = longer(self._pause)
            self._retry_at = time.monotonic() + self._pause
            self._release(streams[0], batch, BATCH_TRANSITIONS, error)
        elif len(batch) > 1:
            self._release(streams[0], batch, len(batch) // 2, None)
        else:
            self.refused += 1
            self._release(streams[0], [], 1, None)
            return True
        return False

    def drop_all(self) -> None:
        self.dropped += self.pending
        for stream in self._taken_streams.union(*self._lanes):
            self._on_drained(stream)
        self._taken.clear()
        self._taken_streams.clear()
        for lane in self._lanes:
            lane.clear()

    def _end_batch(self) -> int:
        batch = self._taken.popleft()
        for stream in dict.fromkeys(push.stream for push in batch):
            self._release(stream, [], 2 * self._batch_sizes.get(stream, BATCH_TRANSITIONS), None)
        return len(batch)

    def _lane_of(self, stream: str) -> _Lane:
        if stream in self.errors:
            return self._blocked
        return self._suspect if stream in self._batch_sizes else self._shared

    def _take(self, lane: _Lane, most_transitions: int) -> Batch:
        batch: Batch = []
        first = next(iter(lane))
        most, size = min(most_transitions, self._batch_sizes.get(first, BATCH_TRANSITIONS)), 0
        options, generation = lane[first][0].options, self._generation(first)
        for stream, waiting in lane.items():
            if self._generation(stream) != generation:  # A request has one `run`.
                continue
            # A stream's pushes stay together, since the server learns those far faster than a mixture.
            while waiting and waiting[0].options == options and len(batch) < most:
                if (size := size + len(waiting[0].packed)) > _BATCH_BYTES and batch:
                    break
                batch.append(waiting.popleft())
                self._taken_streams.add(stream)
            if lane is not self._shared or len(batch) >= most or size > _BATCH_BYTES:
                break
        for stream in self._taken_streams:
            if not lane[stream]:
                del lane[stream]
        return batch

    def _release(self, stream: str, unsent: Batch, batch_size: int, error: GvfError | None) -> None:
        """The server has answered for this stream, which now waits at the end of the lane that it belongs in."""
        self._taken_streams.discard(stream)
        self.doubted.discard(stream)
        waiting = self._lane_of(stream).pop(stream, None) or deque()
        waiting.extendleft(reversed(unsent))
        self._trim(waiting)
        self._batch_sizes.pop(stream, None)
        if batch_size < BATCH_TRANSITIONS:
            self._batch_sizes[stream] = batch_size
        if error:
            self.errors[stream] = error
        elif self.errors.pop(stream, None):
            self._pause = self._retry_at = 0.0
        if waiting:
            self._lane_of(stream)[stream] = waiting
        else:
            self._on_drained(stream)
        if len(self._batch_sizes) > limits.STREAMS:  # Suspects that have gone would be remembered for ever.
            oldest, _ = self._batch_sizes.popitem(last=False)
            if oldest in self._suspect:
                self._shared[oldest] = self._suspect.pop(oldest)

    def _trim(self, waiting: deque[Push]) -> None:
        while len(waiting) > self._buffer:
            self.dropped += 1
            waiting.popleft()
