"""A server's background life: owning the store, recovering, and regular maintenance."""

import gc
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import structlog

from gvf.engine.warm_up import warm_up_common
from gvf.errors import GvfError
from gvf.service.backend import Backend
from gvf.service.maintenance import Maintenance
from gvf.service.registry import Registry
from gvf.service.settings import Settings
from gvf.service.stores.base import Claim, Store, StoreError, Unusable

_log = structlog.get_logger()
_CLAIM_SECONDS = 0.25
_MAINTENANCE_SECONDS = 0.1
_RETRY_SECONDS = 1.0
_LAST_CHECKPOINTS_SECONDS = 15.0
_STANDING_BY = "another server owns the store; this one is standing by"


class Supervisor:
    """Claims have a thread of their own, so that no long recovery or checkpoint lets the lease lapse."""

    def __init__(self, store: Store, settings: Settings, backend: Backend[Any] | None = None) -> None:
        self._store, self.registry = store, Registry(store, settings, backend)
        self._maintenance = Maintenance(self.registry.checkpoints, settings)
        self.is_starting = True
        """Whether the server will be ready without anything else having to change, so requests can wait."""
        self.failure: str | None = None
        """Why the server can never become ready, if that is so."""
        self._on_failure: Callable[[], None] = lambda: None
        self._takeovers = self._recovered = 0
        self._is_owner, self._trouble = False, ""
        self._claiming, self._transition = threading.Lock(), threading.Lock()
        self._stopping, self._released = threading.Event(), threading.Event()
        self._claims = threading.Thread(target=self._keep_claiming, name="gvf-claims", daemon=True)
        self._rounds = threading.Thread(target=self._do_rounds, name="gvf-rounds", daemon=True)

    @property
    def lease_has_lapsed(self) -> bool:
        """Whether the server is serving hordes that another may have taken over."""
        return self._store.has_lapsed and self.registry.not_ready is None

    def start(self, on_failure: Callable[[], None]) -> None:
        """Raises `Unusable` for a store that waiting will not mend. `on_failure` must stop the server."""
        self._on_failure = on_failure
        self._claim(first=True)
        self._claims.start()
        self._rounds.start()

    def stop(self) -> None:
        if self.registry.not_ready is None:
            self._claim()  # If the store has only just lost data, the last checkpoints must put it back.
        with self._transition:
            was_ready = self.registry.not_ready is None
            self._stopping.set()
            self.is_starting, self.registry.not_ready = False, "the server is stopping"
        if was_ready:
            with suppress(StoreError, GvfError):
                self.registry.drop_strays()
            self._maintenance.finish(self.registry.hordes(), _LAST_CHECKPOINTS_SECONDS)
        self._released.set()
        self._claims.join()
        self._store.close()
        self.registry.backend.close()
        _log.info("stopped")

    def _keep_claiming(self) -> None:
        while not self._released.wait(_CLAIM_SECONDS):
            self._claim()

    def _claim(self, first: bool = False) -> None:
        with self._claiming:
            self._claim_alone(first)

    def _claim_alone(self, first: bool) -> None:
        try:
            claim = self._store.claim()
        except Exception as error:  # Whatever it is, the claims must go on.
            if first and isinstance(error, Unusable):
                raise
            with self._transition:
                if self.registry.not_ready:  # One that is ready goes on serving predictions.
                    self.is_starting = False
                    self.registry.not_ready = "the store cannot be reached; the log has the cause"
            self._report("store unusable" if isinstance(error, Unusable) else "store unreachable", str(error))
            return
        with self._transition:
            self._is_owner = claim is not Claim.REFUSED
            if claim is Claim.REFUSED:
                self.is_starting = False
                self.registry.forget(_STANDING_BY)
            elif claim is Claim.TAKEN:
                self.is_starting, self.registry.not_ready = True, "the server is starting"
                self._takeovers += 1
            elif claim is not Claim.KEPT:
                self.registry.verify_store(had_other_owner=claim is Claim.RETAKEN)
        if claim is Claim.RETAKEN:
            _log.error("store taken back", reason="another server had an older copy; this one's hordes replace it")
        if self._trouble and self._is_owner:
            _log.info("store owned")
        self._report("" if self._is_owner else "standing by", _STANDING_BY)

    def _report(self, trouble: str, reason: str) -> None:
        if trouble and trouble != self._trouble:
            _log.warning(trouble, reason=reason)
        self._trouble = trouble

    def _do_rounds(self) -> None:
        try:
            self._prepare()
        except BaseException as error:
            _log.exception("cannot start")
            self.failure = f"the learners could not be loaded ({error!r}); the log has the cause"
            self.is_starting, self.registry.not_ready = False, self.failure
            self._on_failure()
            return
        while not self._stopping.is_set():
            try:
                self._do_round()
            except Exception as error:
                is_expected = isinstance(error, StoreError | GvfError)
                _log.warning("background work failed", reason=str(error), exc_info=not is_expected)
                with self._transition:
                    if self.is_starting:
                        self.is_starting, self.registry.not_ready = False, "recovery has failed; the log has the cause"
                self._stopping.wait(_RETRY_SECONDS)
            self._stopping.wait(_MAINTENANCE_SECONDS)

    def _prepare(self) -> None:
        warm_up_common()
        self.registry.backend.wait_until_open()
        # A full collection would otherwise walk all that numba has loaded, and stall every reply meanwhile.
        gc.collect()
        gc.freeze()

    def _do_round(self) -> None:
        if self._is_owner and self._recovered != self._takeovers and not self._trouble:
            self._recover()
        if not self.registry.not_ready:
            self._maintenance.begin(hordes := self.registry.hordes())
            for runner in hordes:
                if self.registry.is_worth_retrying(runner):
                    self._maintenance.start(runner, self.registry.retry)
            self.registry.drop_strays()

    def _recover(self) -> None:
        takeover = self._takeovers
        for warning in self._store.warnings():
            _log.warning("store may lose data", reason=warning)
        self.registry.recover()
        with self._transition:
            if self._is_owner and takeover == self._takeovers and not self._stopping.is_set():
                self._recovered, self.registry.not_ready, self.is_starting = takeover, None, False
                _log.info("ready", hordes=len(self.registry.hordes()))
