"""Exact lazy updates for accumulating traces.

While a feature keeps its value x, any run of steps is one affine map of its row, with coefficients that
depend only on the GVF:

    θ += W_TRACE·e + W_FEATURE·x
    h = H_SELF·h + H_TRACE·e + H_FEATURE·x
    e = E_SELF·e + E_FEATURE·x

A ring holds the map from each recent step to now, and each row is stamped with the step at which it was
last written. A step settles the rows whose feature changed, and looks at a few more in rotation to settle
those about to outlive their map. Nothing is divided, so ρ = 0 and γ = 0 are as exact as any other step.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gvf.learners import threads
from gvf.learners.bank import Step
from gvf.learners.kernel import Features, Floats, Indices, changes, clamp_trace, inner, kernel
from gvf.learners.kernels.accumulating import (
    CORRECTION,
    DECAY,
    ERROR,
    GAIN,
    H_ERROR,
    H_KEEP,
    H_PULL,
    WEIGHTS,
    Outputs,
    Rule,
    States,
    add_row,
    coefficients,
    copy_into,
    update_row,
)
from gvf.learners.threads import Span, Vectors

E_SELF, W_TRACE, E_FEATURE, W_FEATURE, H_SELF, H_TRACE, H_FEATURE = range(7)

# Running sums gather rounding error, so they are summed afresh this often.
_REFRESH_STEPS = 256
# They are also summed afresh once ‖φ‖² has fallen this many times, since taking a large term away cancels the rest.
_STEEPEST_FALL = 1e6
# How often the rotation passes each row in a map's lifetime.
_PASSES = 4
_NOTHING = Features(np.empty(0, np.int64), np.empty(0))
Lent = tuple[tuple[Any, ...], int, int]
"""The first arguments of `step_lazy`."""


class _Part(NamedTuple):
    """One thread's share of a backlog: the columns of w, e and h from `first` on, as many as `sums` has."""

    w: Floats
    e: Floats
    h: Floats
    first: int
    x: Floats
    stamps: Indices
    maps: Floats
    sums: Floats
    """θᵀφ, eᵀφ and hᵀφ for the current features."""
    peak: Floats
    """One number: the largest ‖φ‖² that has been in those sums."""
    table: Floats
    """The last step's coefficients. It changed the rows that `changed` starts with to `after`."""
    changed: Indices
    after: Floats


def ring_length(features: int) -> int:
    """Balances the maps advanced in each step against the rows settled in rotation."""
    return _PASSES * min(max(round(math.sqrt(features / 2) / _PASSES), 1), 16)


class DeferredUpdates:
    """The updates that one stream still owes to the rows of a bank. After `step`, `catch_up` before all else."""

    def __init__(self, w: Floats, e: Floats, h: Floats, spans: list[Span]) -> None:
        self._clock = ring_length(len(w))
        self._parts = {span: _new_part(w, e, h, span, self._clock) for span in spans}
        self._spans, self._features = spans, len(w)
        self._phi = _NOTHING
        self._pending = -1
        """How many rows the last step changed, until it is folded into the maps."""

    def step(self, phi_next: Features, step: Step, rule: Rule, outputs: Outputs) -> int:
        """Go on from the current features. Returns how many changed."""
        parts, clock, pending, states = self._parts, self._clock, self._pending, self._phi + phi_next
        self._pending = threads.each(
            lambda span: step_lazy(tuple(parts[span]), clock, pending, states, *span.cut(step, rule, outputs)),
            self._spans,
        )
        self._clock, self._phi = clock + 1, phi_next
        return self._pending

    def lend(self, steps: int, arrival: Features, take: Callable[[Lent], tuple[int, int]]) -> int:
        """As `step`, for a kernel that calls `step_lazy` itself, and returns the last result and the sum of all."""
        (part,) = self._parts.values()
        self._pending, changed = take((tuple(part), self._clock, self._pending))
        self._clock, self._phi = self._clock + steps, arrival
        return changed

    def catch_up(self) -> None:
        """Fold the last step into the maps. Its predictions do not need that, so it can wait until they are sent."""
        if self._pending >= 0:
            self._in_each_part(_advance, self._pending)
            self._pending = -1

    def steady_steps(self, phi: Features) -> int:
        """How many steps it can take from `phi` before it needs a `move_to`."""
        is_current = phi is self._phi or all(map(np.array_equal, phi, self._phi))
        return -self._clock % _REFRESH_STEPS if is_current else 0

    def move_to(self, phi: Features) -> None:
        """Make `phi` the current features and sum over it afresh."""
        self._in_each_part(_move, self._phi, phi)
        self._phi = phi

    def settle(self, rows: Indices) -> None:
        self._in_each_part(_settle_rows, rows)

    def settle_all(self) -> None:
        self.settle(np.arange(self._features))

    def add_owed_predictions(self, predictions: Floats, phi: Features) -> None:
        self._in_each_part(_add_owed_predictions, phi, predictions)

    def add_owed_weights(self, weights: Floats, columns: Indices) -> None:
        self._in_each_part(_add_owed_weights, weights, columns)

    def _in_each_part(self, work: Callable[..., None], *arguments: object) -> None:
        threads.each(lambda span: work(self._parts[span], self._clock, *arguments), self._spans)


def _new_part(w: Floats, e: Floats, h: Floats, span: Span, ring: int) -> _Part:
    features, gvfs = len(w), span.stop - span.start
    maps = np.zeros((ring, 7 if len(h) else 4, gvfs))
    maps[:, [E_SELF, H_SELF] if len(h) else E_SELF] = 1.0
    # Every map is still the identity, so rows may be given different ages, and will not all fall due at once.
    stamps = ring - np.arange(features) % _PASSES * (ring // _PASSES)
    x, sums, peak = np.zeros(features), np.zeros((3, gvfs)), np.zeros(1)
    table, changed, after = np.zeros((7, gvfs)), np.zeros(features, np.int64), np.zeros(features)
    return _Part(w, e, h, span.start, x, stamps, maps, sums, peak, table, changed, after)


@kernel
def step_lazy(
    fields: tuple[Any, ...], clock: int, pending: int, states: States, step: Vectors, rule: Vectors, outputs: Vectors
) -> int:
    part, phi, phi_next, out = _Part(*fields), Features(*states[:2]), Features(*states[2:]), Outputs(*outputs)
    if pending >= 0:
        _advance(part, clock, pending)
    rows, before, after = changes(phi, phi_next)
    sums = part.sums.copy()
    for k in range(len(rows)):
        part.changed[k], part.after[k] = rows[k], after[k]
    _settle_and_add(part, clock, rows, after - before)
    norm = inner(phi_next, phi_next)
    part.peak[0] = max(part.peak[0], norm)
    if part.peak[0] > _STEEPEST_FALL * norm:
        _sum_afresh(part, clock, phi_next)
    table = coefficients(Step(*step), Rule(*rule), phi, phi_next, sums, part.sums, out.trace_square, out.trace_h)
    for row in range(len(table)):
        copy_into(part.table[row], table[row])
    copy_into(out.predictions, part.sums[WEIGHTS])
    return len(rows)


@kernel
def _move(part: _Part, clock: int, old: Features, new: Features) -> None:
    rows, _, after = changes(old, new)
    for k in range(len(rows)):
        _settle_row(part, clock, rows[k])
        part.x[rows[k]] = after[k]
    _sum_afresh(part, clock, new)


@kernel
def _sum_afresh(part: _Part, clock: int, phi: Features) -> None:
    part.sums.fill(0.0)
    part.peak[0] = inner(phi, phi)
    _settle_and_add(part, clock, phi.indices, phi.values)


@kernel
def _settle_row(part: _Part, clock: int, i: int) -> None:
    if part.stamps[i] == clock:
        return
    w, e, h, m, x, first = part.w, part.e, part.h, part.maps, part.x[i], max(part.first, 0)
    slot, gvfs = part.stamps[i] % len(m), m.shape[2]
    part.stamps[i] = clock
    if len(h):
        for g in range(gvfs):
            kept = m[slot, H_SELF, g] * h[i, first + g]
            h[i, first + g] = kept + m[slot, H_TRACE, g] * e[i, first + g] + m[slot, H_FEATURE, g] * x
    if x == 0.0:  # Most rows: half of the map need not be read.
        for g in range(gvfs):
            trace = e[i, first + g]
            w[i, first + g] += m[slot, W_TRACE, g] * trace
            e[i, first + g] = clamp_trace(m[slot, E_SELF, g] * trace)
    else:
        for g in range(gvfs):
            trace = e[i, first + g]
            w[i, first + g] += m[slot, W_TRACE, g] * trace + m[slot, W_FEATURE, g] * x
            e[i, first + g] = clamp_trace(m[slot, E_SELF, g] * trace + m[slot, E_FEATURE, g] * x)


@kernel
def _settle_rows(part: _Part, clock: int, rows: Indices) -> None:
    for i in rows:
        _settle_row(part, clock, i)


@kernel
def _settle_and_add(part: _Part, clock: int, rows: Indices, scales: Floats) -> None:
    for k in range(len(rows)):
        _settle_row(part, clock, rows[k])
        add_row(part.sums, rows[k], scales[k], part.w, part.e, part.h, part.first)


@kernel
def _advance(part: _Part, now: int, count: int) -> None:
    w, e, h, first, x, stamps, maps, _, _, table, changed, after = part
    clock = now - 1
    # The last rows settled go first, while they are still in the cache.
    for k in range(count - 1, -1, -1):
        update_row(table, changed[k], x[changed[k]], after[k], w, e, h, first)
        x[changed[k]], stamps[changed[k]] = after[k], now

    ring, period = len(maps), len(maps) // _PASSES
    turn, share = clock % period, -(-len(w) // period)
    for i in range(turn * share, min((turn + 1) * share, len(w))):
        if clock + period - stamps[i] > ring:
            _settle_row(part, clock, i)

    for row in range(maps.shape[1]):
        maps[clock % ring, row].fill(1.0 if row in (E_SELF, H_SELF) else 0.0)
    for slot in range(ring):
        _extend_map(maps[slot], table)


@kernel
def _extend_map(m: Floats, table: Floats) -> None:
    for g in range(m.shape[1]):
        m[E_SELF, g] = clamp_trace(m[E_SELF, g] * table[DECAY, g])
        m[W_TRACE, g] += table[ERROR, g] * m[E_SELF, g]
    for g in range(m.shape[1]):
        m[E_FEATURE, g] = clamp_trace(m[E_FEATURE, g] * table[DECAY, g] + table[GAIN, g])
        m[W_FEATURE, g] += table[ERROR, g] * m[E_FEATURE, g] - table[CORRECTION, g]
    if len(m) > H_SELF:
        for g in range(m.shape[1]):
            keep, error = table[H_KEEP, g], table[H_ERROR, g]
            m[H_SELF, g] *= keep
            m[H_TRACE, g] = keep * m[H_TRACE, g] + error * m[E_SELF, g]
            m[H_FEATURE, g] = keep * m[H_FEATURE, g] + error * m[E_FEATURE, g] - table[H_PULL, g]


@kernel
def _add_owed_predictions(part: _Part, clock: int, phi: Features, predictions: Floats) -> None:
    owed = predictions[part.first : part.first + part.maps.shape[2]]
    for k in range(len(phi.indices)):
        i, value = phi.indices[k], phi.values[k]
        if part.stamps[i] != clock:
            m, traces, x = part.maps[part.stamps[i] % len(part.maps)], part.e[i, part.first :], part.x[i]
            for g in range(len(owed)):
                owed[g] += value * (m[W_TRACE, g] * traces[g] + m[W_FEATURE, g] * x)


@kernel
def _add_owed_weights(part: _Part, clock: int, weights: Floats, columns: Indices) -> None:
    e, first, x, maps = part.e, part.first, part.x, part.maps
    for i in range(len(x)):
        if part.stamps[i] != clock:
            slot = part.stamps[i] % len(maps)
            for k, g in enumerate(columns):
                if 0 <= g - first < maps.shape[2]:
                    weights[i, k] += maps[slot, W_TRACE, g - first] * e[i, g] + maps[slot, W_FEATURE, g - first] * x[i]
