"""What each horde needs done now and then. Every chore has a thread, so no horde waits for another's."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait

import structlog

from gvf import limits
from gvf.errors import GvfError
from gvf.service.persistence.checkpoints import Checkpoints
from gvf.service.runner import HordeRunner
from gvf.service.settings import Settings
from gvf.service.stores.base import StoreError

_log = structlog.get_logger()
_Chore = Callable[[HordeRunner], object]


class Maintenance:
    def __init__(self, checkpoints: Checkpoints, settings: Settings) -> None:
        self._checkpoints, self._idle_seconds = checkpoints, settings.stream_idle_seconds
        self._threads = ThreadPoolExecutor(4 * limits.HORDES, thread_name_prefix="gvf-chore")
        self._running: dict[tuple[HordeRunner, _Chore], Future[None]] = {}

    def begin(self, hordes: Iterable[HordeRunner]) -> None:
        """Start whatever is due and not yet under way."""
        self._running = {key: future for key, future in self._running.items() if not future.done()}
        for hosted in hordes:
            for chore in self._due(hosted):
                self.start(hosted, chore)

    def start(self, hosted: HordeRunner, chore: _Chore) -> None:
        if (hosted, chore) not in self._running:
            self._running[hosted, chore] = self._threads.submit(_do, chore, hosted)

    def finish(self, hordes: Iterable[HordeRunner], seconds: float) -> None:
        """Checkpoint what has changed. Giving up loses nothing: the journal holds it all."""
        last = {self._threads.submit(_do, self._checkpoints.take, h): h for h in hordes if _is_unsaved(h)}
        for unfinished in wait(last, seconds).not_done:
            _log.warning("no time left for a last checkpoint", horde=last[unfinished].name)

    def _due(self, hosted: HordeRunner) -> list[_Chore]:
        journal = hosted.journal
        if (engine := hosted.engine) is None:
            return []
        if journal.fault or journal.is_doubted:
            return [self._checkpoints.repair]
        if hosted.home.is_misplaced(engine.state):
            return [_rehouse]
        due: list[_Chore] = [self._checkpoints.take] if self._checkpoints.is_due(hosted) else []
        # Time for which the server or its store was down is not idleness: senders could not get through.
        idle_since = time.time() - self._idle_seconds
        if max(hosted.opened_at, journal.refused_at) < idle_since and engine.idle_streams(idle_since):
            due.append(self._expire_streams)
        return due

    def _expire_streams(self, hosted: HordeRunner) -> None:
        idle_since = time.time() - self._idle_seconds
        for stream in hosted.call(lambda engine: engine.expire_streams(idle_since)):
            _log.info("stream expired", horde=hosted.name, stream=stream)


def _rehouse(hosted: HordeRunner) -> None:
    with hosted.storing:  # There is no room for a checkpoint's copy as well.
        hosted.call(lambda engine: hosted.home.rebalance(engine.state))


def _is_unsaved(hosted: HordeRunner) -> bool:
    journal = hosted.journal
    has_changed = journal.mark.head != journal.saved_mark.head
    return hosted.engine is not None and (has_changed or journal.fault is not None or journal.is_doubted)


def _do(chore: _Chore, hosted: HordeRunner) -> None:
    try:
        chore(hosted)
    except (StoreError, GvfError):
        pass  # Logged where it began, and tried again in the next round.
    except Exception:
        _log.exception("background work failed", horde=hosted.name)
        time.sleep(1.0)
