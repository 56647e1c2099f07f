"""A horde's state as checksummed chunks: the one format of checkpoints and of snapshot files.

Chunk 0 is msgpack: the format's version, the spec, the streams, and each array's name, shape and type. The type of an
array of records names their fields. An array or a field that is not stored starts as it does in a new horde. The other
chunks are the bytes of those arrays, end to end and little-endian, at most 1 MiB in each. If the header says
`compressed`, each such piece is one Zstandard frame, so room that holds nothing yet costs almost nothing. A chunk
starts with the CRC-32 of the rest, seeded with its position. A file is `MAGIC`, then each chunk after its length as a
32-bit integer.
"""

from gvf.engine.learning.learning import ArrayName
from gvf.snapshot.chunks import (
    CHUNK_BYTES,
    FORMAT,
    MAGIC,
    Array,
    ArrayType,
    ArrayTypes,
    Damaged,
    Traces,
    from_file,
    seal,
    stream_chunks,
    to_chunks,
    to_file,
    unseal,
)
from gvf.snapshot.reading import Reader, empty_state, from_chunks, traces_in

__all__ = [
    "CHUNK_BYTES",
    "FORMAT",
    "MAGIC",
    "Array",
    "ArrayName",
    "ArrayType",
    "ArrayTypes",
    "Damaged",
    "Reader",
    "Traces",
    "empty_state",
    "from_chunks",
    "from_file",
    "seal",
    "stream_chunks",
    "to_chunks",
    "to_file",
    "traces_in",
    "unseal",
]
