"""A sender in the background, so that a control loop never waits for the network."""

from __future__ import annotations

import atexit
import math
import threading
import time
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

from gvf import wire
from gvf.client.backlog import Backlog, Options, Push
from gvf.client.batches import Answer, Courier
from gvf.client.channel import Channel
from gvf.client.run import Run
from gvf.client.transport import Transport, check_seconds, log, longer
from gvf.errors import Conflict, GvfError, NotFound, Unauthorized, Unavailable, expected
from gvf.interface import Obs
from gvf.limits import check_name

if TYPE_CHECKING:
    from typing import Self

__all__ = ["Answer", "Feed"]

_ATTEMPT_SECONDS = 600.0
_WARNING_SECONDS = 10.0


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
        self.refusal: GvfError | None = None
        """What was wrong with the last transition that was refused."""
        self._transport, self._channel, self._run = transport, channel, run
        self._detail, self._on_answer = detail, on_answer
        self._backlog = Backlog(buffer, lambda drained: run.feeds.pop(drained, None))
        self._courier = Courier(channel, self.stream, answers_all=on_answer is not None)
        self._answer: Answer | None = None
        self._error: GvfError | None = None
        self._changed, self._closed = threading.Condition(run.lock), threading.Event()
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
        if stream != self.stream:
            transition["stream"] = stream
        options = Options(bool(learn), bool(detail or self._detail))
        with self._changed:
            if self._closed.is_set():
                raise GvfError("this feed is closed")
            # Whatever is not sent leaves a gap in the numbers, so the server does not join the steps around it.
            transition["seq"] = self._run.next_seq(stream)
            if self._run.feeds.get(stream, self) is not self:
                raise Conflict(f"stream: another feed is still sending {stream!r}; close that one first")
            self._backlog.add(Push(stream, wire.pack(transition), options, time.monotonic()))
            self._run.feeds[stream] = self
            self._changed.notify_all()

    def skip(self, stream: str | None = None) -> None:
        """Say that steps were missed, so that the next push is not joined to the one before."""
        self._run.miss(self.stream if stream is None else check_name("stream", stream))

    @property
    def latest(self) -> dict[str, Any] | None:
        """The newest predictions for this feed's stream."""
        return None if self._answer is None else self._answer.predictions

    @property
    def age(self) -> float:
        """Seconds since the push that `latest` answers. Infinite before the first answer."""
        return math.inf if self._answer is None else time.monotonic() - self._answer.pushed_at

    @property
    def error(self) -> GvfError | None:
        """Why sending fails now, for all streams or for one. None if it does not."""
        with self._changed:
            return self._error or next(iter(self._backlog.errors.values()), None)

    @property
    def pushed(self) -> int:
        """How many pushes there have been."""
        return self._backlog.pushed

    @property
    def acknowledged(self) -> int:
        """How many the server has taken."""
        return self._backlog.acknowledged

    @property
    def dropped(self) -> int:
        """How many were lost to a full buffer, or left at the close."""
        return self._backlog.dropped

    @property
    def refused(self) -> int:
        """How many were invalid."""
        return self._backlog.refused

    @property
    def pending(self) -> int:
        """How many have not ended yet."""
        return self._backlog.pending

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until nothing is pending. False if `timeout`, or else the client's, passes first.

        Raises an error that waiting will not mend, such as `Unauthorized`.
        """
        seconds = self._transport.timeout if timeout is None else check_seconds("timeout", timeout)
        with self._changed:
            if error := self._wait_for(lambda: not self.pending, seconds):
                raise error.with_traceback(None)
            return not self.pending

    def close(self, timeout: float = 5.0) -> None:
        """Send what is pending, and stop. What is left when the server has taken none for `timeout` is dropped."""
        with self._changed:
            while self.pending:
                acknowledged, refused = self.acknowledged, self.refused
                self._wait_for(lambda pending=self.pending: self.pending < pending, timeout)  # type: ignore[misc]
                if (acknowledged, refused) == (self.acknowledged, self.refused):
                    break
            if self.pending:
                log.warning("the feed closed with %d transitions unacknowledged", self.pending)
            self._backlog.drop_all()
            self._closed.set()
            self._changed.notify_all()
        self._channel.close()
        atexit.unregister(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _flush_streams(self, streams: Collection[str], seconds: float) -> bool:
        """As `flush`, whatever becomes of the other streams."""

        def is_flushed() -> bool:
            return not any(self._run.feeds.get(stream) is self for stream in streams)

        with self._changed:
            if error := self._wait_for(is_flushed, seconds, streams):
                raise error.with_traceback(None)
            return is_flushed()

    def _wait_for(
        self, is_done: Callable[[], bool], seconds: float, streams: Collection[str] | None = None
    ) -> GvfError | None:
        """It ends early at a new error that waiting will not mend, of the feed or of `streams`, and gives that."""
        earlier = {self._error, *self._backlog.errors.values()}

        def lasting_error() -> GvfError | None:
            own = (error for name, error in self._backlog.errors.items() if streams is None or name in streams)
            errors = (error for error in (self._error, *own) if error and not isinstance(error, Unavailable))
            return next((error for error in errors if error not in earlier), None)

        self._changed.wait_for(lambda: is_done() or lasting_error(), min(seconds, threading.TIMEOUT_MAX))
        return lasting_error()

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
            while not self._closed.is_set() and (seconds := self._backlog.seconds_until_ready()):
                self._changed.wait(min(seconds, threading.TIMEOUT_MAX))
        return not self._closed.is_set()

    def _send_batch(self) -> None:
        deadline = time.monotonic() + _ATTEMPT_SECONDS
        self._channel.open(deadline)
        with self._changed:
            if self._closed.is_set():
                return
            batch = self._backlog.next_batch(self._courier.most_transitions)
        try:
            answers = self._courier.deliver(batch, self._run.id, deadline)
        except (Unavailable, NotFound, Unauthorized):  # These are the fault of no one stream.
            raise
        except GvfError as error:
            self._take_refusal(error)
            return
        for answer in answers:
            self._report(answer)
        with self._changed:
            if not self._closed.is_set():
                self._error = None
                self._backlog.acknowledge()
                self._changed.notify_all()

    def _report(self, answer: Answer) -> None:
        if answer.stream == self.stream:
            self._answer = answer
        if self._on_answer:
            try:
                self._on_answer(answer)
            except Exception:
                log.exception("on_answer failed")

    def _take_refusal(self, error: GvfError) -> None:
        with self._changed:
            if self._closed.is_set():
                return
            self._error, blocked = None, len(self._backlog.errors)
            if is_invalid := self._backlog.refuse(error):
                self.refusal = error
            is_newly_blocked = len(self._backlog.errors) > blocked
            self._changed.notify_all()
        if is_invalid:
            self._warn("refused", f"{error}; {self.refused} transitions were refused so far")
        elif is_newly_blocked:
            self._warn(error.title, f"{error}; the feed keeps trying")

    def _fail(self, error: GvfError) -> None:
        with self._changed:
            is_news, self._error = type(error) is not type(self._error), error
            self._changed.notify_all()
        if is_news and not self._closed.is_set():
            self._warn(error.title, f"{error}; the feed keeps trying")

    def _warn(self, kind: str, message: str) -> None:
        if time.monotonic() - self._warned_at.get(kind, -math.inf) > _WARNING_SECONDS:
            self._warned_at[kind] = time.monotonic()
            log.warning("%s", message)
