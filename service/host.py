"""The hordes that a server holds, by name."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO
from weakref import WeakValueDictionary

import structlog

from gvf import limits, snapshot
from gvf.engine.engine import Engine
from gvf.errors import Conflict, NotFound, TooLarge, Unavailable, shown, unknown
from service.checkpoints import Checkpoints
from service.hosted import HostedHorde
from service.memory import MemoryBudget
from service.settings import Settings
from service.stores.base import Store, StoreError

_log = structlog.get_logger()


class Host:
    """Its methods block, except `horde` and `hordes`."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self.budget = MemoryBudget(settings.memory_bytes)
        self.checkpoints = Checkpoints(settings)
        self.not_ready: str | None = "the server is starting"
        self._hordes: dict[str, HostedHorde] = {}
        self._name_locks: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
        self._registry = threading.Lock()

    def require_ready(self) -> None:
        if reason := self.not_ready:
            raise Unavailable(reason)

    def hordes(self) -> list[HostedHorde]:
        return list(self._hordes.values())

    def horde(self, name: str) -> HostedHorde:
        hordes = self._hordes
        self.require_ready()
        if (hosted := hordes.get(name)) is None:
            raise NotFound(unknown("horde", name, list(hordes)))
        return hosted

    def create(self, name: str, spec: Any) -> bool:
        """False means that the horde exists, and is unchanged."""
        with self._changing(name):
            if name in self._hordes:
                return False
            with self._adding(name) as hosted:
                hosted.engine = Engine.create(spec, hosted)
        _log.info("horde created", horde=name)
        return True

    def delete(self, name: str) -> None:
        with self._changing(name):
            hosted = self.horde(name)

            def erase() -> None:
                try:
                    self._store.delete(name)
                except StoreError as error:
                    hosted.archive.fail(error)
                    raise
                hosted.withdraw(NotFound(f"the horde {shown(name)} was deleted"))

            with hosted.storing:
                hosted.between_requests(erase)
            del self._hordes[name]
        _log.info("horde deleted", horde=name)

    def restore(self, name: str, file: BinaryIO, replace: bool) -> bool:
        """Import a snapshot. Returns whether the horde is new."""
        with self._changing(name):
            is_new = name not in self._hordes
            if not is_new and not replace:
                raise Conflict(f"the horde {shown(name)} exists; send the snapshot with replace=true to discard it")
            try:
                # The old state and the new are in memory together, so the new has a reservation of its own.
                state = snapshot.from_chunks(snapshot.from_file(file), lambda size: self.budget.reserve(file, size))
                if is_new:
                    with self._adding(name) as hosted:
                        self.checkpoints.install(hosted, state)
                else:
                    self.checkpoints.install(hosted := self._hordes[name], state)
                self.budget.transfer(file, hosted)
            finally:
                self.budget.release(file)
        _log.info("snapshot imported", horde=name)
        return is_new

    def recover(self) -> None:
        """Read every horde from a store that has just become ours."""
        self.forget("the server is recovering its hordes")
        for name in self._store.hordes():
            self._hordes[name] = hosted = HostedHorde(name, self._store, self.budget)
            try:
                engine = Engine(hosted.archive.recover(hosted.reserve), hosted)
                hosted.reserve(engine.bytes_needed())
            except Exception as error:
                if isinstance(error, StoreError):
                    self._store.hordes()  # Raises if the whole store is at fault, and not this horde's data.
                _log.error("horde unavailable", horde=name, reason=str(error))
                hosted.withdraw(
                    Unavailable(
                        f"the horde {shown(name)} cannot be recovered: {error}. Its stored data is untouched; "
                        "it can be deleted, or replaced from a snapshot"
                    )
                )
            else:
                hosted.engine = engine
                replayed = hosted.archive.mark.transitions
                _log.info("horde recovered", horde=name, steps=engine.state.counts.steps, replayed=replayed)

    def forget(self, reason: str) -> None:
        """Let go of every horde in memory, because the store may have moved on without them."""
        self.not_ready = reason
        hordes, self._hordes = self.hordes(), {}
        for hosted in hordes:
            hosted.archive.retire()
            hosted.withdraw(Unavailable(reason))

    @contextmanager
    def _changing(self, name: str) -> Iterator[None]:
        limits.check_name("horde", name)
        with self._registry:
            lock = self._name_locks.setdefault(name, threading.Semaphore())
        with lock:
            self.require_ready()
            try:
                yield
            except StoreError as error:
                raise Unavailable(f"the store cannot be written ({error}); send it again") from error

    @contextmanager
    def _adding(self, name: str) -> Iterator[HostedHorde]:
        if len(self._hordes) >= limits.HORDES:
            raise TooLarge(f"horde: {shown(name)} would be over the limit of {limits.HORDES:,} hordes")
        hosted = HostedHorde(name, self._store, self.budget)
        try:
            self._store.delete(name)  # An earlier attempt that timed out may have been stored after all.
            yield hosted
        except BaseException:
            self.budget.release(hosted)
            raise
        self._hordes[name] = hosted
