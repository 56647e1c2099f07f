"""A horde's whole arrays, out of its shards and into them, a few megabytes at a time.

A shard's columns are in the horde's order. So whatever range of a whole array is taken, a shard's values in it are one
range of its own array, and follow those of the range before.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf.learners.kernel import Indices
from gvf.learners.records import blank
from gvf.service.cluster.shard import Listed, Listing, Piece, Shard, bank_of
from gvf.service.cluster.shard_group import ShardGroup
from gvf.snapshot import CHUNK_BYTES, Array, ArrayName, ArrayType, ArrayTypes

_ROUND_BYTES = 4 * CHUNK_BYTES


class _Block(NamedTuple):
    """A range of a whole array."""

    size: int
    dtype: np.dtype[Any]
    parts: list[tuple[int, Piece, Indices | slice]]
    """A shard, its piece, and where in the block those values are."""


class Transfer:
    def __init__(self, group: ShardGroup, listings: Sequence[Listing]) -> None:
        self._group, self._listings, self._compiled = group, listings, group.compiled
        self._shard_of = np.empty(len(self._compiled.names), np.int16)
        for k, places in enumerate(group.places):
            self._shard_of[self._compiled.columns[places]] = k
        self._known_columns: dict[tuple[str, str], NDArray[np.int16]] = {}
        self._listed = {name: listed for listing in listings for name, listed in listing.items()}
        self.types: ArrayTypes = {
            name: ArrayType(self._whole_shape(name, listed), listed.dtype) for name, listed in self._listed.items()
        }

    def read(self, copy: str) -> Iterator[Array]:
        """The blocks of what the shards hold under that name, in the order of `types`."""
        for blocks in self._rounds(self.types, to_all=False):
            pieces = _pieces_by_shard(blocks)
            answers = self._group.each(Shard.read, {k: (copy, own) for k, own in pieces.items()}).result()
            values = dict(zip(pieces, map(iter, answers), strict=True))
            for block in blocks:
                # A shard whose bank is newer than a stream's last step has no traces for it yet.
                whole = blank((block.size,), block.dtype)
                for k, _, at in block.parts:
                    whole[at] = next(values[k])
                yield whole

    def write(self, names: Iterable[ArrayName], fill: Callable[[Array], None]) -> None:
        """`fill` is given each block of these arrays in turn. The next are filled while the last travel."""
        sending: Future[list[None]] | None = None
        for blocks in self._rounds(names, to_all=True):
            pieces = _pieces_by_shard(blocks)
            values: dict[int, list[Array]] = {k: [] for k in pieces}
            for block in blocks:
                fill(whole := np.empty(block.size, block.dtype))
                for k, _, at in block.parts:
                    values[k].append(whole[at])
            if sending:
                sending.result()
            sending = self._group.each(Shard.write, {k: (pieces[k], values[k]) for k in pieces})
        if sending:
            sending.result()

    def _rounds(self, names: Iterable[ArrayName], to_all: bool) -> Iterator[list[_Block]]:
        """Small arrays travel together."""
        blocks, size = [], 0
        for name in names:
            for block in self._blocks(name, to_all):
                blocks.append(block)
                if (size := size + block.size * block.dtype.itemsize) >= _ROUND_BYTES:
                    yield blocks
                    blocks, size = [], 0
        yield blocks

    def _blocks(self, name: ArrayName, to_all: bool) -> Iterator[_Block]:
        """An array with no axis of GVFs is the same in every shard that has it, so one is enough to read."""
        (_, dtype, axis), shape = self._listed[name], self.types[name].shape
        holders = [k for k, listing in enumerate(self._listings) if name in listing]
        total, step, done = math.prod(shape), _ROUND_BYTES // dtype.itemsize, Counter[int]()
        for start in range(0, total, step):
            stop = min(start + step, total)
            parts: list[tuple[int, Piece, Indices | slice]] = []
            if axis is None:
                parts += [(k, Piece(name, start, stop), slice(None)) for k in (holders if to_all else holders[:1])]
            else:
                shards = _shards_of_values(self._columns(name), math.prod(shape[axis + 1 :]), start, stop)
                order = np.argsort(shards, kind="stable")
                by_shard = np.split(order, np.searchsorted(shards, np.arange(1, len(self._listings)), sorter=order))
                for k in holders:
                    parts.append((k, Piece(name, done[k], done[k] + len(by_shard[k])), by_shard[k]))
                    done[k] += len(by_shard[k])
            yield _Block(stop - start, dtype, parts)

    def _columns(self, name: ArrayName) -> NDArray[np.int16]:
        """The shard of each GVF that the array covers, or of each group of GVFs, which are always together."""
        if (bank := bank_of(name)) is None:
            return self._shard_of
        if (key := (bank, name[-1])) not in self._known_columns:
            shards = self._shard_of[self._compiled.banks[bank]]
            rows = self._compiled.blueprints[bank].declared()[name[-1]].rows
            self._known_columns[key] = shards if rows is None else shards[np.unique(rows, return_index=True)[1]]
        return self._known_columns[key]

    def _whole_shape(self, name: ArrayName, listed: Listed) -> tuple[int, ...]:
        shape, _, axis = listed
        return shape if axis is None else (*shape[:axis], len(self._columns(name)), *shape[axis + 1 :])


def _shards_of_values(columns: NDArray[np.int16], run: int, start: int, stop: int) -> NDArray[np.int16]:
    """For a range of an array in which the columns take turns, each with `run` values at a time."""
    first, last = start // run, (stop - 1) // run
    turns = np.tile(np.roll(columns, -first), (last - first) // len(columns) + 1)[: last - first + 1]
    if run == 1:
        return turns
    edges: Indices = np.clip(np.arange(first, last + 2) * run, start, stop)
    return np.repeat(turns, np.diff(edges))


def _pieces_by_shard(blocks: Iterable[_Block]) -> dict[int, list[Piece]]:
    pieces: dict[int, list[Piece]] = {}
    for block in blocks:
        for k, piece, _ in block.parts:
            pieces.setdefault(k, []).append(piece)
    return pieces
