"""The terms of the lag regression, and the kernels that compute them along a tape or along imagined paths.

A term is the product of three *factors*, of which any may be the constant 1. A factor is made from the sums of one
channel z over two adjacent windows of its past, where z[0] is the present:

    factor = clip(far·Σ z[middle … stop) − near·Σ z[start … middle) + offset, low, high)

That one form gives a single lag, a mean, a speed and a hinge. A past is held as a ring of running sums, so a window
costs the same however long it is. Before its run began, a channel is taken to have had its first value.

The rings of many paths are [blocks, steps, channels, lanes], where each path has a *lane* of one block. A factor or a
term is then one loop over adjacent numbers.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gvf.learners.kernel import Floats, Indices, in_place_kernel, kernel, part
from gvf.learners.records import Record, Records

ONE = 0
"""The place of the factor that is always 1."""
_LANES = 64


class Factor(Record):
    channel: int
    start: int
    middle: int
    stop: int
    far: float
    near: float
    offset: float
    low: float = -math.inf
    high: float = math.inf


class Term(Record):
    a: int
    b: int
    c: int
    """The places of its factors."""


class Table(NamedTuple):
    """Weighted sums of terms, one for each output of the model."""

    factors: Records
    terms: Records
    starts: Indices
    """Output k has the terms from `starts[k]` to `starts[k + 1]`."""
    weights: Floats
    """[sets, terms]: each set is another model."""

    @property
    def reach(self) -> int:
        """How many steps of a channel it reads, with the present one."""
        return int(self.factors["stop"].max(initial=1))


class Moved(Record):
    """An output that a replay feeds back into its channel."""

    output: int
    channel: int
    scale: float
    low: float
    high: float
    """What the channel is kept within."""
    nudge: float
    """Added to it at the first step."""


def used_by(factors: Records, terms: Records) -> tuple[Records, Records]:
    """The same terms, with only the factors that they need."""
    places = np.stack([terms["a"], terms["b"], terms["c"]])
    used = np.union1d([ONE], places)
    renumbered = Term.new(len(terms))
    renumbered["a"], renumbered["b"], renumbered["c"] = np.searchsorted(used, places)
    return factors[used], renumbered


def without_repeats(table: Table) -> Table:
    """Outputs that read the same channels have many factors in common."""
    factors, places = np.unique(table.factors, return_inverse=True)
    terms = Term.new(len(table.terms))
    for name in "abc":
        terms[name] = places[table.terms[name]]
    return table._replace(factors=factors, terms=terms)


@kernel
def design(z: Floats, ages: Indices, places: Indices, factors: Records, terms: Records, reach: int) -> Floats:
    """[places, terms], on a tape. It is quickest where the places rise."""
    found = np.empty((len(places), len(terms)))
    sums, values = np.empty((reach + 1, z.shape[1])), np.empty(len(factors))
    head = last = -1
    for n in range(len(places)):
        place = places[n]
        if n and 0 < place - last <= min(ages[place], reach):
            for between in range(last + 1, place + 1):
                head = _push(sums, head, z[between])
        else:
            head = _load(sums, z, place, ages[place])
        last = place
        _multiply(sums, head, factors, terms, values, found[n])
    return found


def new_rings(paths: int, reach: int, channels: int) -> Floats:
    return aligned(-(-paths // _LANES), reach + 1, channels, min(max(paths, 1), _LANES))


def aligned(*shape: int) -> Floats:
    """Zeros that begin at a cache line. Loops over lanes that straddle two lines take half as long again."""
    size = math.prod(shape)
    room = np.zeros(size + 7)
    return room[-room.ctypes.data % 64 // 8 :][:size].reshape(shape)


@in_place_kernel
def begin(rings: Floats, z: Floats, ages: Indices, places: Indices, now: Floats) -> int:
    """Fills new rings with the pasts of these places, which have these ages, and then `now`. Gives the head."""
    lanes, head = rings.shape[3], len(rings[0]) - 1
    for b in range(len(rings)):
        for k in range(1, head + 1):
            for path in range(b * lanes, min(b * lanes + lanes, len(places))):
                back, i = min(head - k, ages[path]), np.uint64(path - b * lanes)
                row = z[places[path] - back] if back else now[path]
                for c in range(len(row)):
                    rings[b, k, c, i] = rings[b, k - 1, c, i] + row[c]
    return head


@in_place_kernel
def push_all(rings: Floats, head: int, now: Floats) -> int:
    for b in range(len(rings)):
        _push_block(rings[b], head, now, b * rings.shape[3])
    return (head + 1) % len(rings[0])


@part
def _push_block(ring: Floats, head: int, now: Floats, first: int) -> int:
    following = (head + 1) % len(ring)
    for c in range(now.shape[1]):
        for i in range(min(ring.shape[2], len(now) - first)):
            ring[following, c, i] = ring[head, c, i] + now[np.uint64(first + i), c]
    return following


def kept_rings(rings: Floats, paths: Indices) -> Floats:
    """Those of these paths, whose numbers rise. They are moved up in place."""
    blocks, lanes = np.divmod(paths, rings.shape[3])
    _move_up(rings.reshape(-1), (blocks * rings[0].size + lanes).astype(np.uint64), rings[0].size, rings.shape[3])
    return rings[: -(-len(paths) // rings.shape[3])]


@in_place_kernel
def _move_up(numbers: Floats, sources: NDArray[np.uint64], block_size: int, lanes: int) -> None:
    for first in range(0, len(sources), lanes):
        own, block = sources[first : first + lanes], numbers[first // lanes * block_size :]
        for row in range(0, block_size, lanes):
            old, new = numbers[row:], block[row:]
            for i in range(len(own)):
                new[i] = old[own[i]]


def by_lane(weights: Floats, sets: Indices, rings: Floats) -> Floats:
    """[blocks, terms, lanes]: each path's own set of weights. One block stands for all, if all have the same."""
    blocks = 1 if (sets == sets[0]).all() else len(rings)
    found = aligned(blocks, weights.shape[1], rings.shape[3])
    found[:] = weights[np.resize(sets, (blocks, rings.shape[3]))].swapaxes(1, 2)
    return found


@in_place_kernel
def weigh(
    found: Floats,
    values: Floats,
    rings: Floats,
    head: int,
    factors: Records,
    terms: Records,
    starts: Indices,
    weights: Floats,
) -> None:
    """Fills in [blocks, outputs, lanes], from weights that are `by_lane`. `values` is room for [factors, lanes]."""
    for b in range(len(rings)):
        _weigh_block(found[b], values, rings[b], head, factors, terms, starts, weights[b % len(weights)])


@in_place_kernel
def weigh_by_several(
    found: Floats,
    values: Floats,
    rings: Floats,
    head: int,
    factors: Records,
    terms: Records,
    starts: Indices,
    weights: Floats,
    sets: Indices,
    room: Floats,
) -> None:
    """Fills in [paths, copies, outputs], but for the set −1. `sets` is [paths, copies]."""
    lanes, own_values, products = rings.shape[3], room[: len(factors)], room[len(factors) :]
    for path in range(len(sets)):
        if not path % lanes:
            _find_factors(rings[path // lanes], head, factors, values)
        for k in range(len(factors)):
            own_values[k] = values[k, path % lanes]
        _find_products(own_values, terms, products)
        for copy in range(sets.shape[1]):
            for k in range(len(starts) - 1 if sets[path, copy] >= 0 else 0):
                found[path, copy, k] = _dot(weights[sets[path, copy]], products, starts[k], starts[k + 1])


@part
def _find_factors(ring: Floats, head: int, factors: Records, values: Floats) -> None:
    """An index below 0 counts from the end, which is just what a ring needs."""
    for k in range(len(factors)):
        factor, row = factors[k], values[k]
        start, middle = ring[head - factor.start, factor.channel], ring[head - factor.middle, factor.channel]
        stop = ring[head - factor.stop, factor.channel]
        far, near, offset, low, high = factor.far, factor.near, factor.offset, factor.low, factor.high
        for i in range(len(row)):
            row[i] = min(max(far * (middle[i] - stop[i]) - near * (start[i] - middle[i]) + offset, low), high)


@part
def _weigh_block(
    found: Floats,
    values: Floats,
    ring: Floats,
    head: int,
    factors: Records,
    terms: Records,
    starts: Indices,
    weights: Floats,
) -> None:
    _find_factors(ring, head, factors, values)
    for output in range(len(found)):
        totals = found[output]
        for i in range(len(totals)):
            totals[i] = 0.0
        for k in range(starts[output], starts[output + 1]):
            a, b, c, own = values[terms[k].a], values[terms[k].b], values[terms[k].c], weights[k]
            for i in range(len(totals)):
                totals[i] += own[i] * a[i] * b[i] * c[i]


def replay(
    z: Floats, ages: Indices, places: Indices, sets: Indices, steps: int, table: Table, moved: Records
) -> Floats:
    """[places, steps, moved]: those channels after each step. The others are read from the tape."""
    rings, found = new_rings(len(places), table.reach, z.shape[1]), np.empty((len(places), steps, len(moved)))
    head, lanes = begin(rings, z, ages, places, now := z[places]), rings.shape[3]
    room = aligned(len(table.starts) - 1, lanes), aligned(len(table.factors), lanes)
    _replay(found, now, z, places, moved, room, rings, head, table[:3], by_lane(table.weights, sets, rings))
    return found


@in_place_kernel
def _replay(
    found: Floats,
    now: Floats,
    z: Floats,
    places: Indices,
    moved: Records,
    room: tuple[Floats, Floats],
    rings: Floats,
    head: int,
    table: tuple[Records, Records, Indices],
    weights: Floats,
) -> None:
    (changes, values), (factors, terms, starts), lanes = room, table, rings.shape[3]
    for b in range(len(rings)):
        first, last, at = b * lanes, min(b * lanes + lanes, len(places)), head
        for step in range(found.shape[1]):
            _weigh_block(changes, values, rings[b], at, factors, terms, starts, weights[b % len(weights)])
            for path in range(first, last):
                for j in range(len(moved)):
                    one = moved[j]
                    x = now[path, one.channel] + (0.0 if step else one.nudge)
                    x += one.scale * changes[one.output, path - first]
                    found[path, step, j] = min(max(x, one.low), one.high)
                for c in range(z.shape[1]):
                    now[path, c] = z[min(places[path] + step + 1, len(z) - 1), c]
                for j in range(len(moved)):
                    now[path, moved[j].channel] = found[path, step, j]
            at = _push_block(rings[b], at, now, first)


@part
def _load(sums: Floats, z: Floats, place: int, age: int) -> int:
    head = len(sums) - 1
    for c in range(z.shape[1]):
        sums[0, c] = 0.0
    for k in range(1, len(sums)):
        for c in range(z.shape[1]):
            sums[k, c] = sums[k - 1, c] + z[place - min(head - k, age), c]
    return head


@part
def _push(sums: Floats, head: int, now: Floats) -> int:
    following = head + 1 if head + 1 < len(sums) else 0
    for c in range(len(now)):
        sums[following, c] = sums[head, c] + now[c]
    return following


@part
def _multiply(sums: Floats, head: int, factors: Records, terms: Records, values: Floats, products: Floats) -> None:
    """For one ring of [steps, channels]."""
    for k in range(len(factors)):
        factor = factors[k]
        middle = sums[head - factor.middle, factor.channel]
        older = middle - sums[head - factor.stop, factor.channel]
        newer = sums[head - factor.start, factor.channel] - middle
        values[k] = min(max(factor.far * older - factor.near * newer + factor.offset, factor.low), factor.high)
    _find_products(values, terms, products)


@part
def _find_products(values: Floats, terms: Records, products: Floats) -> None:
    for k in range(len(terms)):
        term = terms[k]
        products[k] = values[np.uint64(term.a)] * values[np.uint64(term.b)] * values[np.uint64(term.c)]


@part
def _dot(left: Floats, right: Floats, first: int, last: int) -> float:
    """Of these places, in four sums, which the processor can add at once."""
    left, right = left[first:last], right[first:last]
    a = b = c = d = 0.0
    whole = len(left) - len(left) % 4
    for k in range(0, whole, 4):
        a += left[k] * right[k]
        b += left[k + 1] * right[k + 1]
        c += left[k + 2] * right[k + 2]
        d += left[k + 3] * right[k + 3]
    for k in range(whole, len(left)):
        a += left[k] * right[k]
    return (a + b) + (c + d)
