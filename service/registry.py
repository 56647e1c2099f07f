"""The hordes that a server holds, by name."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, BinaryIO
from weakref import WeakValueDictionary

import structlog

from gvf import limits, snapshot
from gvf.engine.engine import Engine
from gvf.engine.protocols import HordeState
from gvf.engine.warm_up import warm_up_for
from gvf.errors import Conflict, NotFound, TooLarge, Unavailable, shown, unknown
from gvf.service.backend import Backend, LocalBackend, WorkerLost, retry_on_worker_loss
from gvf.service.persistence.checkpoints import Checkpoints
from gvf.service.persistence.lease import Lease
from gvf.service.precedence import Precedence
from gvf.service.runner import HordeRunner
from gvf.service.settings import Settings
from gvf.service.stores.base import Store, StoreError, Unreadable

_log = structlog.get_logger()


class Registry:
    """Its methods block, except `horde` and `hordes`."""

    def __init__(self, store: Store, settings: Settings, backend: Backend[Any] | None = None) -> None:
        self._store, self._lease = store, Lease(store)
        self.backend: Backend[Any] = backend or LocalBackend(settings.memory_bytes)
        self.budget = self.backend.budget
        self.checkpoints, self._replay_seconds = Checkpoints(settings), settings.replay_seconds
        self.not_ready: str | None = "the server is starting"
        self._hordes: dict[str, HordeRunner] = {}
        self._name_locks: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
        self._lock, self._precedence = threading.Lock(), Precedence()
        self._deleted: set[str] = set()
        self._may_have_strays = self._had_other_owner = False

    def require_ready(self) -> None:
        if reason := self.not_ready:
            raise Unavailable(reason)

    def hordes(self) -> list[HordeRunner]:
        return list(self._hordes.values())

    def horde(self, name: str) -> HordeRunner:
        hordes = self._hordes
        self.require_ready()
        if (runner := hordes.get(name)) is None:
            raise NotFound(unknown("horde", name, list(hordes)))
        return runner

    def create(self, name: str, spec: Any) -> bool:
        """False means that the horde exists, and is unchanged."""
        with self._changing(name) as lease:
            if name in self._hordes:
                return False
            with self._adding(name, lease) as runner:
                runner.engine = retry_on_worker_loss(lambda: self.backend.create(spec, runner, runner.journal))
                if not self._hordes:
                    self._store.suit(_checkpoint_bytes(runner.live_engine().state))
        _log.info("horde created", horde=name)
        return True

    def delete(self, name: str) -> None:
        """If this fails, the horde stays, and whatever the store has dropped of it is written again."""
        with self._changing(name) as lease:
            hordes, runner = self._hordes, self.horde(name)

            def erase() -> None:
                try:
                    lease.store.delete(name)
                except StoreError as error:
                    runner.journal.fail(error)
                    raise
                runner.withdraw(NotFound(f"the horde {shown(name)} was deleted"))

            with runner.storing:
                runner.between_requests(erase)
            hordes.pop(name, None)
            self._deleted.add(name)
        _log.info("horde deleted", horde=name)

    def check_restore(self, name: str, replace: bool) -> None:
        if limits.check_name("horde", name) in self._hordes and not replace:
            raise Conflict(f"the horde {shown(name)} exists; send the snapshot with replace=true to discard it")

    def restore(self, name: str, file: BinaryIO, replace: bool) -> bool:
        """Import a snapshot. Returns whether the horde is new."""
        with self._changing(name) as lease:
            existing = self._hordes.get(name)
            self.check_restore(name, replace)
            retry_on_worker_loss(lambda: self._import(name, existing, file, lease))
            runner = self.horde(name)
        runner.wait_for_fits(time.perf_counter() + self._replay_seconds)
        _log.info("snapshot imported", horde=name)
        return existing is None

    def recover(self) -> None:
        """Read every horde from a store that has just become ours. Raises if the store as a whole fails."""
        self.forget("the server is recovering its hordes")
        self._lease = lease = Lease(self._store)
        self._deleted, self._may_have_strays, self._had_other_owner = set(), False, False
        deadlines = {}
        for name in lease.store.hordes():
            deadline = time.perf_counter() + self._replay_seconds
            runner = self._with_late_steps(self._load(name, lease), lease)
            runner.wait_for_fits(until=0.0)  # They run while the other hordes load.
            deadlines[runner] = deadline
            self._enlist(runner, lease)
        for runner, deadline in deadlines.items():
            runner.wait_for_fits(deadline)
        with suppress(StoreError):  # They only take up room.
            for name in lease.store.leftovers():
                lease.store.delete(name)
        # One that cannot be loaded may be large, and its stored data is to stay untouched.
        if (engines := [runner.engine for runner in deadlines]) and all(engines):
            self._store.suit(max(_checkpoint_bytes(engine.state) for engine in engines if engine))

    def forget(self, reason: str) -> None:
        """Let go of every horde in memory, because the store may have moved on without them."""
        with self._lock:
            self.not_ready, self._lease.has_ended = reason, True
            hordes, self._hordes = self.hordes(), {}
        for runner in hordes:
            runner.withdraw(Unavailable(reason))

    def verify_store(self, had_other_owner: bool) -> None:
        """The store may be an older copy. What is in memory is right, and maintenance makes the store agree."""
        self._had_other_owner |= had_other_owner
        self._may_have_strays = True
        for runner in self.hordes():
            if had_other_owner:
                runner.journal.distrust_store()
            runner.journal.needs_verifying = True

    def drop_strays(self) -> None:
        """Delete again the hordes that an older copy has brought back. Those that another owner made are loaded."""
        if not self._may_have_strays:
            return
        lease, self._may_have_strays = self._lease, False
        try:
            for name in lease.store.hordes():
                if name not in self._hordes:
                    self._drop_stray(name, lease)
        except BaseException:
            self._may_have_strays = True
            raise
        self._had_other_owner &= self._may_have_strays

    def is_worth_retrying(self, runner: HordeRunner) -> bool:
        return runner.engine is None and self.backend.room > runner.retry_above_room

    def retry(self, runner: HordeRunner) -> None:
        """Recover a horde that lacked room, lost its workers as it loaded, or failed in the middle of a change."""
        with self._changing(runner.name) as lease:
            if self._hordes.get(runner.name) is runner and runner.engine is None:
                runner.journal.finish_taking_back()
                again = self._load(runner.name, lease)
                again.wait_for_fits(until=0.0)
                self._enlist(again, lease)

    def _drop_stray(self, name: str, lease: Lease) -> None:
        with self._name_lock(name):
            if name in self._hordes or name not in lease.store.hordes():
                return
            if self._had_other_owner and name not in self._deleted:
                self._enlist(self._load(name, lease), lease)
            else:
                lease.store.delete(name)
                _log.warning("horde deleted again", horde=name, reason="an older copy of the store had it")

    def _import(self, name: str, existing: HordeRunner | None, file: BinaryIO, lease: Lease) -> None:
        file.seek(0)
        with ExitStack() as on_failure:
            on_failure.callback(self.budget.release, file)
            # The old state and the new are in memory together, so the new has a reservation of its own.
            state = self.backend.load(snapshot.from_file(file), lambda size: self.budget.reserve(file, size))
            on_failure.callback(self.backend.free, state)
            warm_up_for(state.compiled.plain_spec, state.compiled.banks)  # Not while a robot waits for the horde.
            if existing:
                self.checkpoints.install(existing, state, lambda: self.budget.transfer(file, existing))
                self._enlist(existing, lease)
            else:
                with self._adding(name, lease) as runner:
                    if not self._hordes:
                        self._store.suit(_checkpoint_bytes(state))
                    self.checkpoints.install(runner, state, lambda: self.budget.transfer(file, runner))
            on_failure.pop_all()

    def _with_late_steps(self, runner: HordeRunner, lease: Lease) -> HordeRunner:
        """Tries again the steps that an earlier start set aside, since this release may be able to learn them."""
        if runner.engine is None or runner.journal.skipped:
            return runner
        for key in runner.engine.state.set_aside:
            try:
                if runner.call(partial(Engine.apply_set_aside, key=key)):
                    _log.info("steps that were set aside are learned", horde=runner.name)
            except Exception:  # They stay set aside. `call` has logged the cause, and given up the state if need be.
                if runner.engine is None:
                    runner = self._load(runner.name, lease)
        return runner

    def _load(self, name: str, lease: Lease) -> HordeRunner:
        runner = HordeRunner(name, lease, self.backend, self._precedence)
        backend, room, started = self.backend, self.backend.room, time.perf_counter()

        def recover() -> HordeState:
            state: HordeState = runner.journal.recover(
                lambda chunks: backend.load(chunks, runner.reserve), backend.new_state
            )
            runner.adopt(state)
            return state

        try:
            state = retry_on_worker_loss(recover)
            runner.reserve(runner.live_engine().bytes_needed())
        except Exception as error:
            if isinstance(error, StoreError) and not isinstance(error, Unreadable):
                self.budget.release(runner)
                raise
            _log.error("horde unavailable", horde=runner.name, reason=str(error))
            if isinstance(error, TooLarge | WorkerLost | MemoryError):
                runner.retry_above_room = room
            runner.withdraw(
                Unavailable(
                    f"the horde {shown(runner.name)} cannot be recovered: {error}. Its stored data is untouched; "
                    "it can be deleted, or replaced from a snapshot"
                )
            )
        else:
            replayed = runner.journal.position.transitions
            if runner.journal.position != runner.journal.saved_position:
                runner.saved_replay_seconds = started - time.perf_counter()
            if runner.journal.skipped:
                runner.journal.require_fresh_start()
                with suppress(Unavailable):  # Writes are refused until maintenance has taken it.
                    self.checkpoints.take(runner)
            _log.info("horde recovered", horde=runner.name, steps=state.counts.steps, replayed=replayed)
        return runner

    def _enlist(self, runner: HordeRunner, lease: Lease) -> None:
        with self._lock:
            if lease.has_ended:
                runner.withdraw(refusal := Unavailable("this server has lost the store to another"))
                raise refusal
            self._hordes[runner.name] = runner
            self._deleted.discard(runner.name)

    def _name_lock(self, name: str) -> threading.Semaphore:
        with self._lock:
            return self._name_locks.setdefault(name, threading.Semaphore())

    @contextmanager
    def _changing(self, name: str) -> Iterator[Lease]:
        limits.check_name("horde", name)
        with self._name_lock(name):
            lease = self._lease
            self.require_ready()
            try:
                yield lease
            except StoreError as error:
                raise Unavailable(f"the store cannot be written ({error}); send it again") from error

    @contextmanager
    def _adding(self, name: str, lease: Lease) -> Iterator[HordeRunner]:
        if len(self._hordes) >= limits.HORDES:
            raise TooLarge(f"horde: {shown(name)} would be over the limit of {limits.HORDES:,} hordes")
        runner = HordeRunner(name, lease, self.backend, self._precedence)
        try:
            lease.store.delete(name)  # An earlier attempt that timed out may have been stored after all.
            yield runner
        except BaseException:
            self.budget.release(runner)
            raise
        self._enlist(runner, lease)


def _checkpoint_bytes(state: HordeState) -> int:
    """Before compression. The room for a model's fit is never stored, and would make any what-if count as large."""
    compiled, traces = state.compiled, state.with_traces
    needed = compiled.bytes_needed(len(state.streams), traces) + state.learning.unforeseen_bytes(compiled, traces)
    return needed - compiled.working_bytes(traces)
