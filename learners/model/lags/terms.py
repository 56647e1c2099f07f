"""The terms of the lag regression, and the kernels that compute them along a tape or along imagined paths.

A term is the product of three *factors*, of which any may be the constant 1. A factor is made from the sums of one
channel z over two adjacent windows of its past, where z[0] is the present:

    factor = clip(far·Σ z[middle … stop) − near·Σ z[start … middle) + offset, low, high)

That one form gives a single lag, a mean, a speed and a hinge. A past is held as a ring of running sums, so a window
costs the same however long it is. Before its run began, a channel is taken to have had its first value.
"""

import math
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices, kernel, part
from gvf.learners.records import Record, Records

ONE = 0
"""The place of the factor that is always 1."""
_LANES = 32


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


def design(z: Floats, ages: Indices, places: Indices, factors: Records, terms: Records, reach: int) -> Floats:
    """[places, terms], on a tape. It is quickest where the places rise."""
    # A step would wait for the kernel to be compiled again, at the first fit that takes every nth place.
    return _design(z, ages, np.ascontiguousarray(places), factors, terms, reach)


@kernel
def _design(z: Floats, ages: Indices, places: Indices, factors: Records, terms: Records, reach: int) -> Floats:
    found = np.empty((len(places), len(terms)))
    sums, values = np.empty((reach + 1, z.shape[1])), np.empty(len(factors))
    head = last = -1
    for n, place in enumerate(places):
        if n and 0 < place - last <= min(ages[place], reach):
            for between in range(last + 1, place + 1):
                head = _push(sums, head, z[between])
        else:
            head = _load(sums, z, place, ages[place], z[place])
        last = place
        _multiply(sums, head, factors, terms, values, found[n])
    return found


@kernel
def begin(z: Floats, ages: Indices, places: Indices, now: Floats, reach: int) -> Floats:
    """The rings of paths that have the pasts of these places, and then `now`. Their head is at `reach`."""
    sums = np.empty((len(places), reach + 1, z.shape[1]))
    for i, place in enumerate(places):
        _load(sums[i], z, place, ages[place], now[i])
    return sums


@kernel
def push_all(sums: Floats, head: int, now: Floats) -> int:
    for i in range(len(sums)):
        _push(sums[i], head, now[i])
    return (head + 1) % len(sums[0])


@kernel
def weigh(
    sums: Floats,
    head: int,
    factors: Records,
    terms: Records,
    starts: Indices,
    weights: Floats,
    sets: Indices,
    copies: int,
) -> Floats:
    """[paths, outputs], each path by its own set of weights, or 0 for the set −1.

    So many adjacent `copies` share the terms of the first of them.
    """
    found = np.zeros((len(sums), len(starts) - 1))
    values, products = np.empty(len(factors)), np.empty(len(terms))
    for i in range(len(sums)):
        if i % copies == 0:
            _multiply(sums[i], head, factors, terms, values, products)
        if sets[i] >= 0:
            for k in range(len(starts) - 1):
                found[i, k] = _dot(weights[sets[i], starts[k] : starts[k + 1]], products[starts[k] : starts[k + 1]])
    return found


@kernel
def weigh_alike(sums: Floats, head: int, factors: Records, terms: Records, starts: Indices, weights: Floats) -> Floats:
    """[paths, outputs], by one set of weights. Taking a block of paths at a time, a term is one loop over numbers."""
    found = np.empty((len(sums), len(starts) - 1))
    values, totals = np.empty((len(factors), _LANES)), np.empty(_LANES)
    rings, channels = sums.reshape(len(sums), -1), sums.shape[2]
    for first in range(0, len(sums), _LANES):
        block = rings[first : first + _LANES]
        for k in range(len(factors)):
            factor, row = factors[k], values[k]
            start = _place(sums, head - factor.start, channels, factor.channel)
            middle = _place(sums, head - factor.middle, channels, factor.channel)
            stop = _place(sums, head - factor.stop, channels, factor.channel)
            far, near, offset, low, high = factor.far, factor.near, factor.offset, factor.low, factor.high
            for i in range(len(block)):
                older, newer = block[i, middle] - block[i, stop], block[i, start] - block[i, middle]
                row[i] = min(max(far * older - near * newer + offset, low), high)
        for output in range(len(starts) - 1):
            for i in range(len(block)):
                totals[i] = 0.0
            for k in range(starts[output], starts[output + 1]):
                a, b, c, weight = values[terms[k].a], values[terms[k].b], values[terms[k].c], weights[k]
                for i in range(len(block)):
                    totals[i] += weight * a[i] * b[i] * c[i]
            for i in range(len(block)):
                found[first + i, output] = totals[i]
    return found


@part
def _place(sums: Floats, row: int, channels: int, channel: int) -> np.uint64:
    """In a ring that is laid out flat."""
    return np.uint64((row if row >= 0 else row + sums.shape[1]) * channels + channel)


@kernel
def replay(
    z: Floats, ages: Indices, places: Indices, sets: Indices, steps: int, table: Table, reach: int, moved: Records
) -> Floats:
    """[places, steps, moved]: those channels after each step. The others are read from the tape."""
    factors, terms, starts, weights = table
    found = np.empty((len(places), steps, len(moved)))
    sums, now = np.empty((reach + 1, z.shape[1])), np.empty(z.shape[1])
    values, products = np.empty(len(factors)), np.empty(len(terms))
    for n, place in enumerate(places):
        head = _load(sums, z, place, ages[n], z[place])
        own = weights[sets[n]]
        for step in range(steps):
            _multiply(sums, head, factors, terms, values, products)
            for c in range(len(now)):
                now[c] = z[min(place + step + 1, len(z) - 1), c]
            for j in range(len(moved)):
                one = moved[j]
                first, last = starts[one.output], starts[one.output + 1]
                x = found[n, step - 1, j] if step else z[place, one.channel] + one.nudge
                x += one.scale * _dot(own[first:last], products[first:last])
                found[n, step, j] = now[one.channel] = min(max(x, one.low), one.high)
            head = _push(sums, head, now)
    return found


@part
def _load(sums: Floats, z: Floats, place: int, age: int, now: Floats) -> int:
    head = len(sums) - 1
    for c in range(len(now)):
        sums[0, c] = 0.0
    for k in range(1, len(sums)):
        back = min(head - k, age)
        for c in range(len(now)):
            sums[k, c] = sums[k - 1, c] + (z[place - back, c] if back else now[c])
    return head


@part
def _push(sums: Floats, head: int, now: Floats) -> int:
    following = head + 1 if head + 1 < len(sums) else 0
    for c in range(len(now)):
        sums[following, c] = sums[head, c] + now[c]
    return following


@part
def _multiply(sums: Floats, head: int, factors: Records, terms: Records, values: Floats, products: Floats) -> None:
    """An index below 0 counts from the end, which is just what a ring needs."""
    for k in range(len(factors)):
        factor = factors[k]
        middle = sums[head - factor.middle, factor.channel]
        older = middle - sums[head - factor.stop, factor.channel]
        newer = sums[head - factor.start, factor.channel] - middle
        values[k] = min(max(factor.far * older - factor.near * newer + factor.offset, factor.low), factor.high)
    for k in range(len(terms)):
        term = terms[k]
        products[k] = values[np.uint64(term.a)] * values[np.uint64(term.b)] * values[np.uint64(term.c)]


@part
def _dot(left: Floats, right: Floats) -> float:
    """In four sums, which the processor can add at once."""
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
