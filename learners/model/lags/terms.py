"""The terms of the lag regression, and the kernel that computes them along a tape.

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
    for n in range(len(places)):
        place = places[n]
        if n and 0 < place - last <= min(ages[place], reach):
            for between in range(last + 1, place + 1):
                head = _push(sums, head, z[between])
        else:
            head = _load(sums, z, place, ages[place])
        last = place
        multiply(sums, head, factors, terms, values, found[n])
    return found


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
def multiply(sums: Floats, head: int, factors: Records, terms: Records, values: Floats, products: Floats) -> None:
    """For one ring of [steps, channels]."""
    for k in range(len(factors)):
        factor = factors[k]
        middle = sums[head - factor.middle, factor.channel]
        older = middle - sums[head - factor.stop, factor.channel]
        newer = sums[head - factor.start, factor.channel] - middle
        values[k] = min(max(factor.far * older - factor.near * newer + factor.offset, factor.low), factor.high)
    find_products(values, terms, products)


@part
def find_products(values: Floats, terms: Records, products: Floats) -> None:
    for k in range(len(terms)):
        term = terms[k]
        products[k] = values[np.uint64(term.a)] * values[np.uint64(term.b)] * values[np.uint64(term.c)]
