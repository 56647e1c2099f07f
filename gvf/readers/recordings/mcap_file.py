"""An `.mcap`: through its index if it has one, or else from the start for as far as it was written."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import zstandard
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.summary import Summary

from gvf.readers.recordings.storage import Channel, Stored

_MAGIC, _CHUNK = b"\x89MCAP0\r\n", bytes([Opcode.CHUNK])
_BLOCK = 1 << 16


class McapFile:
    def __init__(self, path: Path) -> None:
        self._path, self._size = path, path.stat().st_size
        self.unread: int | None = None
        self._lag = 0
        """The most nanoseconds by which a message is older than one that is stored before it."""
        with path.open("rb") as file:
            reader = SeekingReader(file, record_size_limit=self._size)
            self._written = _written_length(file, self._size)
            file.seek(-len(_MAGIC), 2)
            self._is_whole = file.read() == _MAGIC and self._size > len(_MAGIC)
            summary = reader.get_summary() if self._is_whole else None
        counts = summary.statistics.channel_message_counts if summary and summary.statistics else {}
        self._is_indexed = bool(summary and summary.chunk_indexes and summary.schemas and summary.channels and counts)
        if not (summary and self._is_indexed):
            summary, counts = self._survey()
        self._channels: dict[int, Channel] = {}
        self.counts = Counter[Channel]()
        for key, found in summary.channels.items():
            schema = summary.schemas.get(found.schema_id) or records.Schema(0, b"", "", "its type")
            definition = schema.data.decode(errors="replace")  # A comment may be in any encoding.
            self._channels[key] = Channel(found.topic, schema.name, found.message_encoding, schema.encoding, definition)
            self.counts[self._channels[key]] += counts.get(key, 0)

    def messages(self, topics: Collection[str]) -> Iterator[Stored]:
        for message in self._by_index(topics) if self._is_indexed else self._sorted(topics):
            yield self._channels[message.channel_id], message.log_time, message.data

    def _by_index(self, topics: Collection[str]) -> Iterator[records.Message]:
        with self._path.open("rb") as file:
            yield from (message for _, _, message in SeekingReader(file, validate_crcs=True).iter_messages(topics))

    def _sorted(self, topics: Collection[str]) -> Iterator[records.Message]:
        """The library would sort the whole file in memory. Here a message waits only while an older one may come."""
        keys = {key for key, channel in self._channels.items() if channel.topic in topics}
        waiting: list[tuple[int, int, records.Message]] = []
        for place, record in enumerate(self._records()):
            if isinstance(record, records.Message) and record.channel_id in keys:
                heapq.heappush(waiting, (record.log_time, place, record))
                while waiting and waiting[0][0] <= record.log_time - self._lag:
                    yield heapq.heappop(waiting)[2]
        yield from (message for _, _, message in sorted(waiting))

    def _survey(self) -> tuple[Summary, Counter[int]]:
        summary, counts, latest = Summary(), Counter[int](), 0
        for record in self._records():
            if isinstance(record, records.Message):
                counts[record.channel_id] += 1
                latest = max(latest, record.log_time)
                self._lag = max(self._lag, latest - record.log_time)
            elif isinstance(record, records.Schema):
                summary.schemas[record.id] = record
            elif isinstance(record, records.Channel):
                summary.channels[record.id] = record
        return summary, counts

    def _records(self) -> Iterator[records.McapRecord]:
        with self._path.open("rb") as file:
            end = 0
            try:
                for record in StreamReader(file, emit_chunks=True, record_size_limit=self._size).records:
                    if file.tell() > self._written:
                        raise EOFError
                    yield from breakup_chunk(record, True) if isinstance(record, records.Chunk) else [record]
                    end = file.tell()
            except Exception:  # A cut shows as an error of mcap, struct or a decompressor.
                if self._is_whole:
                    raise
                file.seek(end)
                opcode, length = file.read(1), int.from_bytes(file.read(8), "little")
                is_cut = opcode == _CHUNK and 0 < (left := self._written - file.tell()) < length
                saved = list(_start_of_chunk(file.read(left))) if is_cut else []
                self.unread = 0 if saved else self._size - end
                yield from saved


def _written_length(file: BinaryIO, size: int) -> int:
    """After a power cut, what never reached the disk reads as zeros, which would pass for readings."""
    for start in reversed(range(0, size, _BLOCK)):
        file.seek(start)
        if block := file.read(_BLOCK).rstrip(b"\0"):
            return start + len(block)
    return 0


def _start_of_chunk(written: bytes) -> Iterator[records.McapRecord]:
    """The chunk in which the cut falls may hold minutes of a small robot's messages."""
    with suppress(Exception):  # At the cut.
        chunk = records.Chunk.read(ReadDataStream(BytesIO(written)))
        if chunk.compression == "zstd":
            chunk.data = zstandard.ZstdDecompressor().decompressobj().decompress(chunk.data)
        if chunk.compression in ("", "zstd"):  # Those of rosbag2's presets.
            yield from StreamReader(BytesIO(chunk.data), skip_magic=True).records
