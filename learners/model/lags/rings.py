"""The lag regression's `terms` along many imagined paths at once.

Their rings are [blocks, steps, channels, lanes], where each path has a *lane* of one block. A factor or a term is then
one loop over adjacent numbers.
"""

import numpy as np
from numpy.typing import NDArray

from gvf.learners.kernel import Floats, Indices, aligned, in_place_kernel, part
from gvf.learners.model.lags.terms import Table, find_products
from gvf.learners.records import Records

_LANES = 64
_Terms = tuple[Records, Records, Indices]
"""A `Table` without its weights."""


def new_rings(paths: int, reach: int, channels: int) -> Floats:
    return aligned(-(-paths // _LANES), reach + 1, channels, min(max(paths, 1), _LANES))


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
def weigh(found: Floats, values: Floats, rings: Floats, head: int, table: _Terms, weights: Floats) -> None:
    """Fills in [blocks, outputs, lanes], from weights that are `by_lane`. `values` is room for [factors, lanes]."""
    for b in range(len(rings)):
        _weigh_block(found[b], values, rings[b], head, table, weights[b % len(weights)])


@in_place_kernel
def weigh_by_several(
    found: Floats,
    values: Floats,
    rings: Floats,
    head: int,
    table: _Terms,
    weights: Floats,
    sets: Indices,
    room: Floats,
) -> None:
    """Fills in [paths, copies, outputs], but for the set −1. `sets` is [paths, copies]."""
    factors, terms, starts = table
    lanes, own_values, products = rings.shape[3], room[: len(factors)], room[len(factors) :]
    for path in range(len(sets)):
        if not path % lanes:
            _find_factors(rings[path // lanes], head, factors, values)
        for k in range(len(factors)):
            own_values[k] = values[k, path % lanes]
        find_products(own_values, terms, products)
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
def _weigh_block(found: Floats, values: Floats, ring: Floats, head: int, table: _Terms, weights: Floats) -> None:
    factors, terms, starts = table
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
    table: _Terms,
    weights: Floats,
) -> None:
    (changes, values), lanes = room, rings.shape[3]
    for b in range(len(rings)):
        first, last, at = b * lanes, min(b * lanes + lanes, len(places)), head
        for step in range(found.shape[1]):
            _weigh_block(changes, values, rings[b], at, table, weights[b % len(weights)])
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
