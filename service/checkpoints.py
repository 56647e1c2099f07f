"""Taking checkpoints without stalling a stream: the writer only settles and copies, and others store."""

import tempfile
import threading
import time
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import structlog

from gvf import snapshot
from gvf.engine.engine import Engine
from gvf.engine.state import State
from gvf.errors import Unavailable
from service.archive import Checkpoint, Mark
from service.hosted import HostedHorde
from service.settings import Settings
from service.stores.base import StoreError

_log = structlog.get_logger()
_JOURNAL_BYTES = 64 * 2**20
_RETRY_SECONDS = 5.0


class Checkpoints:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._copying = threading.Lock()  # One copy at a time bounds the extra memory.
        self._failed_at = -_RETRY_SECONDS

    def is_due(self, hosted: HostedHorde) -> bool:
        archive = hosted.archive
        now, saved = archive.mark, archive.saved_mark
        if now.head == saved.head or time.monotonic() - self._failed_at < _RETRY_SECONDS:
            return False
        age = time.time() - (archive.checkpoints[0].time if archive.checkpoints else hosted.opened_at)
        return (
            age >= self._settings.checkpoint_seconds
            or now.transitions - saved.transitions >= self._settings.checkpoint_transitions
            or now.size - saved.size >= _JOURNAL_BYTES
        )

    def take(self, hosted: HostedHorde) -> Checkpoint:
        """Also ends a store fault: if the store has lost data, the checkpoint becomes its fresh start."""
        with hosted.storing, self._copying:
            started, archive = time.perf_counter(), hosted.archive
            hosted.live_engine()
            try:
                fresh_start = archive.fault is not None and not archive.resolve()
                chunks, mark = _capture(hosted)
                if archive.fault is not None and not fresh_start:
                    raise StoreError(archive.fault)
                checkpoint = archive.save(chunks, mark, fresh_start)
            except StoreError as error:
                hosted.checkpoint_failures += 1
                self._failed_at = time.monotonic()
                _log.warning("checkpoint failed", horde=hosted.name, reason=str(error))
                raise Unavailable(f"the store cannot be written ({error})") from error
            hosted.checkpoint_seconds = seconds = time.perf_counter() - started
        _log.info("checkpoint saved", horde=hosted.name, bytes=checkpoint.size, seconds=round(seconds, 3))
        return checkpoint

    def repair(self, hosted: HostedHorde) -> None:
        """After a failed write, bring the store back in line with what was acknowledged."""
        with hosted.storing:
            hosted.live_engine()
            if hosted.archive.fault is not None and not hosted.archive.resolve():
                if time.monotonic() - self._failed_at < _RETRY_SECONDS:
                    return
                _log.warning("store has lost data; writing the horde again", horde=hosted.name)
                self.take(hosted)

    def export(self, hosted: HostedHorde) -> BinaryIO:
        """A snapshot in a temporary file, so that a slow download holds no copy in memory."""
        file = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            with self._copying:
                file.writelines(snapshot.to_file(_capture(hosted)[0]))
            file.seek(0)
        except BaseException:
            file.close()
            raise
        return file

    def install(self, hosted: HostedHorde, state: State) -> None:
        """Make `state` the horde's, in the store and then in memory."""

        def replace() -> None:
            # No request runs meanwhile, so the journal ends here.
            mark = hosted.archive.mark._replace(head=hosted.archive.mark.head + 1)
            hosted.archive.save(snapshot.to_chunks(state.describe(), state.learning.arrays()), mark, True)
            hosted.engine = Engine(state, hosted)

        with hosted.storing:
            hosted.between_requests(replace)


def _capture(hosted: HostedHorde) -> tuple[Iterator[bytes], Mark]:
    # Touching the pages here, and not in the writer's thread, makes its copy several times faster.
    buffer = np.full(hosted.live_engine().bytes_needed() // 8 + 16, 0.0)

    def copy(engine: Engine) -> tuple[Iterator[bytes], Mark]:
        try:
            engine.settle()
        except Unavailable:  # A snapshot is most wanted when the store is down.
            engine.state.learning.settle()
        copies, free = {}, buffer
        for name, array in engine.state.learning.arrays().items():
            if array.size > len(free):  # The horde has grown since.
                free = np.empty(array.size)
            copies[name], free = free[: array.size].reshape(array.shape), free[array.size :]
            np.copyto(copies[name], array)
        return snapshot.to_chunks(engine.state.describe(), copies), hosted.archive.mark

    return hosted.call(copy)
