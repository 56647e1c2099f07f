"""A server's background life: owning the store, recovering, and regular chores."""

import functools
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import structlog

from gvf.engine.warm_up import warm_up
from gvf.errors import GvfError
from service.host import Host
from service.hosted import HostedHorde
from service.settings import Settings
from service.stores.base import Claim, Store, StoreError, Unusable

_log = structlog.get_logger()
_CLAIM_SECONDS = 0.5
_CHORE_SECONDS = 0.1
_STANDING_BY = "another server owns the store; this one is standing by"


class Supervisor:
    """Claims have a thread of their own, so that no long recovery or checkpoint lets the lease lapse."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self.host = Host(store, settings)
        self.is_starting = True
        """Whether the server will be ready without anything else having to change, so requests can wait."""
        self._takeovers = self._recovered = 0
        self._is_owner, self._trouble = False, ""
        self._transition = threading.Lock()
        self._stopping, self._released = threading.Event(), threading.Event()
        self._claims = threading.Thread(target=self._keep_claiming, name="gvf-claims", daemon=True)
        self._chores = threading.Thread(target=self._do_chores, name="gvf-chores", daemon=True)

    def start(self) -> None:
        """Raises `Unusable` for a store that waiting will not mend."""
        self._claim(first=True)
        self._claims.start()
        self._chores.start()

    def stop(self) -> None:
        was_ready = self.host.not_ready is None
        self._stopping.set()
        self.is_starting, self.host.not_ready = False, "the server is stopping"
        if was_ready:
            self._chores.join()
            for hosted in self.host.hordes():
                archive = hosted.archive
                if archive.mark.head != archive.saved_mark.head or archive.fault:
                    with suppress(GvfError):  # It is logged, and the journal still holds everything.
                        self.host.checkpoints.take(hosted)
        self._released.set()
        self._claims.join()
        self._store.close()
        _log.info("stopped")

    def _keep_claiming(self) -> None:
        while not self._released.wait(_CLAIM_SECONDS):
            self._claim()

    def _claim(self, first: bool = False) -> None:
        try:
            claim = self._store.claim()
        except StoreError as error:
            if first and isinstance(error, Unusable):
                raise
            if not self._is_owner:
                self.is_starting, self.host.not_ready = False, f"the store cannot be reached: {error}"
            self._report("store unreachable", str(error))
            return
        with self._transition:
            self._is_owner = claim is not Claim.REFUSED
            if claim is Claim.REFUSED:
                self.is_starting = False
                self.host.forget(_STANDING_BY)
            elif claim is Claim.TAKEN:
                self.is_starting, self.host.not_ready = True, "the server is starting"
                self._takeovers += 1
        if self._trouble and self._is_owner:
            _log.info("store owned")
        self._report("" if self._is_owner else "standing by", _STANDING_BY)

    def _report(self, trouble: str, reason: str) -> None:
        if trouble and trouble != self._trouble:
            _log.warning(trouble, reason=reason)
        self._trouble = trouble

    def _do_chores(self) -> None:
        slow = threading.Timer(2.0, _log.info, ["compiling the learners; only a first start takes this long"])
        slow.daemon = True
        slow.start()
        warm_up()
        slow.cancel()
        while not self._stopping.is_set():
            if self._is_owner and self._recovered != self._takeovers:
                self._guarded(self._recover)
            for hosted in self.host.hordes():
                if hosted.engine and not self.host.not_ready:
                    self._guarded(functools.partial(self._tend, hosted))
            self._stopping.wait(_CHORE_SECONDS)

    def _recover(self) -> None:
        takeover = self._takeovers
        self.host.recover()
        for warning in self._store.warnings():
            _log.warning("store may lose data", reason=warning)
        with self._transition:
            if self._is_owner and takeover == self._takeovers and not self._stopping.is_set():
                self._recovered, self.host.not_ready, self.is_starting = takeover, None, False
                _log.info("ready", hordes=len(self.host.hordes()))

    def _tend(self, hosted: HostedHorde) -> None:
        if hosted.archive.fault:
            self.host.checkpoints.repair(hosted)
            return
        if self.host.checkpoints.is_due(hosted):
            self.host.checkpoints.take(hosted)
        # Time for which the server was down is not idleness: senders could not have reached it.
        idle_since = time.time() - self._settings.stream_idle_seconds
        if hosted.opened_at < idle_since and hosted.live_engine().idle_streams(idle_since):
            for stream in hosted.call(lambda engine: engine.expire_streams(idle_since)):
                _log.info("stream expired", horde=hosted.name, stream=stream)

    @staticmethod
    def _guarded(chore: Callable[[], None]) -> None:
        try:
            chore()
        except (StoreError, GvfError):
            pass  # Logged where it began, and tried again in the next round.
        except Exception:
            _log.exception("background work failed")
            time.sleep(1.0)
