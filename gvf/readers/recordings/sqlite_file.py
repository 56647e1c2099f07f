"""A ROS 2 `.db3`. rosbags' own reader ignores the write-ahead log, and fails on a type that has no definition."""

import shutil
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from pathlib import Path

from gvf.readers.recordings.storage import Channel, Stored


class SqliteFile:
    unread: int | None = None

    def __init__(self, path: Path, scratch: Callable[[], Path]) -> None:
        # `immutable` keeps SQLite from making files beside the recording, and also from reading its journal.
        self._uri = f"{_recovered(path, scratch).absolute().as_uri()}?immutable=1"
        with closing(self._connect()) as database:
            definitions = {}
            if database.execute("PRAGMA table_info(message_definitions)").fetchall():
                rows = database.execute(
                    "SELECT topic_type, encoding, encoded_message_definition FROM message_definitions"
                )
                definitions = {kind: (language, text) for kind, language, text in rows if text}
            rows = database.execute("SELECT id, name, type, serialization_format FROM topics ORDER BY id")
            self._channels = {
                key: Channel(topic, kind, encoding, *definitions.get(kind, ("", "")))
                for key, topic, kind, encoding in rows
            }
            counts = dict(database.execute("SELECT topic_id, count(*) FROM messages GROUP BY topic_id"))
        self.counts = Counter[Channel]()
        for key, channel in self._channels.items():
            self.counts[channel] += counts.get(key, 0)

    def messages(self, topics: Collection[str]) -> Iterator[Stored]:
        keys = [key for key, channel in self._channels.items() if channel.topic in topics]
        marks = ",".join("?" * len(keys))
        query = f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({marks}) ORDER BY timestamp"
        with closing(self._connect()) as database:
            for key, nanoseconds, data in database.execute(query, keys):
                yield self._channels[key], nanoseconds, data

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._uri, uri=True)
        database.text_factory = lambda text: text.decode(errors="replace")  # A comment may be in any encoding.
        return database


def _recovered(path: Path, scratch: Callable[[], Path]) -> Path:
    """A killed recorder leaves a journal. SQLite writes as it applies one, so it is given copies."""
    path = path.resolve()  # The journal is beside the file, and not beside a link to it.
    journals = {ending: Path(f"{path}{ending}") for ending in ("-wal", "-journal")}
    journals = {ending: file for ending, file in journals.items() if file.exists() and file.stat().st_size}
    if not journals:
        return path
    copy = scratch()
    for ending, file in {"": path, **journals}.items():
        shutil.copyfile(file, f"{copy}{ending}")
    with closing(sqlite3.connect(copy)) as database:
        database.execute("PRAGMA journal_mode = DELETE")
    return copy
