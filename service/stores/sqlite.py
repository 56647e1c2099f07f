"""The embedded store: one SQLite file in WAL mode, owned through a lock file beside it.

Appends do not wait for the disk unless asked to: another thread syncs the log. They do wait while the log is
folded into the main file, so it is kept short. Large work is cut into small transactions, which let appends by.
"""

import sqlite3
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gvf.service.stores.base import GRACE_SECONDS, Claim, Position, Store, StoreError, Unreadable, Unusable
from gvf.service.stores.sqlite_file import LARGE_PAGE, SMALL_PAGE, SqliteFile, is_another_file

_SYNC_SECONDS = 0.5
_ENTRIES_AT_ONCE, _CHUNKS_AT_ONCE = 128, 4
# Such a horde's checkpoints are most of what is written, and small pages would make them take twice as long.
_LARGE_HORDE_BYTES = 64 * 2**20
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_IOERR_READ", "SQLITE_IOERR_CORRUPTFS")
_NOT_OURS = "this server does not own the store"


class SqliteStore(Store):
    def __init__(self, path: Path, fsync: bool) -> None:
        self._path, self._fsync = path.resolve(), fsync
        self._ownership = FileLock(f"{self._path}.lock", thread_local=False)
        self._file: SqliteFile | None = None
        self._trouble = _NOT_OURS
        """Why calls fail while no file is open."""
        self._is_owner, self._waits_until = False, 0.0
        self._identity: tuple[int, int] | None = None
        # Take `_syncing` first. The file is closed under both.
        self._syncing, self._writing = threading.Lock(), threading.Lock()
        self._repaging = threading.Lock()
        """Held while the log is gone on purpose. Take it before the others."""
        self._closing = threading.Event()
        self._is_unsynced = self._wants_folding = False
        self._sync_error: Exception | None = None
        self._syncer = threading.Thread(target=self._sync_regularly, name="gvf-sqlite", daemon=True)

    @property
    def has_lapsed(self) -> bool:
        return self._file is None

    def claim(self) -> Claim:
        with self._repaging:
            if self._file and self._file.is_in_place():
                return Claim.KEPT
        if self._is_owner:
            self._reopen()
            return Claim.REGAINED
        # If the files have gone, the owner's memory is the only copy, so a standby lets it write them first.
        if time.monotonic() < self._waits_until and not self._path.exists():
            return Claim.REFUSED
        if not self._open():
            self._waits_until = time.monotonic() + GRACE_SECONDS
            return Claim.REFUSED
        self._is_owner = True
        self._syncer.start()
        return Claim.TAKEN

    def close(self) -> None:
        self._closing.set()
        if self._is_owner:
            self._syncer.join()
        self._close_file(_NOT_OURS)
        self._ownership.release(force=True)

    def suit(self, horde_bytes: int) -> None:
        with self._repaging, self._syncing, self._writing:
            if (file := self._file) and file.is_in_place():
                try:
                    file.repage(LARGE_PAGE if horde_bytes >= _LARGE_HORDE_BYTES else SMALL_PAGE)
                except (OSError, sqlite3.Error) as error:  # The next claim opens it again.
                    self._file, self._trouble = None, f"SQLite: {error}"
                    file.close()

    def hordes(self) -> list[str]:
        return [name for (name,) in self._rows("SELECT name FROM hordes ORDER BY name")]

    def position(self, horde: str) -> Position:
        with self._transaction() as file:
            return file.journals.position(horde)

    def append(self, horde: str, number: int, entry: bytes) -> None:
        if self._sync_error:
            raise StoreError(f"SQLite cannot write to the disk: {self._sync_error}")
        with self._writing:
            try:
                is_added = self._open_file().journals.append(horde, number, entry)
            except sqlite3.Error as error:
                raise self._failure(error) from error
            self._is_unsynced = True
        if not is_added:
            raise StoreError(f"entry {number} does not follow the journal's last")

    def entries(self, horde: str, after: int) -> Iterator[tuple[int, bytes]]:
        while True:
            with self._transaction() as file:
                entries = file.journals.some_entries(horde, after)
            if not entries:
                return
            yield from entries
            after = entries[-1][0]

    def truncate(self, horde: str, head: int) -> None:
        with self._transaction() as file:
            file.journals.truncate(horde, head)

    def put_chunk(self, horde: str, checkpoint: str, position: int, chunk: bytes) -> None:
        self._rows("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?)", horde, checkpoint, position, chunk)
        self._fold_if_due()

    def chunk(self, horde: str, checkpoint: str, position: int) -> bytes | None:
        query = "SELECT CAST(chunk AS BLOB) FROM chunks WHERE horde = ? AND checkpoint = ? AND position = ?"
        return next((chunk for (chunk,) in self._rows(query, horde, checkpoint, position)), None)

    def switch(self, horde: str, manifest: bytes, restart_at: int | None = None) -> None:
        with self._transaction() as file:
            file.db.execute("INSERT OR IGNORE INTO hordes VALUES (?, 0, NULL)", (horde,))
            # Setting both columns in one statement would trigger the removal of the horde's entries in `recent`.
            file.db.execute("UPDATE hordes SET manifest = ? WHERE name = ?", (manifest, horde))
            if restart_at is not None:
                file.db.execute("UPDATE hordes SET trimmed = ? WHERE name = ?", (restart_at, horde))
                file.journals.truncate(horde, 0)
        # The main file then holds the checkpoint, so a copy of it alone does too.
        self._wants_folding = True
        with suppress(StoreError):  # The checkpoint is safe in the log, and folding is tried again.
            self._fold_if_due()

    def sweep(self, horde: str, checkpoints: Collection[str], trim_through: int) -> None:
        stored = self._rows("SELECT rowid, checkpoint FROM chunks WHERE horde = ?", horde)
        rows = [(row,) for row, checkpoint in stored if checkpoint not in checkpoints]
        for start in range(0, len(rows), _CHUNKS_AT_ONCE):
            with self._transaction() as file:
                file.db.executemany("DELETE FROM chunks WHERE rowid = ?", rows[start : start + _CHUNKS_AT_ONCE])
            time.sleep(0.0005)
        if trim_through:
            with self._transaction() as file:
                file.journals.split(horde, trim_through)
        ((first,),) = self._rows(
            "SELECT coalesce(min(number), ?) FROM journal WHERE horde = ?", trim_through + 1, horde
        )
        for start in range(first, trim_through + 1, _ENTRIES_AT_ONCE):
            through = min(start + _ENTRIES_AT_ONCE - 1, trim_through)
            with self._transaction() as file:
                file.journals.trim(horde, through)
            time.sleep(0.0005)

    def delete(self, horde: str) -> None:
        with self._transaction() as file:
            file.journals.forget(horde)
        ((last,),) = self._rows("SELECT coalesce(max(number), 0) FROM journal WHERE horde = ?", horde)
        self.sweep(horde, (), last)

    def leftovers(self) -> list[str]:
        query = "SELECT horde FROM chunks UNION SELECT horde FROM journal EXCEPT SELECT name FROM hordes"
        return [name for (name,) in self._rows(query)]

    def _open(self) -> bool:
        """False means that another server has the store."""
        try:
            self._ownership.acquire(blocking=False)
            self._file = SqliteFile(self._path, self._fsync)
        except (OSError, sqlite3.Error) as error:
            self._ownership.release(force=True)
            if isinstance(error, Timeout | BlockingIOError):
                return False
            raise Unusable(f"cannot open {self._path}: {error}") from error
        self._identity = self._file.identity
        return True

    def _reopen(self) -> None:
        """The files were moved or deleted. A database that has taken their place is not ours to overwrite."""
        is_replaced = is_another_file(self._path, self._identity)
        self._close_file(f"{self._path} was {'replaced' if is_replaced else 'moved or deleted'} while the server ran")
        if is_replaced:
            self._identity = None  # A later file may be given the old one's number.
            raise StoreError(f"{self._trouble}. Restart the server to use that file, or move it away")
        if not Path(self._ownership.lock_file).exists():
            self._ownership.release(force=True)
        if not self._open():
            self._identity = None  # What is there is now the other server's.
            raise StoreError(f"{self._trouble}, and another server has the store now")

    def _close_file(self, reason: str) -> None:
        with self._syncing, self._writing:
            if self._file:
                self._file.close()
            self._file, self._trouble = None, reason

    def _open_file(self) -> SqliteFile:
        if self._file is None:
            raise StoreError(self._trouble)
        return self._file

    def _failure(self, error: sqlite3.Error) -> StoreError:
        self._wants_folding = True  # A log that cannot grow can still start over.
        is_damage = getattr(error, "sqlite_errorname", "").startswith(_DAMAGE)
        return (Unreadable if is_damage else StoreError)(f"SQLite: {error}")

    @contextmanager
    def _transaction(self) -> Iterator[SqliteFile]:
        with self._writing:
            db = (file := self._open_file()).db
            changes = db.total_changes
            try:
                with db:
                    db.execute("BEGIN")
                    yield file
            except sqlite3.Error as error:
                raise self._failure(error) from error
            self._is_unsynced |= db.total_changes != changes

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._transaction() as file:
            return file.db.execute(query, values).fetchall()

    def _sync_regularly(self) -> None:
        while not self._closing.wait(_SYNC_SECONDS):
            with self._writing:
                is_unsynced, self._is_unsynced = self._is_unsynced, False
            try:
                with self._syncing:
                    if self._file and (is_unsynced or self._sync_error):
                        self._file.sync_log()
                self._sync_error = None
            except OSError as error:
                self._sync_error = error
            # On a full disk this fails while the log still has room, and appends report it when it has none.
            with suppress(StoreError):
                self._fold_if_due()

    def _fold_if_due(self) -> None:
        try:
            with self._syncing:
                if self._file and (self._wants_folding or self._file.log_is_long()):
                    self._file.sync_log()  # Folding begins with this, and here no append waits for it.
                    with self._writing:
                        self._wants_folding = not self._file.fold()
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"SQLite: {error}") from error
