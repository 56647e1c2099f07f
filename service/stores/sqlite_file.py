"""An open SQLite database and its write-ahead log, and whether both are still where they were opened."""

import os
import sqlite3
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from gvf.service.stores.sqlite_journal import Journals

if sys.platform != "win32":
    import fcntl

LOG_BYTES = 4 * 2**20
# A log that starts over keeps this much of its file, since overwriting a file is quicker than extending it.
_KEPT_LOG_BYTES = 32 * 2**20
# From SQLite's file format: the lengths of the log's header and of a frame's, and where each has its salt.
_LOG_HEADER, _LOG_SALT, _FRAME_HEADER, _FRAME_SALT, _SALT_BYTES = 32, 16, 24, 8, 8
# A commit writes at least one page, and a checkpoint makes four system calls for each.
SMALL_PAGE, LARGE_PAGE = 1024, 4096
# Rewriting a larger file would hold up the server's start.
_MOST_REWRITTEN_BYTES = 64 * 2**20
_BUSY_MILLISECONDS = 250
_APPLICATION_ID = 0x47564631
_SCHEMA = f"""
    BEGIN;
    PRAGMA application_id = {_APPLICATION_ID};
    CREATE TABLE hordes (name TEXT PRIMARY KEY, trimmed INTEGER NOT NULL, manifest BLOB);
    CREATE TABLE journal (horde TEXT, number INTEGER, entry BLOB NOT NULL, PRIMARY KEY (horde, number));
    CREATE TABLE chunks (
        horde TEXT, checkpoint TEXT, position INTEGER, chunk BLOB NOT NULL,
        PRIMARY KEY (horde, checkpoint, position)
    );
    COMMIT;
"""
# The triggers also bind an older release that deletes or restores a horde. It knows nothing of `recent`, and the
# entries that a crash had left there would later be taken for the new horde's.
_RECENT = """
    CREATE TABLE IF NOT EXISTS recent (slot INTEGER PRIMARY KEY, horde TEXT, number INTEGER, entry BLOB NOT NULL);
    CREATE TRIGGER IF NOT EXISTS recent_on_delete AFTER DELETE ON hordes
        BEGIN DELETE FROM recent WHERE horde = old.name; END;
    CREATE TRIGGER IF NOT EXISTS recent_on_restart AFTER UPDATE OF trimmed ON hordes
        WHEN new.manifest IS NOT old.manifest
        BEGIN DELETE FROM recent WHERE horde = old.name; END;
"""


class SqliteFile:
    """It has one connection, for one thread at a time.

    A second connection must never fold the log: before 3.51.3, SQLite can corrupt a database that is
    checkpointed beside a write.
    """

    def __init__(self, path: Path, fsync: bool) -> None:
        """Raises `BlockingIOError` if another server has the database open."""
        self._path, self._log_path, self._index_path = path, Path(f"{path}-wal"), Path(f"{path}-shm")
        self._fsync = fsync
        with ExitStack() as on_failure:
            self.db = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
            on_failure.callback(self.db.close)
            self._identities = {path: _identity(path)}
            self._begin_log()
            on_failure.pop_all()

    @property
    def identity(self) -> tuple[int, int] | None:
        return self._identities[self._path]

    def is_in_place(self) -> bool:
        return all(_identity(file) == identity for file, identity in self._identities.items())

    def log_is_long(self) -> bool:
        """Whether the frame that far in was written since the log last started over, which changes its salt."""
        frame = _LOG_HEADER + LOG_BYTES // self._frame_bytes * self._frame_bytes
        return bool(salt := self._salt_at(frame + _FRAME_SALT)) and salt == self._salt_at(_LOG_SALT)

    def sync_log(self) -> None:
        """May run beside a write."""
        if sys.platform == "darwin":  # There, fsync leaves the data in the drive's cache.
            fcntl.fcntl(self._log, fcntl.F_FULLFSYNC)
        elif sys.platform == "linux":  # fsync would also write the file's time, through the file system's journal.
            os.fdatasync(self._log.fileno())
        else:
            os.fsync(self._log.fileno())

    def fold(self) -> bool:
        """Copy the log into the database. False means that another program's read held part of it back."""
        _, pages, folded = self.db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
        return bool(0 <= pages == folded)

    def repage(self, size: int) -> None:
        """Rewrites the file with pages of that size, if it can. A crash leaves the old file or the new."""
        page, count, free = (self._pragma(key) for key in ("page_size", "page_count", "freelist_count"))
        if page == size or (count - free) * page > _MOST_REWRITTEN_BYTES:
            return
        with suppress(sqlite3.Error):  # Another program has the file open, or the disk is full. It works as it is.
            if self._pragma("integrity_check") != "ok":  # What is damaged is left as it was found.
                return
            self._log.close()
            self._pragma("synchronous = FULL")
            self._pragma("journal_mode = DELETE")  # In WAL mode, the size cannot change.
            if free:  # A change of size would copy every free page to the rollback journal, and there may be gigabytes.
                self.db.execute("VACUUM")
            self._pragma(f"page_size = {size}")
            self.db.execute("VACUUM")
        self._log.close()
        self._begin_log()

    def close(self) -> None:
        has_moved = _identity(self._path) != self.identity
        with suppress(sqlite3.Error):
            if self.is_in_place():  # An older release, which would not read that table, may open the file next.
                self.journals.empty_recent()
        with suppress(sqlite3.Error):
            self.fold()  # SQLite does not, where the database has been moved.
        # A log that stayed behind would be applied to whichever database took this name.
        for file in (self._log_path, self._index_path) if has_moved else ():
            if _identity(file) == self._identities[file]:
                with suppress(OSError):
                    file.unlink()
        self._log.close()
        self.db.close()

    def _begin_log(self) -> None:
        _prepare(self.db, self._fsync)
        self.journals, self._frame_bytes = Journals(self.db), _FRAME_HEADER + self._pragma("page_size")
        with ExitStack() as on_failure:
            # SQLite holds no lock on the log itself, so opening and closing it here releases none.
            self._log = on_failure.enter_context(self._log_path.open("r+b", buffering=0))
            if sys.platform != "win32":  # This keeps a second server out when the lock file has been deleted.
                fcntl.flock(self._log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            on_failure.pop_all()
        self._identities = self._identities | {file: _identity(file) for file in (self._log_path, self._index_path)}

    def _salt_at(self, offset: int) -> bytes:
        self._log.seek(offset)
        return self._log.read(_SALT_BYTES)

    def _pragma(self, text: str) -> Any:
        return next((row[0] for row in self.db.execute(f"PRAGMA {text}").fetchall()), None)


def is_another_file(path: Path, identity: tuple[int, int] | None) -> bool:
    return _identity(path) not in (None, identity)


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _prepare(db: sqlite3.Connection, fsync: bool) -> None:
    is_empty = not db.execute("SELECT 1 FROM sqlite_master").fetchone()
    if not is_empty and not _is_a_store(db):
        raise sqlite3.DatabaseError("it is another program's database")
    if is_empty:
        db.execute(f"PRAGMA page_size = {SMALL_PAGE}")
    db.execute(f"PRAGMA synchronous = {'FULL' if fsync else 'NORMAL'}")
    db.execute("PRAGMA fullfsync = ON")  # macOS needs it, and the others ignore it.
    db.execute("PRAGMA wal_autocheckpoint = 0")
    db.execute("PRAGMA secure_delete = OFF")
    db.execute(f"PRAGMA journal_size_limit = {_KEPT_LOG_BYTES}")
    if db.execute("PRAGMA journal_mode = WAL").fetchone()[0] != "wal":
        raise sqlite3.DatabaseError("SQLite cannot keep a write-ahead log there; use a local disk")
    if is_empty:
        db.executescript(_SCHEMA)
    db.executescript(_RECENT)
    # A copy may come in another journal mode, and then SQLite makes the log only at the next read.
    db.execute("SELECT 1 FROM hordes LIMIT 1").fetchall()
    # Another program that holds the file's write lock must not hold up predictions too.
    db.execute(f"PRAGMA busy_timeout = {_BUSY_MILLISECONDS}")


def _is_a_store(db: sqlite3.Connection) -> bool:
    """A copy made by way of SQL text, as `.dump` makes it, has our tables and no application id."""
    if application := db.execute("PRAGMA application_id").fetchone()[0]:
        return bool(application == _APPLICATION_ID)
    with closing(sqlite3.connect(":memory:")) as new:
        new.executescript(_SCHEMA)
        query = "SELECT sql FROM sqlite_master WHERE name NOT LIKE 'recent%' ORDER BY name"
        return db.execute(query).fetchall() == new.execute(query).fetchall()
