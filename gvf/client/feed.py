"""A sender in the background, so that a control loop never waits for the network."""

from __future__ import annotations

import atexit
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import msgpack

from gvf import wire
from gvf.client.channel import Channel
from gvf.client.transport import Transport, check_seconds, log, longer
from gvf.errors import Conflict, GvfError, InvalidInput, Unavailable, expected
from gvf.interface import Obs
from gvf.limits import check_name

if TYPE_CHECKING:
    from typing import Self

_BATCH_TRANSITIONS = 1000
_BATCH_BYTES = 2**19
_ATTEMPT_SECONDS = 600.0
_WARNING_SECONDS = 10.0


@dataclass
class Run:
    """What a horde's blocking calls and its feeds share, being one sender."""

    id: str
    seqs: dict[str, int]
    feeds: dict[str, Feed] = field(default_factory=dict)
    """The feed that last pushed to each stream."""
    missed: set[str] = field(default_factory=set)
    """Streams that have missed a step for which no number was spent."""

    def leave_gap(self, stream: str) -> None:
        """Spend a number for a missed step, so that the server does not join the steps around it."""
        if stream in self.missed:
            self.missed.discard(stream)
            self.seqs[stream] = self.seqs.get(stream, 0) + 1


class Answer(NamedTuple):
    stream: str
    predictions: dict[str, Any]
    pushed_at: float
    """On the monotonic clock."""


class _Push(NamedTuple):
    packed: bytes
    options: dict[str, bool]
    """Those of its request. Only pushes that are alike in them share one."""
    time: float


@dataclass
class _Backlog:
    waiting: deque[_Push] = field(default_factory=deque)
    sent: list[_Push] = field(default_factory=list)
    """The server may have learned these. They are never dropped, so the counts are exact."""
    batch_size: int = _BATCH_TRANSITIONS


class Feed:
    """What `RemoteHorde.feed` returns. Each push ends as one of `acknowledged`, `dropped` and `refused`."""

    def __init__(
        self,
        transport: Transport,
        channel: Channel,
        run: Run,
        stream: str,
        buffer: int,
        detail: bool,
        on_answer: Callable[[Answer], None] | None,
    ) -> None:
        if type(buffer) is not int or buffer < 1:
            raise expected("buffer", "a whole number of transitions, 1 or more", buffer)
        self.stream = check_name("stream", stream)
        self.pushed = self.acknowledged = self.dropped = self.refused = 0
        self.error: GvfError | None = None
        """Why the last attempt to send failed, or None if it did not."""
        self.refusal: GvfError | None = None
        """What was wrong with the last transition that was refused."""
        self._transport, self._channel, self._run = transport, channel, run
        self._buffer, self._detail, self._on_answer = buffer, detail, on_answer
        self._backlogs: dict[str, _Backlog] = {}
        self._answer: Answer | None = None
        self._changed, self._closed = threading.Condition(threading.Lock()), threading.Event()
        self._warned_at: dict[str, float] = {}
        threading.Thread(target=self._keep_sending, name="gvf-feed", daemon=True).start()
        atexit.register(self.close)

    def push(
        self,
        next_obs: Obs,
        *,
        obs: Obs | None = None,
        action: Any = None,
        behavior_prob: float | None = None,
        reward: float | None = None,
        terminated: bool = False,
        truncated: bool = False,
        stream: str | None = None,
        learn: bool = True,
        detail: bool = False,
    ) -> None:
        """Queue a copy of one transition, as `step` takes it, and return at once."""
        stream = self.stream if stream is None else check_name("stream", stream)
        transition = {"obs": obs, "action": action, "behavior_prob": behavior_prob, "reward": reward}
        transition |= {"next_obs": next_obs, "terminated": terminated, "truncated": truncated}
        options = {"learn": bool(learn)} | ({"detail": True} if detail or self._detail else {})
        with self._changed:
            if self._closed.is_set():
                raise GvfError("this feed is closed")
            self._run.leave_gap(stream)
            # Whatever is not sent leaves a gap in the numbers, so the server does not join the steps around it.
            transition["seq"] = self._run.seqs[stream] = self._run.seqs.get(stream, 0) + 1
            if (other := self._run.feeds.get(stream, self)) is not self and stream in other._backlogs:
                raise Conflict(f"stream: another feed is still sending {stream!r}; close that one first")
            self._run.feeds[stream] = self
            push = _Push(wire.pack(transition), options, time.monotonic())
            backlog = self._backlogs.get(stream) or self._backlogs.setdefault(stream, _Backlog())
            backlog.waiting.append(push)
            self.pushed += 1
            self._trim(backlog)
            self._changed.notify_all()

    def skip(self, stream: str | None = None) -> None:
        """Say that steps were missed, so that the next push is not joined to the one before."""
        self._run.missed.add(self.stream if stream is None else check_name("stream", stream))

    @property
    def latest(self) -> dict[str, Any] | None:
        """The newest predictions for this feed's stream."""
        return None if self._answer is None else self._answer.predictions

    @property
    def age(self) -> float:
        """Seconds since the push that `latest` answers. Infinite before the first answer."""
        return math.inf if self._answer is None else time.monotonic() - self._answer.pushed_at

    @property
    def pending(self) -> int:
        """How many pushes have not ended yet."""
        return self.pushed - self.acknowledged - self.dropped - self.refused

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until nothing is pending. False if `timeout`, or else the client's, passes first.

        Raises an error that waiting will not mend, such as `Unauthorized`.
        """
        seconds = self._transport.timeout if timeout is None else check_seconds("timeout", timeout)
        with self._changed:
            if error := self._wait_for_fewer_than(1, seconds):
                raise error.with_traceback(None)
            return not self.pending

    def close(self, timeout: float = 5.0) -> None:
        """Send what is pending, and stop. What is left when the server has taken none for `timeout` is dropped."""
        with self._changed:
            while self.pending:
                acknowledged, refused = self.acknowledged, self.refused
                self._wait_for_fewer_than(self.pending, timeout)
                if (acknowledged, refused) == (self.acknowledged, self.refused):
                    break
            if self.pending:
                log.warning("the feed closed with %d transitions unacknowledged", self.pending)
            self.dropped += self.pending
            self._backlogs.clear()
            self._closed.set()
            self._changed.notify_all()
        self._channel.close()
        atexit.unregister(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wait_for_fewer_than(self, pending: int, seconds: float) -> GvfError | None:
        """It ends early at a new error that waiting will not mend, and gives that."""
        earlier = self.error

        def lasting_error() -> GvfError | None:
            return None if self.error is earlier or isinstance(self.error, Unavailable) else self.error

        self._changed.wait_for(lambda: self.pending < pending or lasting_error(), min(seconds, threading.TIMEOUT_MAX))
        return lasting_error()

    def _trim(self, backlog: _Backlog) -> None:
        while len(backlog.waiting) > self._buffer:
            backlog.waiting.popleft()
            self.dropped += 1

    def _keep_sending(self) -> None:
        pause, dropped = 0.0, 0
        while self._wait_for_work():
            try:
                self._send_batch()
                pause = 0.0
            except Exception as error:  # Whatever it is, a feed that had stopped would say nothing.
                self._fail(self._transport.explain(error))
                self._closed.wait(pause := longer(pause))
            if self.dropped > dropped and not self._closed.is_set():
                dropped = self.dropped
                self._warn("dropped", f"the feed's buffer is full; {dropped} transitions were dropped so far")
        self._channel.close()

    def _wait_for_work(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._backlogs or self._closed.is_set())
        return not self._closed.is_set()

    def _send_batch(self) -> None:
        deadline = time.monotonic() + _ATTEMPT_SECONDS
        self._channel.open(deadline)
        with self._changed:
            if self._closed.is_set():
                return
            stream = next(iter(self._backlogs))
            backlog = self._backlogs[stream] = self._backlogs.pop(stream)  # Streams take turns.
            batch = backlog.sent = backlog.sent or _take_batch(backlog)
        try:
            reply = self._channel.exchange(self._frame(stream, batch), deadline)
        except Unavailable:
            raise
        except GvfError as error:
            self._take_back(stream, backlog, error)
            return
        answer = Answer(stream, reply.as_json()["predictions"], batch[-1].time)
        if stream == self.stream:
            self._answer = answer
        if self._on_answer:
            try:
                self._on_answer(answer)
            except Exception:
                log.exception("on_answer failed")
        with self._changed:
            self.error = None
            self.acknowledged += 0 if self._closed.is_set() else len(batch)
            backlog.batch_size = min(2 * backlog.batch_size, _BATCH_TRANSITIONS)
            self._finish(stream, backlog)

    def _take_back(self, stream: str, backlog: _Backlog, error: GvfError) -> None:
        """A refused request changes nothing. An invalid one is halved until the transition at fault is alone."""
        with self._changed:
            if is_at_fault := isinstance(error, InvalidInput) and len(backlog.sent) == 1:
                self.refused += not self._closed.is_set()
                self.error, self.refusal = None, error
            elif not self._closed.is_set():
                backlog.waiting.extendleft(reversed(backlog.sent))
                self._trim(backlog)
            backlog.batch_size = max(len(backlog.sent) // 2, 1)
            self._finish(stream, backlog)
        if is_at_fault:
            self._warn("refused", f"{error}; {self.refused} transitions were refused so far")
        elif not isinstance(error, InvalidInput):
            raise error

    def _finish(self, stream: str, backlog: _Backlog) -> None:
        backlog.sent = []
        if not backlog.waiting:
            self._backlogs.pop(stream, None)
        self._changed.notify_all()

    def _frame(self, stream: str, batch: list[_Push]) -> bytes:
        """The transitions are packed already, so this thread barely takes the interpreter from the control loop."""
        request = {"stream": stream, "run": self._run.id, "precision": "float64"} | batch[0].options
        opening = wire.pack(request | {"transitions": []})[:-1] + msgpack.Packer().pack_array_header(len(batch))
        return b"".join([opening, *(push.packed for push in batch)])

    def _fail(self, error: GvfError) -> None:
        with self._changed:
            is_news, self.error = type(error) is not type(self.error), error
            self._changed.notify_all()
        if is_news and not self._closed.is_set():
            self._warn(error.title, f"{error}; the feed keeps trying")

    def _warn(self, kind: str, message: str) -> None:
        if time.monotonic() - self._warned_at.get(kind, -math.inf) > _WARNING_SECONDS:
            self._warned_at[kind] = time.monotonic()
            log.warning("%s", message)


def _take_batch(backlog: _Backlog) -> list[_Push]:
    batch = [backlog.waiting.popleft()]
    size = len(batch[0].packed)
    while backlog.waiting and len(batch) < backlog.batch_size and backlog.waiting[0].options == batch[0].options:
        if (size := size + len(backlog.waiting[0].packed)) > _BATCH_BYTES:
            break
        batch.append(backlog.waiting.popleft())
    return batch
