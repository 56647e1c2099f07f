"""From a snapshot's chunks to a horde's state, whichever release wrote them."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import msgpack
import numpy as np

from gvf import limits, migrations
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.learning import traces as shared_traces
from gvf.engine.learning.learning import BANK_GROUPS, ArrayName
from gvf.engine.state import State
from gvf.errors import InvalidInput, TooLarge, shown
from gvf.learners.records import as_bytes, blank, check_fields, copy_fields, dtype_of
from gvf.migrations.conversions import Convert, Part
from gvf.snapshot.chunks import FORMAT, Array, ArrayType, ArrayTypes, Contents, Damaged, Traces, types_of, unseal
from gvf.spec.merge import merge
from gvf.spec.validation import validate_spec


def from_chunks(chunks: Iterable[bytes], reserve: Callable[[int], None]) -> State:
    """`reserve` is told the memory needed, and may refuse it, before any is allocated."""
    reader = Reader(chunks)
    compiled, split = reader.compiled, shared_traces.stored_split_bytes(reader.compiled, reader.shapes)
    reserve(
        compiled.bytes_needed(*reader.stream_counts) + compiled.questions.search_bytes + split + reader.demanded_bytes
    )
    state = empty_state(reader.header, compiled, reader.names)
    shared_traces.begin_loading(state.learning, reader.shapes)
    arrays = state.learning.arrays()
    reader.expect(types_of(arrays))
    for name in reader.names:
        reader.fill(arrays.pop(name))
    reader.finish()
    with _reading_header():
        shared_traces.finish_loading(state.learning)
    return state


class _Source(NamedTuple):
    """Where an array of today's comes from."""

    stored: ArrayName
    convert: Convert | None = None


class Reader:
    """Checks the header, is told what to `expect`, and then gives the arrays in the order of `names`."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        chunks = iter(chunks)
        first = next(chunks, b"")
        with _reading_header():
            self.header: dict[str, Any] = msgpack.unpackb(unseal(0, first, "chunk"))
            _check_header(self.header)
            self._bytes = Contents(chunks, bool(self.header.get("compressed")))
            self.compiled = CompiledSpec(merge(None, validate_spec(self.header["spec"])))
            migrations.upgrade_header(self.header, self.compiled)
            self._stored = _stored_types(self.header)
            upgrade = migrations.upgrader(self.header, self.compiled)
            self._sources: dict[ArrayName, _Source] = {}
            self._parts: dict[ArrayName, dict[ArrayName, Part]] = {}
            """For each array that is joined from several stored ones. Its source is the last of those."""
            for stored in self._stored:
                for name, convert in upgrade(stored).items():
                    if isinstance(convert, Part):
                        self._parts.setdefault(name, {})[stored] = convert
                        self._sources.pop(name, None)
                    self._sources[name] = _Source(stored, convert)
            self.demanded_bytes = _demanded_bytes(self.compiled, self._sources)
            with_traces = {stream for _, stream in traces_in(self._sources)}
        self.names = list(self._sources)
        self.shapes = {name: stored.shape for name, stored in self._stored.items()}
        """As they are stored."""
        self.stream_counts = len(self.header["streams"]), len(with_traces)
        """How many streams there are, and how many with traces."""
        self._unread_stored = iter(self._stored)
        self._held: tuple[ArrayName, Array] | None = None
        """The stored array that was last read whole. Several of today's may be made from it."""
        self._waiting: dict[ArrayName, Array | None] = {stored: None for of in self._parts.values() for stored in of}
        """The parts, once they have been passed."""
        self._converted: Array | None = None
        self._left = 0
        """The array that is being given, if it had to be converted, and how many of its elements are left."""

    def unshare_traces(self) -> None:
        """Give a trace for every GVF, however they were stored."""
        for (bank, stream), count in shared_traces.stored_counts(self.shapes).items():
            if bank in self.compiled.traces and count < self.compiled.blueprints[bank].sizes.gvfs:
                for array, convert in (("trace_of", self._note_trace_of), ("e", self._unshared)):
                    name = "traces", bank, stream, array
                    self._sources[name] = _Source(name, convert)

    def expect(self, types: ArrayTypes) -> None:
        for name, (stored, convert) in self._sources.items():
            if name not in types:
                raise _misfit(name, "it is unknown to this release, or to the learner as it is now registered")
            if convert is None:
                _check_fits(name, self._stored[stored], types[name])
        if self._bytes.is_compressed:
            # Those to be converted or passed over are read whole, and a small file could unpack to fill the memory.
            unchecked = (kind for name, kind in self._stored.items() if self._sources.get(name) != _Source(name))
            if sum(kind.nbytes for kind in unchecked) > sum(kind.nbytes for kind in types.values()):
                raise Damaged("the snapshot's header is not valid: its arrays are larger than its spec needs")
        self._types = types
        self._unread = (name for name in self.names if math.prod(types[name].shape))

    def fill(self, block: Array) -> None:
        """A block is the next array, or the next part of it."""
        if not block.flags.c_contiguous:
            raise RuntimeError("an array of the state is not contiguous, so it cannot be filled in place")
        if not block.size:
            return
        if not self._left:
            self._begin(next(self._unread))
        if self._converted is None:
            self._bytes.read_into(as_bytes(block).data)
        else:
            as_bytes(block)[:] = as_bytes(self._converted[-self._left :][: block.size])
        self._left -= block.size

    def finish(self) -> None:
        self._skip_to(None)
        self._bytes.finish()

    def _begin(self, name: ArrayName) -> None:
        (stored, convert), wanted = self._sources[name], self._types[name]
        self._left, self._converted = math.prod(wanted.shape), None
        if convert is None and self._stored[stored] == wanted:
            return self._skip_to(stored)
        if self._held is None or self._held[0] != stored:
            self._skip_to(stored)
            self._held = stored, self._read(stored)
        converted = blank(*wanted)
        with _reading_header():
            for source, one in self._parts.get(name, {stored: convert}).items():
                array = self._held[1] if source == stored else self._waiting.pop(source)
                assert array is not None
                found = one(array) if one else array
                target = converted[one.place] if isinstance(one, Part) else converted
                _check_fits(name, ArrayType(found.shape, found.dtype), ArrayType(target.shape, target.dtype))
                copy_fields(found, target)
        self._converted = converted.reshape(-1)
        return None

    def _skip_to(self, name: ArrayName | None) -> None:
        """Passes over the stored arrays before it, which this release has no use for, or none yet."""
        for stored in self._unread_stored:
            if stored == name:
                return
            array = self._read(stored)
            if stored in self._waiting:
                self._waiting[stored] = array

    def _read(self, stored: ArrayName) -> Array:
        kind = self._stored[stored]
        return np.frombuffer(self._bytes.read(kind.nbytes), kind.dtype).reshape(kind.shape)

    def _note_trace_of(self, trace_of: Array) -> Array:
        self._trace_of = trace_of
        return trace_of

    def _unshared(self, e: Array) -> Array:
        return e.take(self._trace_of.astype(np.int64), axis=1)


def empty_state(description: Mapping[str, Any], compiled: CompiledSpec, names: Collection[ArrayName]) -> State:
    """With the traces, and the arrays that are made on demand, that these name."""
    with _reading_header():
        state = State.described_by(description, compiled, traces_in(names))
        state.learning.make_arrays(names)
        return state


def traces_in(names: Iterable[ArrayName]) -> Traces:
    return list(dict.fromkeys((name[1], name[2]) for name in names if name[0] == "traces"))


def _demanded_bytes(compiled: CompiledSpec, names: Iterable[ArrayName]) -> int:
    sizes = {
        (bank, name): declared.bytes_needed(blueprint.sizes)
        for bank, blueprint in compiled.blueprints.items()
        for name, declared in blueprint.declared().items()
        if declared.is_on_demand
    }
    return sum(sizes.get((name[1], name[-1]), 0) for name in names if name[0] in BANK_GROUPS)


@contextmanager
def _reading_header() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        raise Damaged(f"the snapshot's header is not valid: {shown(str(error))}") from error


def _check_header(header: dict[str, Any]) -> None:
    """A snapshot is input like any other, and is held to the limits that requests are."""
    if header["format"] not in range(1, FORMAT + 1):
        raise InvalidInput(f"snapshot: expected format {FORMAT}, got {shown(header['format'])}; upgrade gvf-server")
    if len(header["streams"]) > limits.STREAMS:
        raise TooLarge(f"snapshot: {len(header['streams']):,} streams is over the limit of {limits.STREAMS:,}")
    for name in header["streams"]:
        limits.check_name("stream", name)
    if not all(0 <= count < 2**62 for count in header["counts"].values()):
        raise ValueError("a count is out of range")


def _stored_types(header: Mapping[str, Any]) -> ArrayTypes:
    dtypes = [dtype_of(described) for described in header["types"]]
    types = {tuple(name): ArrayType(tuple(shape), dtypes[k]) for name, shape, k in header["arrays"]}
    if not all(type(size) is int and size >= 0 for shape, _ in types.values() for size in shape):
        raise ValueError("a shape is not of whole numbers")
    return types


def _check_fits(name: ArrayName, stored: ArrayType, wanted: ArrayType) -> None:
    if stored.shape != wanted.shape:
        raise _misfit(name, f"its shape is {shown(stored.shape)}, where {wanted.shape} is needed")
    try:
        check_fields(stored.dtype, wanted.dtype)
    except ValueError as error:
        raise _misfit(name, str(error)) from error


def _misfit(name: ArrayName, reason: str) -> Damaged:
    array = " / ".join(map(shown, name[:4]))
    return Damaged(f"the snapshot's header is not valid: its arrays do not fit its spec. In {array}, {reason}")
