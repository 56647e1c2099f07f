"""The hordes' journals in a SQLite file, laid out so that a small entry costs one page of the write-ahead log.

A commit writes every page that it has touched, whole. A new row of `journal` touches its table and its index, often
their parents and the list of free pages too, and is written again when it is removed. So a small entry overwrites a
row of `recent` instead. Once all those rows are used, each horde's entries there become one compressed row of
`journal`, a *bundle*, which has the number of its last entry.

An entry in `recent` is *waiting* if it is above the horde's last row in `journal`. The others there are spent.
"""

import itertools
import sqlite3
from collections.abc import Sequence
from contextlib import suppress

import msgpack
import zstandard

from gvf.service.stores.base import Position, Unreadable

RECENT_ROWS = 128
_ROW_OVERHEAD = 64
_BUNDLE = b"\x89bundle\r\n\x1a\n"
_LAST_ROW = "coalesce((SELECT max(number) FROM journal WHERE horde = name), trimmed)"
_WAITING = f"recent JOIN hordes ON name = horde AND number > {_LAST_ROW}"
_HEAD = f"max({_LAST_ROW}, (SELECT coalesce(max(number), 0) FROM recent WHERE horde = name))"
_OVERWRITE = "REPLACE INTO recent VALUES (?, ?, ?, ?)"
_ADD = "REPLACE INTO journal VALUES (?, ?, ?)"


class Journals:
    """For one thread at a time. Every write but `append` belongs in a transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._small_bytes: int = db.execute("PRAGMA page_size").fetchone()[0] - _ROW_OVERHEAD
        self._free_rows = 0
        self._last: dict[str, tuple[int, bool]] = {}
        """Each horde's last number where that is certain, and whether that entry went to `recent`."""

    def position(self, horde: str) -> Position:
        row = self._db.execute(
            f"SELECT {_HEAD}, CAST(manifest AS BLOB) FROM hordes WHERE name = ?", (horde,)
        ).fetchone()
        return Position(*row) if row else Position(0, None)

    def append(self, horde: str, number: int, entry: bytes) -> bool:
        """Commits it. False means that the number is not the next."""
        last, is_waiting = self._last.pop(horde, (None, False))
        is_known = last == number - 1
        is_small = len(entry) + len(horde) <= self._small_bytes and not entry.startswith(_BUNDLE)
        if is_known and is_small:
            if not self._free_rows:
                self.bundle()
                self._free_rows = RECENT_ROWS
            self._free_rows -= 1
            self._db.execute(_OVERWRITE, (self._free_rows, horde, number, entry))
        elif is_known and not is_waiting:
            self._db.execute(_ADD, (horde, number, _packed([entry])))
        else:
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                if number != self.position(horde).head + 1:
                    return False
                self._db.execute("INSERT OR IGNORE INTO hordes VALUES (?, 0, NULL)", (horde,))
                self.bundle(horde)
                self._db.execute(_ADD, (horde, number, _packed([entry])))
        self._last[horde] = number, is_known and is_small
        return True

    def some_entries(self, horde: str, after: int) -> list[tuple[int, bytes]]:
        """The next few."""
        selection = "SELECT number, CAST(entry AS BLOB) FROM {} WHERE horde = :horde AND number > :after"
        query = f"{selection.format('journal')} UNION ALL {selection.format(_WAITING)} ORDER BY number LIMIT 16"
        rows = self._db.execute(query, {"horde": horde, "after": after}).fetchall()
        return [(number, entry) for row in rows for number, entry in _unpacked(*row) if number > after]

    def truncate(self, horde: str, head: int) -> None:
        self._last.pop(horde, None)
        if head:
            self.split(horde, head)
        for table in ("journal", "recent"):
            self._db.execute(f"DELETE FROM {table} WHERE horde = ? AND number > ?", (horde, head))

    def trim(self, horde: str, through: int) -> None:
        """After a `split`, at that entry or a later one."""
        for table in ("journal", "recent"):
            self._db.execute(f"DELETE FROM {table} WHERE horde = ? AND number <= ?", (horde, through))
        self._db.execute("UPDATE hordes SET trimmed = ? WHERE name = ?", (through, horde))

    def forget(self, horde: str) -> None:
        """Leaves only its rows in `journal`, which can be many, and count for nothing without the horde."""
        self._last.pop(horde, None)
        self._db.execute("DELETE FROM hordes WHERE name = ?", (horde,))

    def split(self, horde: str, number: int) -> None:
        """Makes a row of `journal` end at this entry, so that those on one side of it can be deleted."""
        self.bundle(horde)
        query = (
            "SELECT number, CAST(entry AS BLOB) FROM journal WHERE horde = ? AND number >= ? ORDER BY number LIMIT 1"
        )
        for last, row in self._db.execute(query, (horde, number)).fetchall():
            with suppress(Unreadable):  # A damaged bundle must not keep its journal from being trimmed.
                entries, later = [entry for _, entry in _unpacked(last, row)], last - number
                if 0 < later < len(entries):
                    halves = (number, entries[:-later]), (last, entries[-later:])
                    self._db.executemany(_ADD, [(horde, end, _packed(half)) for end, half in halves])

    def bundle(self, only: str | None = None) -> None:
        """Copies the waiting entries to `journal`, which leaves them spent."""
        query = f"SELECT horde, number, CAST(entry AS BLOB) FROM {_WAITING} WHERE horde = coalesce(?, horde)"
        waiting = sorted(self._db.execute(query, (only,)))
        values: list[object] = []
        for horde, rows in itertools.groupby(waiting, lambda row: row[0]):
            _, numbers, entries = zip(*rows, strict=True)
            values += horde, numbers[-1], _packed(entries)
        if values:  # As one statement, since each commit would write the table's last pages again.
            self._db.execute(_ADD + ", (?, ?, ?)" * (len(values) // 3 - 1), values)

    def empty_recent(self) -> None:
        self.bundle()
        self._db.execute("DELETE FROM recent")


def _packed(entries: Sequence[bytes]) -> bytes:
    if len(entries) == 1 and not entries[0].startswith(_BUNDLE):
        return entries[0]
    return _BUNDLE + zstandard.compress(msgpack.packb(entries), 1)


def _unpacked(last: int, row: bytes) -> list[tuple[int, bytes]]:
    if not row.startswith(_BUNDLE):
        return [(last, row)]
    try:
        # As a stream, since `decompress` would allocate whatever size a damaged frame states.
        entries = msgpack.unpackb(zstandard.ZstdDecompressor().decompressobj().decompress(row[len(_BUNDLE) :]))
        if not entries or not all(type(entry) is bytes for entry in entries):
            raise ValueError("it is no list of entries")
        return list(enumerate(entries, last - len(entries) + 1))
    except (zstandard.ZstdError, ValueError, TypeError) as error:
        raise Unreadable(f"the journal entries up to {last} are damaged: {error}") from error
