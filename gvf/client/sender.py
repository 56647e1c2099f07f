"""The thread behind a feed, which sends its backlog."""

import math
import threading
import time
from collections.abc import Callable, Collection

from gvf import wire
from gvf.client.backlog import Backlog, Batch, Options, Push
from gvf.client.batches import Answer, Courier
from gvf.client.channel import Channel
from gvf.client.closing import closing_since
from gvf.client.forks import start_thread
from gvf.client.run import Run
from gvf.client.transport import Transport, log, longer
from gvf.errors import Conflict, GvfError, NotFound, Unauthorized, Unavailable
from gvf.rows import with_observations

_ATTEMPT_SECONDS = 600.0
_WARNING_SECONDS = 10.0


class Sender:
    """It belongs to one process. Any thread may call it."""

    def __init__(
        self,
        transport: Transport,
        path: str,
        run: Run,
        stream: str,
        buffer: int,
        on_answer: Callable[[Answer], None] | None,
    ) -> None:
        self.backlog = Backlog(buffer, run.generation, lambda drained: run.senders.pop(drained, None))
        self.answer: Answer | None = None
        self.refusal: GvfError | None = None
        self.closing_since: float | None = None
        self._transport, self._run, self._stream, self._on_answer = transport, run, stream, on_answer
        self._channel = Channel(transport, path)
        self._courier = Courier(self._channel, stream, answers_all=on_answer is not None)
        self._changed = threading.Condition(run.lock)
        self._error: GvfError | None = None
        self._is_started = self._is_stopped = False
        self._thread: threading.Thread | None = None
        self._progress_at = -math.inf
        """When the server last took a push, or else when the backlog began."""
        self._warned_at: dict[str, float] = {}

    @property
    def error(self) -> GvfError | None:
        with self._changed:
            return self._error or next(iter(self.backlog.errors.values()), None)

    @property
    def is_calling(self) -> bool:
        """Whether the caller is in `on_answer`, and so would wait in vain for anything to be sent."""
        return threading.current_thread() is self._thread

    def start(self) -> None:
        if not self._is_started:
            self._is_started = True
            start_thread(self._keep_sending, "gvf-feed")

    def push(self, stream: str, transition: dict[str, object], options: Options) -> None:
        with self._changed:
            if self.closing_since is not None or self._is_stopped:
                raise GvfError("this feed is closed")
            self.start()  # An inherited feed gets its thread only if the child uses it.
            # Whatever is not sent leaves a gap in the numbers, so the server does not join the steps around it.
            transition["seq"] = self._run.next_seq(stream)
            if self._run.senders.get(stream, self) is not self:
                raise Conflict(f"stream: another feed is still sending {stream!r}; close that one first")
            if stream != self._stream:
                transition["stream"] = stream
            push = Push(stream, wire.pack(with_observations(transition)), options, time.monotonic())
            if not self.backlog.pending:
                self._progress_at = push.time
            self._changed.notify_all()  # First, so that Ctrl-C cannot leave a push that nobody was woken for.
            self.backlog.add(push)
            self._run.senders[stream] = self

    def flush(self, seconds: float, streams: Collection[str] | None = None, pushed_by: float = math.inf) -> bool:
        """Wait for these streams, or for all. Raises a new error of theirs that waiting will not mend.

        With streams, it does not wait for pushes that are made after the time `pushed_by`.
        """

        def is_flushed() -> bool:
            if streams is None:
                return not self.backlog.pending
            pending = (stream for stream in streams if self._run.senders.get(stream) is self)
            return all(self.backlog.oldest(stream) > pushed_by for stream in pending)

        with self._changed:
            earlier = self._lasting_errors(streams)
            timeout = min(seconds, threading.TIMEOUT_MAX)
            self._changed.wait_for(lambda: is_flushed() or self._lasting_errors(streams) - earlier, timeout)
            if errors := self._lasting_errors(streams) - earlier:
                raise errors.pop().with_traceback(None)
            return is_flushed()

    def close(self, timeout: float) -> None:
        try:
            with closing_since() as since, self._changed:
                self.closing_since = since = min(since, self.closing_since or math.inf)
                earlier = self._lasting_errors()
                while self.backlog.pending and not self._is_hopeless(earlier):
                    if (seconds := max(since, self._progress_at) + timeout - time.monotonic()) <= 0:
                        break
                    self._changed.wait(min(seconds, threading.TIMEOUT_MAX))
        finally:  # Ctrl-C ends the wait for good, or the exit would begin it again.
            self._stop()

    def abandon(self) -> None:
        """In the child of a fork, where the backlog is the parent's to send and any lock may be held."""
        self._is_stopped = True

    def _stop(self) -> None:
        with self._changed:
            if self.backlog.pending:
                log.warning("the feed closed with %d transitions unacknowledged", self.backlog.pending)
            self.backlog.drop_all()
            self._is_stopped = True
            self._changed.notify_all()
        self._channel.close()

    def _lasting_errors(self, streams: Collection[str] | None = None) -> set[GvfError]:
        errors = [error for stream, error in self.backlog.errors.items() if streams is None or stream in streams]
        return {error for error in (self._error, *errors) if error and not isinstance(error, Unavailable)}

    def _is_hopeless(self, earlier: set[GvfError]) -> bool:
        """Whether the server has refused again, and no stream is left that it would take."""
        errors = self._lasting_errors() - earlier
        return self._error in errors or (bool(errors) and self.backlog.is_blocked)

    def _keep_sending(self) -> None:
        self._thread, pause, dropped = threading.current_thread(), 0.0, 0
        while self._wait_for_work():
            try:
                self._send_batch()
                pause = 0.0
            except Exception as error:  # Whatever it is, a feed that had stopped would say nothing.
                self._fail(self._transport.explain(error))
                time.sleep(pause := longer(pause))
            if self.backlog.dropped > dropped and not self._is_stopped:
                dropped = self.backlog.dropped
                self._warn("dropped", f"the feed cannot keep all that is pushed; {dropped} were dropped so far")
        self._channel.close()

    def _wait_for_work(self) -> bool:
        with self._changed:
            while not self._is_stopped and (seconds := self.backlog.seconds_until_ready()):
                self._changed.wait(min(seconds, threading.TIMEOUT_MAX))
        return not self._is_stopped

    def _send_batch(self) -> None:
        deadline = time.monotonic() + _ATTEMPT_SECONDS
        self._channel.open(deadline)
        with self._changed:
            if self._is_stopped:
                return
            batch = self.backlog.next_batch(self._courier.most_transitions)
            run = self._run.id_for([batch[0].stream])
        try:
            answers = self._deliver(batch, run, deadline)
        except (Unavailable, NotFound, Unauthorized):  # These are the fault of no one stream.
            raise
        except GvfError as error:
            self._take_refusal(batch, error)
            return
        for answer in answers:
            self._report(answer)
        with self._changed:
            if not self._is_stopped:
                self._error, self._progress_at = None, time.monotonic()
                self.backlog.acknowledge()
                self._changed.notify_all()

    def _deliver(self, batch: Batch, run: str, deadline: float) -> list[Answer]:
        unanswered = self._channel.unanswered
        try:
            return self._courier.deliver(batch, run, deadline)
        except Exception:
            if self._channel.unanswered > unanswered:
                with self._changed:
                    self.backlog.doubted.update(push.stream for push in batch)
            raise

    def _report(self, answer: Answer) -> None:
        if answer.stream == self._stream:
            self.answer = answer
        if self._on_answer and not self._is_stopped:
            try:
                self._on_answer(answer)
            except Exception:
                log.exception("on_answer failed")

    def _take_refusal(self, batch: Batch, error: GvfError) -> None:
        streams = {push.stream for push in batch}
        with self._changed:
            if self._is_stopped:
                return
            self._error = None
            self._changed.notify_all()
            if len(streams) == 1 and self._run.is_from_relative(error):
                is_taken_back = self._run.take_back(streams, error)
                if streams <= self.backlog.doubted:  # Under the new run, it could be learned a second time.
                    self.backlog.drop_batch()
                    return
                if is_taken_back:
                    return
            blocked = len(self.backlog.errors)
            if is_invalid := self.backlog.refuse(error):
                self.refusal, self._progress_at = error, time.monotonic()
            is_newly_blocked = len(self.backlog.errors) > blocked
        if is_invalid:
            self._warn("refused", f"{error}; {self.backlog.refused} transitions were refused so far")
        elif is_newly_blocked:
            self._warn(error.title, f"{error}; the feed keeps trying")

    def _fail(self, error: GvfError) -> None:
        with self._changed:
            is_news, self._error = type(error) is not type(self._error), error
            self._changed.notify_all()
        if is_news and not self._is_stopped:
            self._warn(error.title, f"{error}; the feed keeps trying")

    def _warn(self, kind: str, message: str) -> None:
        if time.monotonic() - self._warned_at.get(kind, -math.inf) > _WARNING_SECONDS:
            self._warned_at[kind] = time.monotonic()
            log.warning("%s", message)
