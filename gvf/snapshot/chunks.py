"""The chunks of a snapshot: how they are sealed, written, and kept in a file."""

import math
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

import msgpack
import numpy as np
import zstandard
from numpy.typing import NDArray

from gvf.engine.learning.learning import ArrayName
from gvf.errors import InvalidInput, shown
from gvf.learners.records import as_bytes, describe

FORMAT = 3
"""Of journals too."""
MAGIC = b"\x89GVF\r\n\x1a\n"
CHUNK_BYTES = 2**20
# A positive level also codes bytes by their frequency, which takes six times as long and saves little on weights.
_LEVEL = -1
_LARGEST_CHUNK = 2**28
_UINT32 = struct.Struct("<I")

Array = NDArray[Any]


class ArrayType(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


ArrayTypes = dict[ArrayName, ArrayType]
Traces = list[tuple[str, str]]
"""The pairs of a bank and a stream that have traces."""


class Damaged(InvalidInput):
    """Stored bytes are not what was written."""


def seal(position: int, payload: bytes | memoryview) -> bytes:
    return _UINT32.pack(zlib.crc32(payload, position & 0xFFFFFFFF)) + payload


def unseal(position: int, sealed: bytes, what: str) -> memoryview:
    payload = memoryview(sealed)[_UINT32.size :]
    if sealed[: _UINT32.size] != _UINT32.pack(zlib.crc32(payload, position & 0xFFFFFFFF)):
        raise Damaged(f"{what} {position} is damaged: its checksum does not match")
    return payload


def to_chunks(description: Mapping[str, Any], arrays: Mapping[ArrayName, Array]) -> Iterator[bytes]:
    """Takes `State.describe()` and the settled `Learning.arrays()`, or copies of them."""
    return stream_chunks(description, types_of(arrays), arrays.values())


def stream_chunks(description: Mapping[str, Any], types: ArrayTypes, blocks: Iterable[Array]) -> Iterator[bytes]:
    """A block is the next array, or the next part of it."""
    dtypes: dict[np.dtype[Any], int] = {}
    arrays = [(name, shape, dtypes.setdefault(dtype, len(dtypes))) for name, (shape, dtype) in types.items()]
    layout = {"types": [*map(describe, dtypes)], "arrays": arrays, "compressed": True}
    yield seal(0, msgpack.packb({"format": FORMAT, **description, **layout}))
    compressor = zstandard.ZstdCompressor(_LEVEL)
    for position, piece in enumerate(_pieces(blocks), start=1):
        yield seal(position, compressor.compress(piece))


class Contents:
    """What the chunks after the header hold, one after another."""

    def __init__(self, chunks: Iterator[bytes], is_compressed: bool) -> None:
        self._chunks, self._position, self._unread = chunks, 0, memoryview(b"")
        self.is_compressed, self._decompressor = is_compressed, zstandard.ZstdDecompressor()

    def read_into(self, target: memoryview) -> None:
        while len(target):
            piece = self._piece(len(target))
            target[: len(piece)] = piece
            target = target[len(piece) :]

    def read(self, size: int) -> bytearray:
        """It grows with what there really is, since the size is the header's word alone."""
        found = bytearray()
        while len(found) < size:
            found += self._piece(size - len(found))
        return found

    def finish(self) -> None:
        if len(self._unread) or next(self._chunks, None) is not None:
            raise Damaged("there is more data after the last chunk")

    def _piece(self, most: int) -> memoryview:
        if not len(self._unread):
            chunk, self._position = next(self._chunks, b""), self._position + 1
            if len(chunk) <= _UINT32.size:
                raise Damaged(f"chunk {self._position} is missing or cut short")
            self._unread = unseal(self._position, chunk, "chunk")
            if self.is_compressed:
                self._unread = self._decompressed(self._unread)
        piece, self._unread = self._unread[:most], self._unread[most:]
        return piece

    def _decompressed(self, frame: memoryview) -> memoryview:
        with suppress(zstandard.ZstdError):
            if 0 < zstandard.frame_content_size(frame) <= CHUNK_BYTES:  # That much is allocated, on the frame's word.
                return memoryview(self._decompressor.decompress(frame, allow_extra_data=False))
        raise Damaged(f"chunk {self._position} is damaged: it is not one Zstandard frame of at most 1 MiB")


def types_of(arrays: Mapping[ArrayName, Array]) -> ArrayTypes:
    return {name: ArrayType(array.shape, array.dtype) for name, array in arrays.items()}


def to_file(chunks: Iterable[bytes]) -> Iterator[bytes]:
    yield MAGIC
    for chunk in chunks:
        yield _UINT32.pack(len(chunk)) + chunk


def from_file(file: BinaryIO) -> Iterator[bytes]:
    if (start := file.read(len(MAGIC))) != MAGIC:
        raise Damaged(f"snapshot: expected a file saved from a horde, got one that starts with {shown(start)}")
    while prefix := file.read(_UINT32.size):
        size = int.from_bytes(prefix, "little")
        if len(chunk := file.read(min(size, _LARGEST_CHUNK))) != size:
            raise Damaged("snapshot: the file ends in the middle of a chunk")
        yield chunk


def _pieces(arrays: Iterable[Array]) -> Iterator[bytes | memoryview]:
    """Small arrays share a piece."""
    parts: list[memoryview] = []
    room = CHUNK_BYTES
    for array in arrays:
        rest = as_bytes(array).data
        while len(rest) >= room:
            yield b"".join([*parts, rest[:room]]) if parts else rest[:room]
            parts, room, rest = [], CHUNK_BYTES, rest[room:]
        if len(rest):
            parts.append(rest)
            room -= len(rest)
    if parts:
        yield b"".join(parts)
