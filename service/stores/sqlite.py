"""The embedded store: one SQLite file in WAL mode, owned through a lock file beside it.

Appends never wait for the disk unless asked to. The log is synced, and folded into the main file, from
other threads, and large work is cut into small transactions so that appends pass between them.
"""

import os
import sqlite3
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gvf.service.stores.base import Claim, Position, Store, StoreError, Unreadable, Unusable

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
_HEAD = "coalesce((SELECT max(number) FROM journal WHERE horde = name), trimmed)"
_LOG_BYTES = 16 * 2**20
_SYNC_SECONDS = 0.5
_ENTRIES_AT_ONCE = 128
_REST_SECONDS = 0.1
_BUSY_SECONDS = 0.25
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_IOERR_READ", "SQLITE_IOERR_CORRUPTFS")


class SqliteStore(Store):
    def __init__(self, path: Path, fsync: bool) -> None:
        self._path, self._fsync = path.resolve(), fsync
        self._log = Path(f"{self._path}-wal")
        self._ownership = FileLock(f"{self._path}.lock", thread_local=False)
        self._db: sqlite3.Connection | None = None
        self._writing, self._folding = threading.Lock(), threading.Lock()
        self._closing, self._unsynced = threading.Event(), False
        self._has_failed = False
        self._sync_error: Exception | None = None
        self._syncer = threading.Thread(target=self._sync_regularly, name="gvf-sqlite", daemon=True)

    def claim(self) -> Claim:
        if self._db:
            return Claim.KEPT
        try:
            self._ownership.acquire(blocking=False)
            self._db, self._folder = self._open(), self._connect()
        except Timeout:
            return Claim.REFUSED
        except (OSError, sqlite3.Error) as error:
            self._ownership.release(force=True)
            raise Unusable(f"cannot open {self._path}: {error}") from error
        self._syncer.start()
        return Claim.TAKEN

    def close(self) -> None:
        self._closing.set()
        if self._db:
            self._syncer.join()
            with self._folding, self._writing:
                self._folder.close()
                self._db.close()
                self._db = None
        self._ownership.release(force=True)

    def hordes(self) -> list[str]:
        return [name for (name,) in self._rows("SELECT name FROM hordes ORDER BY name")]

    def position(self, horde: str) -> Position:
        rows = self._rows(f"SELECT {_HEAD}, CAST(manifest AS BLOB) FROM hordes WHERE name = ?", horde)
        return Position(*rows[0]) if rows else Position(0, None)

    def append(self, horde: str, number: int, entry: bytes) -> None:
        if self._sync_error:
            raise StoreError(f"SQLite cannot write to the disk: {self._sync_error}")
        with self._transaction() as db:
            if number == 1:
                db.execute("INSERT OR IGNORE INTO hordes VALUES (?, 0, NULL)", (horde,))
            query = f"INSERT INTO journal SELECT name, ?, ? FROM hordes WHERE name = ? AND {_HEAD} = ?"
            if not db.execute(query, (number, entry, horde, number - 1)).rowcount:
                raise StoreError(f"entry {number} does not follow the journal's last")

    def entries(self, horde: str, after: int) -> Iterator[tuple[int, bytes]]:
        query = "SELECT number, CAST(entry AS BLOB) FROM journal WHERE horde = ? AND number > ? ORDER BY number"
        while rows := self._rows(f"{query} LIMIT 16", horde, after):
            yield from rows
            after = rows[-1][0]

    def truncate(self, horde: str, head: int) -> None:
        self._rows("DELETE FROM journal WHERE horde = ? AND number > ?", horde, head)

    def put_chunk(self, horde: str, checkpoint: str, position: int, chunk: bytes) -> None:
        self._rows("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?)", horde, checkpoint, position, chunk)
        self._fold_if_long()

    def chunk(self, horde: str, checkpoint: str, position: int) -> bytes | None:
        query = "SELECT CAST(chunk AS BLOB) FROM chunks WHERE horde = ? AND checkpoint = ? AND position = ?"
        return next((chunk for (chunk,) in self._rows(query, horde, checkpoint, position)), None)

    def switch(self, horde: str, manifest: bytes, restart_at: int | None = None) -> None:
        with self._transaction() as db:
            db.execute("INSERT OR IGNORE INTO hordes VALUES (?, 0, NULL)", (horde,))
            db.execute(
                "UPDATE hordes SET manifest = ?, trimmed = coalesce(?, trimmed) WHERE name = ?",
                (manifest, restart_at, horde),
            )
            if restart_at is not None:
                db.execute("DELETE FROM journal WHERE horde = ?", (horde,))

    def sweep(self, horde: str, checkpoints: Collection[str], trim_through: int) -> None:
        for row, checkpoint in self._rows("SELECT rowid, checkpoint FROM chunks WHERE horde = ?", horde):
            if checkpoint not in checkpoints:
                self._rows("DELETE FROM chunks WHERE rowid = ?", row)
                time.sleep(0.0005)
        ((first,),) = self._rows(
            "SELECT coalesce(min(number), ?) FROM journal WHERE horde = ?", trim_through + 1, horde
        )
        for start in range(first, trim_through + 1, _ENTRIES_AT_ONCE):
            through = min(start + _ENTRIES_AT_ONCE - 1, trim_through)
            with self._transaction() as db:
                db.execute("DELETE FROM journal WHERE horde = ? AND number <= ?", (horde, through))
                db.execute("UPDATE hordes SET trimmed = ? WHERE name = ?", (through, horde))
            time.sleep(0.0005)

    def delete(self, horde: str) -> None:
        self._rows("DELETE FROM hordes WHERE name = ?", horde)
        ((last,),) = self._rows("SELECT coalesce(max(number), 0) FROM journal WHERE horde = ?", horde)
        self.sweep(horde, (), last)

    def leftovers(self) -> list[str]:
        query = "SELECT horde FROM chunks UNION SELECT horde FROM journal EXCEPT SELECT name FROM hordes"
        return [name for (name,) in self._rows(query)]

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self._path, check_same_thread=False)
        db.execute(f"PRAGMA synchronous = {'FULL' if self._fsync else 'NORMAL'}")
        db.execute("PRAGMA wal_autocheckpoint = 0")
        db.execute("PRAGMA secure_delete = OFF")
        db.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES}")
        return db

    def _open(self) -> sqlite3.Connection:
        db = self._connect()
        is_empty = not db.execute("SELECT 1 FROM sqlite_master").fetchone()
        if not is_empty and db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            db.close()
            raise sqlite3.DatabaseError("it is another program's database")
        db.execute("PRAGMA journal_mode = WAL")
        if is_empty:
            db.executescript(_SCHEMA)
        # Another program that holds the file's write lock must not hold up predictions too.
        db.execute(f"PRAGMA busy_timeout = {1000 * _BUSY_SECONDS:.0f}")
        return db

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._writing:
            if self._db is None:
                raise StoreError("this server does not own the store")
            try:
                with self._db:
                    yield self._db
                    self._unsynced |= self._db.in_transaction
            except sqlite3.Error as error:
                self._has_failed = True
                is_damage = getattr(error, "sqlite_errorname", "").startswith(_DAMAGE)
                raise (Unreadable if is_damage else StoreError)(f"SQLite: {error}") from error

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._transaction() as db:
            return db.execute(query, values).fetchall()

    def _sync_regularly(self) -> None:
        while not self._closing.wait(_SYNC_SECONDS):
            try:
                with self._writing:
                    unsynced, self._unsynced = self._unsynced, False
                if unsynced or self._sync_error:
                    # SQLite holds no lock on the log file itself, so opening and closing it here is safe.
                    with self._log.open("r+b") as log:
                        os.fsync(log.fileno())
                self._sync_error = None
            except OSError as error:
                self._sync_error = error
            # On a full disk this fails while the log still has room, and appends report it when it has none.
            with suppress(StoreError):
                self._fold_if_long()

    def _fold_if_long(self) -> None:
        try:
            with self._folding:
                # A log that cannot grow can still start over.
                if self._db and (self._has_failed or self._log.stat().st_size > _LOG_BYTES):
                    self._has_failed = False
                    # The log starts over only once all of it is folded in. Two passes beside the appends leave
                    # little for the last one, which holds them back, and a rest lets the disk do that one quickly.
                    self._folder.execute("PRAGMA wal_checkpoint(PASSIVE)")
                    time.sleep(_REST_SECONDS)
                    self._folder.execute("PRAGMA wal_checkpoint(PASSIVE)")
                    with self._writing:
                        self._folder.execute("PRAGMA wal_checkpoint(PASSIVE)")
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"SQLite: {error}") from error
