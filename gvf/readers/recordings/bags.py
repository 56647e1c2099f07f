"""A ROS 1 or ROS 2 bag: the messages of its files in turn, decoded."""

import errno
import functools
import shutil
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import zstandard

from gvf.errors import InvalidInput
from gvf.readers.fields import Unreadable
from gvf.readers.recordings import ROS1_FILE, ROS2_FILE
from gvf.readers.recordings.bag_folders import bag_files
from gvf.readers.recordings.definitions import ENCODINGS, decoder
from gvf.readers.recordings.mcap_file import McapFile
from gvf.readers.recordings.ros1_file import Ros1File
from gvf.readers.recordings.source import Message, Topic
from gvf.readers.recordings.sqlite_file import SqliteFile
from gvf.readers.recordings.storage import Channel, Storage

_REPAIRS = {
    "bag": "If its recording was cut short, `rosbag reindex` may mend it",
    "mcap": "`mcap recover` may save a part of it",
    "db3": 'If it is damaged, `sqlite3 FILE "PRAGMA writable_schema=on" ".clone new.db3"` may save a part of it',
}


class Bag:
    clock = "the recorder's clock"

    def __init__(self, path: Path) -> None:
        self.notes: list[str] = []
        self.topics: dict[str, Topic] = {}
        self._files: dict[Path, Storage] = {}
        for file in bag_files(path, self.notes) if path.is_dir() else [path]:
            if not file.stat().st_size:  # The recorder was killed as it began this one.
                self.notes.append(f"{file.name} is empty.")
                continue
            with _reading(file):
                self._files[file] = storage = self._open(file)
            if storage.unread is not None:
                rest = f" Its last {storage.unread:,} byte(s) cannot be read." if storage.unread else ""
                self.notes.append(f"{file.name} is cut off, and is read up to the cut.{rest}")
        counts = [pair for storage in self._files.values() for pair in storage.counts.items()]
        if counts and not any(channel.encoding in ENCODINGS for channel, _ in counts):
            raise InvalidInput(
                f"{path}: it is a file that ROS 2 did not record. Give the original bag, "
                "or export its topics as CSV or JSON Lines"
            )
        if self.notes and not any(count for _, count in counts):
            raise InvalidInput(f"{path}: it holds no whole message. {' '.join(self.notes)}")
        self._decoders: dict[Channel, Callable[[bytes], Any]] = {}
        self._take_topics(counts)

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        for file, storage in self._files.items():
            with _reading(file):
                for channel, nanoseconds, data in storage.messages(topics):
                    yield Message(channel.topic, nanoseconds / 1e9, self._decode(channel, data))

    def _take_topics(self, counts: list[tuple[Channel, int]]) -> None:
        defined, decoder_of = {c.kind: c for c, _ in counts if c.definition}, functools.cache(decoder)
        for channel, count in counts:
            # One file of a split bag may have the definition that another lacks.
            told, fault = channel if channel.definition else defined.get(channel.kind, channel), None
            try:
                self._decoders[channel] = decoder_of(channel.kind, channel.encoding, told.language, told.definition)
            except Unreadable as error:
                fault = str(error)
            topic = self.topics.get(channel.topic, Topic(channel.kind, 0, fault))
            self.topics[channel.topic] = Topic(topic.kind, topic.count + count, topic.fault and fault)

    def _decode(self, channel: Channel, data: bytes) -> Any:
        try:
            # A recorder may compress each message. One that it has not starts with a zero byte.
            if channel.encoding == "cdr" and data.startswith(zstandard.FRAME_HEADER):
                data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
            return self._decoders[channel](data)
        except Exception:  # The generated decoders fail in many ways on bytes that do not fit.
            return None

    def _open(self, file: Path) -> Storage:
        if ROS1_FILE.fullmatch(file.name):
            return Ros1File(file)
        is_mcap = _format(file) == "mcap"
        if file.suffix.lower() == ".zstd":
            with file.open("rb") as packed, (file := self._scratch()).open("wb") as unpacked:
                zstandard.ZstdDecompressor().copy_stream(packed, unpacked)
        return McapFile(file) if is_mcap else SqliteFile(file, self._scratch)

    def _scratch(self) -> Path:
        """For a temporary file, which lasts as long as this does."""
        folder = tempfile.mkdtemp(prefix="gvf-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder, "bag")


def _format(file: Path) -> str:
    return found["format"].lower() if (found := ROS2_FILE.fullmatch(file.name)) else "bag"


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise
    except Exception as error:  # Damage shows as an error of rosbags, mcap, SQLite, struct or a decompressor.
        is_full = isinstance(error, OSError) and error.errno == errno.ENOSPC
        cure = "Set TMPDIR to a folder with room for a copy of it" if is_full else _REPAIRS[_format(file)]
        cause = str(error)[:300].rstrip(".") or type(error).__name__
        raise InvalidInput(f"{file}: cannot be read as a ROS bag: {cause}. {cure}") from None
