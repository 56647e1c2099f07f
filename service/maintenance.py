"""What each horde needs done now and then. Every task has a thread, so no horde waits for another's."""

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
_Task = Callable[[HordeRunner], object]


class Maintenance:
    def __init__(self, checkpoints: Checkpoints, settings: Settings) -> None:
        self._checkpoints, self._idle_seconds = checkpoints, settings.stream_idle_seconds
        self._threads = ThreadPoolExecutor(4 * limits.HORDES, thread_name_prefix="gvf-maintenance")
        self._running: dict[tuple[HordeRunner, _Task], Future[None]] = {}

    def begin(self, hordes: Iterable[HordeRunner]) -> None:
        """Start whatever is due and not yet under way."""
        self._running = {key: future for key, future in self._running.items() if not future.done()}
        for runner in hordes:
            for task in self._due(runner):
                self.start(runner, task)

    def start(self, runner: HordeRunner, task: _Task) -> None:
        if (runner, task) not in self._running:
            self._running[runner, task] = self._threads.submit(_do, task, runner)

    def finish(self, hordes: Iterable[HordeRunner], seconds: float) -> None:
        """Checkpoint what has changed. Giving up loses nothing: the journal holds it all."""
        last = {self._threads.submit(_do, self._checkpoints.take, h): h for h in hordes if _is_unsaved(h)}
        for unfinished in wait(last, seconds).not_done:
            _log.warning("no time left for a last checkpoint", horde=last[unfinished].name)

    def _due(self, runner: HordeRunner) -> list[_Task]:
        journal = runner.journal
        if (engine := runner.engine) is None:
            return []
        if journal.fault or journal.needs_verifying:
            return [self._checkpoints.repair]
        if runner.backend.is_misplaced(engine.state):
            return [_rebalance]
        due: list[_Task] = [self._checkpoints.take] if self._checkpoints.is_due(runner) else []
        if runner.may_await_fit:
            due.append(HordeRunner.serve_awaited)
        # Time for which the server or its store was down is not idleness: senders could not get through.
        idle_since = time.time() - self._idle_seconds
        if max(runner.opened_at, journal.refused_at) < idle_since and engine.idle_streams(idle_since):
            due.append(self._expire_streams)
        return due

    def _expire_streams(self, runner: HordeRunner) -> None:
        idle_since = time.time() - self._idle_seconds
        for stream in runner.call(lambda engine: engine.expire_streams(idle_since)):
            _log.info("stream expired", horde=runner.name, stream=stream)


def _rebalance(runner: HordeRunner) -> None:
    with runner.storing:  # There is no room for a checkpoint's copy as well.
        runner.call(lambda engine: runner.backend.rebalance(engine.state))


def _is_unsaved(runner: HordeRunner) -> bool:
    journal = runner.journal
    has_changed = journal.position.head != journal.saved_position.head
    return runner.engine is not None and (has_changed or journal.fault is not None or journal.needs_verifying)


def _do(task: _Task, runner: HordeRunner) -> None:
    try:
        task(runner)
    except (StoreError, GvfError):
        pass  # Logged where it began, and tried again in the next round.
    except Exception:
        _log.exception("background work failed", horde=runner.name)
        time.sleep(1.0)
