"""A horde on a server: its engine, the one thread that touches it, and the queue before that thread."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import structlog

from gvf import limits
from gvf.engine.engine import AnyEngine, Engine
from gvf.engine.intake.batch import Entry, StepResult, TransitionBatch
from gvf.engine.keeper import Keeper
from gvf.engine.needs import kinds_of
from gvf.engine.protocols import HordeState
from gvf.engine.warm_up import warm_up_for
from gvf.errors import Busy, GvfError, NotFound, Unavailable, shown
from gvf.replies import Reply
from gvf.service.alarm_subscriptions import AlarmSubscriptions
from gvf.service.backend import Backend
from gvf.service.observability.alarms import UnloggedAlarms
from gvf.service.observability.demo_faults import DemoFaults
from gvf.service.observability.recorder import Recorder
from gvf.service.observability.timings import Timings
from gvf.service.persistence.journal import Journal
from gvf.service.persistence.lease import Lease
from gvf.service.precedence import Precedence, is_backlog
from gvf.service.senders import AnonymousSenders, is_anonymous
from gvf.service.subscriptions import Subscriptions
from gvf.service.writer import Outcome, Writer

_T = TypeVar("_T")
_log = structlog.get_logger()


class HordeRunner(Keeper):
    def __init__(self, name: str, lease: Lease, backend: Backend[Any], precedence: Precedence) -> None:
        self.name, self.backend, self.precedence = name, backend, precedence
        self.journal = Journal(lease, name)
        self.engine: AnyEngine | None = None
        self.refusal: GvfError | None = None
        """What every request gets, while there is no engine."""
        self.retry_above_room = math.inf
        """While there is no engine, the horde is loaded again once the backend's `room` is above this."""
        self.storing = threading.RLock()
        """Held while its checkpoints are written or deleted. The writer's thread never waits for it."""
        self.subscriptions, self.recorder = Subscriptions(), Recorder()
        self.alarm_subscriptions, self.unlogged_alarms = AlarmSubscriptions(), UnloggedAlarms()
        self.demo_faults = DemoFaults()
        self.step_seconds = Timings()
        self.request_seconds = Timings()
        """Each submitted request, from joining the queue to being done."""
        self.opened_at = time.time()
        self.checkpoint_seconds: float | None = None
        self.checkpoint_failures = 0
        self.checkpoint_failed_at = -math.inf
        self.replay_seconds = self.saved_replay_seconds = 0.0
        """Time spent on journalled changes and their fits, in all and up to the last checkpoint. A replay would take
        the rest."""
        self._fit_seconds = 0.0
        self.may_await_fit = False
        """Whether `serve_awaited` is worth calling. Only the writer's thread sets it."""
        self.queued = 0
        self._senders = AnonymousSenders()
        self._queue_lock = threading.Lock()
        self._writer = Writer()

    @property
    def subscribers(self) -> int:
        return len(self.subscriptions) + len(self.alarm_subscriptions)

    def reserve(self, total_bytes: int) -> None:
        self.backend.budget.reserve(self, total_bytes)

    def room(self) -> float:
        return self.backend.budget.free

    def record(self, entry: Entry) -> None:
        self.may_await_fit |= entry["op"] in ("spec", "reset", "refit")
        try:
            if entry["op"] == "spec":
                banks = self.engine.state.compiled.banks if self.engine else ()
                warm_up_for(entry["layout"], [*kinds_of(entry["put"]), *banks])
            self.journal.append(entry)
        except Unavailable:
            self.reserve(self.engine.bytes_needed() if self.engine else 0)
            raise

    def watched(self, batch: TransitionBatch) -> Sequence[str]:
        recorder = self.recorder
        return recorder.watched(batch, self.live_engine().state.compiled.column_of) if recorder.recordings else ()

    def publish(self, batch: TransitionBatch, watched: Sequence[str], result: StepResult) -> None:
        self.subscriptions.publish(segment.stream for segment in batch.segments)
        if watched:
            self.recorder.take(batch, watched, result)

    def renewed(self, streams: Iterable[str]) -> None:
        self.subscriptions.publish(streams)

    def alarmed(self, alarms: list[dict[str, Any]]) -> None:
        self.alarm_subscriptions.publish(alarms)
        self.unlogged_alarms.note(alarms)

    def submit(self, job: Callable[[AnyEngine], _T]) -> Future[_T]:
        self.enqueue(job, future := Future[_T]())
        return future

    def enqueue(self, job: Callable[[AnyEngine], Any], outcome: Outcome) -> None:
        """Run a user's request in its turn, unless too many are waiting."""
        with self._queue_lock:
            if self.queued >= limits.QUEUE_DEPTH:
                raise Busy(f"the horde {shown(self.name)} has {self.queued} requests waiting; send it again")
            self.queued += 1
        queued_at = time.perf_counter()
        self._writer.put(lambda: self._run(job), outcome, lambda: self._leave_queue(queued_at))

    def call(self, job: Callable[[AnyEngine], _T]) -> _T:
        """Run the server's own work in its turn, and wait for it."""
        return self.between_requests(lambda: self._run(job))

    def between_requests(self, work: Callable[[], _T]) -> _T:
        self._writer.put(work, future := Future[_T]())
        return future.result()

    def learn(self, engine: AnyEngine, request: Any, address: str | None = None) -> Reply:
        started = time.perf_counter()
        if sender := address if is_anonymous(request) else None:
            self._senders.check(sender, started)
        if is_backlog(request):
            with self.precedence.backlog() as backlog:
                reply = engine.learn(request)
            # Neither a step nor a replay takes that time.
            waited, self.replay_seconds = backlog.waited, self.replay_seconds - backlog.waited * bool(reply.learned)
        else:
            reply, waited = engine.learn(request), 0.0
        if sender:
            self._senders.note(sender, started)
        if reply.learned:
            self.step_seconds.add((time.perf_counter() - started - waited) / reply.learned, reply.learned)
            if engine.state.compiled.is_worth_catching_up:
                # Runs while the reply travels and the robot acts.
                self._writer.put(partial(self._catch_up, engine))
        return reply

    def adopt(self, state: HordeState) -> None:
        warm_up_for(state.compiled.plain_spec, state.compiled.banks)
        self._set_engine(self.backend.engine(state, self, self.journal))
        self._fit_seconds = state.learning.fit_seconds
        self.may_await_fit = state.compiled.model is not None
        self.unlogged_alarms = UnloggedAlarms(state.alarms.on if state.alarms else ())

    def serve_awaited(self) -> None:
        """Puts an awaited fit in use if it has finished, and does not wait for one that has not."""

        def serve(engine: AnyEngine) -> None:
            try:
                self.may_await_fit = not engine.serve_awaited()
            except Exception as error:
                # The store may come back, but a fit that has failed would only fail again.
                self.may_await_fit = isinstance(error, GvfError)
                raise

        self.call(serve)

    def wait_for_fits(self, until: float) -> None:
        """A fit that was under way when the state was saved begins again, and a robot would soon catch up with it.

        Takes a time of `perf_counter`, after which the fit goes on beside the steps.
        """
        with suppress(GvfError):  # The horde is unavailable, so no step waits.
            while self.call(Engine.is_fitting) and time.perf_counter() < until:
                time.sleep(0.02)

    def withdraw(self, refusal: GvfError) -> None:
        """Free the engine. The writer's thread ends when the last reference to this object goes."""
        self.refusal = refusal
        self._set_engine(None)
        self.subscriptions.end()
        self.backend.budget.release(self)

    def live_engine(self) -> AnyEngine:
        if (engine := self.engine) is None:
            refusal = self.refusal or NotFound(f"unknown horde {shown(self.name)}")
            raise type(refusal)(*refusal.args)
        return engine

    def _set_engine(self, engine: AnyEngine | None) -> None:
        old, self.engine = self.engine, engine
        self.alarm_subscriptions.end()  # Another state has other alarms, which a new subscription lists.
        if old:
            self.backend.free(old.state)

    def _run(self, job: Callable[[AnyEngine], _T]) -> _T:
        engine, before, started = self.live_engine(), self.journal.position, time.perf_counter()
        # The total falls when the last what-if is removed.
        counted, self._fit_seconds = self._fit_seconds, engine.state.learning.fit_seconds
        self.replay_seconds += max(self._fit_seconds - counted, 0.0)
        try:
            return job(engine)
        except Exception as error:
            if self.journal.position != before and not isinstance(error, GvfError):
                # The entry is journalled and only partly applied, so the state in memory is not to be trusted.
                _log.exception("horde unavailable", horde=self.name)
                self.withdraw(Unavailable(f"the horde {shown(self.name)} failed ({error!r}), and is being recovered"))
                self.journal.take_back(before)
                self.retry_above_room = -math.inf
            raise
        finally:
            if self.alarm_subscriptions and engine.state.alarms is None:  # Silence would say that all is well.
                self.alarm_subscriptions.end()
            if self.journal.position.head > before.head:
                self.replay_seconds += time.perf_counter() - started

    def _catch_up(self, engine: AnyEngine) -> None:
        started = time.perf_counter()
        engine.state.learning.catch_up()
        self.replay_seconds += time.perf_counter() - started  # A replay does this within its steps.

    def _leave_queue(self, queued_at: float) -> None:
        with self._queue_lock:
            self.request_seconds.add(time.perf_counter() - queued_at)
            self.queued -= 1
