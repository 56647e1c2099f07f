"""A horde's state as checksummed chunks: the one format of checkpoints and of snapshot files.

Chunk 0 is msgpack: the format's version, the spec, the streams, and each array's name and shape. The others
are those arrays in order, as little-endian float64, cut at 1 MiB. A chunk starts with the CRC-32 of the
rest, seeded with its position. A file is `MAGIC`, then each chunk after its length as a 32-bit integer.
"""

import struct
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, BinaryIO

import msgpack

from gvf import limits
from gvf.engine.plan import Plan
from gvf.engine.state import State
from gvf.errors import InvalidInput, TooLarge, shown
from gvf.spec.merge import merge
from gvf.spec.validation import validate_spec
from learners.kernel import Floats

FORMAT = 1
MAGIC = b"\x89GVF\r\n\x1a\n"
_CHUNK_BYTES = 2**20
_LARGEST_CHUNK = 2**28
_UINT32 = struct.Struct("<I")


class Damaged(InvalidInput):
    """Stored bytes are not what was written."""


def seal(position: int, payload: bytes | memoryview) -> bytes:
    return _UINT32.pack(zlib.crc32(payload, position & 0xFFFFFFFF)) + payload


def unseal(position: int, sealed: bytes, what: str) -> memoryview:
    payload = memoryview(sealed)[_UINT32.size :]
    if sealed[: _UINT32.size] != _UINT32.pack(zlib.crc32(payload, position & 0xFFFFFFFF)):
        raise Damaged(f"{what} {position} is damaged: its checksum does not match")
    return payload


def to_chunks(description: Mapping[str, Any], arrays: Mapping[tuple[str, ...], Floats]) -> Iterator[bytes]:
    """Takes `State.describe()` and the settled `Learning.arrays()`, or copies of them."""
    listed = [[list(name), list(array.shape)] for name, array in arrays.items()]
    yield seal(0, msgpack.packb({"format": FORMAT, **description, "arrays": listed}))
    for position, piece in enumerate(_pieces(arrays.values()), start=1):
        yield seal(position, piece)


def from_chunks(chunks: Iterable[bytes], reserve: Callable[[int], None]) -> State:
    """`reserve` is told the memory needed, and may refuse it, before any is allocated."""
    remaining = iter(chunks)
    try:
        state, arrays = _empty_state(msgpack.unpackb(unseal(0, next(remaining, b""), "chunk")), reserve)
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise Damaged(f"the snapshot's header is not valid: {shown(str(error))}") from error
    for position, piece in enumerate(_pieces(arrays), start=1):
        chunk = next(remaining, b"")
        if len(chunk) != _UINT32.size + len(piece):
            raise Damaged(f"chunk {position} is missing or cut short")
        piece[:] = unseal(position, chunk, "chunk")
    if next(remaining, None) is not None:
        raise Damaged("there is more data after the last chunk")
    return state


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


def _empty_state(header: dict[str, Any], reserve: Callable[[int], None]) -> tuple[State, list[Floats]]:
    if header["format"] != FORMAT:
        raise InvalidInput(f"snapshot: expected format {FORMAT}, got {shown(header['format'])}; upgrade gvf-server")
    _check_header(header)
    plan = Plan(merge(None, validate_spec(header["spec"])))
    traces = dict.fromkeys((name[1], name[2]) for name, _ in header["arrays"] if name[0] == "traces")
    reserve(plan.bytes_needed(len(header["streams"]), len({stream for _, stream in traces})))
    state = State.described_by(header, plan, traces)
    arrays = state.learning.arrays()
    listed = {tuple(name): tuple(shape) for name, shape in header["arrays"]}
    if listed != {name: array.shape for name, array in arrays.items()}:
        raise ValueError("its arrays do not fit its spec")
    if not all(array.flags.c_contiguous for array in arrays.values()):
        raise RuntimeError("an array of the state is not contiguous, so it cannot be filled in place")
    return state, [arrays[name] for name in listed]


def _check_header(header: dict[str, Any]) -> None:
    """A snapshot is input like any other, and is held to the limits that requests are."""
    if len(header["streams"]) > limits.STREAMS:
        raise TooLarge(f"snapshot: {len(header['streams']):,} streams is over the limit of {limits.STREAMS:,}")
    for name in header["streams"]:
        limits.check_name("stream", name)
    if not all(0 <= count < 2**62 for count in header["counts"].values()):
        raise ValueError("a count is out of range")


def _pieces(arrays: Iterable[Floats]) -> Iterator[memoryview]:
    for array in arrays:
        whole = array.reshape(-1).view("u1").data
        for start in range(0, len(whole), _CHUNK_BYTES):
            yield whole[start : start + _CHUNK_BYTES]
