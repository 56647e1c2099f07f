"""Exact lazy updates for accumulating traces.

While a feature keeps its value x, any run of steps is one affine map of its row, with coefficients that
depend only on the GVF:

    θ += W_TRACE·e + W_FEATURE·x
    h = H_SELF·h + H_TRACE·e + H_FEATURE·x
    e = E_SELF·e + E_FEATURE·x

A ring holds the map from each recent step to now, and each row is stamped with the step at which it was
last written. A step settles the rows whose feature changed, and a few more in rotation so that none
outlives its map. Nothing is divided, so ρ = 0 and γ = 0 are as exact as any other step.
"""

import math
from typing import NamedTuple

import numpy as np

from learners.accumulating import CORRECTION, DECAY, ERROR, GAIN, H_ERROR, H_KEEP, H_PULL, add_row, update_row
from learners.kernel import Features, Floats, Indices, changes, kernel, tame

E_SELF, W_TRACE, E_FEATURE, W_FEATURE, H_SELF, H_TRACE, H_FEATURE = range(7)

# Running sums gather rounding error, so they are summed afresh this often.
_REFRESH_STEPS = 256


class _Rows(NamedTuple):
    w: Floats
    e: Floats
    h: Floats
    x: Floats
    stamps: Indices
    maps: Floats


def ring_length(features: int) -> int:
    """Balances the maps advanced in each step against the rows settled in rotation."""
    return min(max(round(math.sqrt(features / 2)), 4), 64)


class Backlog:
    """The updates that one stream still owes to the rows of a bank. After `advance`, call `catch_up` first."""

    def __init__(self, w: Floats, e: Floats, h: Floats) -> None:
        features, gvfs = w.shape
        maps = np.zeros((ring_length(features), 7 if len(h) else 4, gvfs))
        self._rows = _Rows(w, e, h, np.zeros(features), np.zeros(features, np.int64), maps)
        self._clock = 0
        self._phi = Features(np.empty(0, np.int64), np.empty(0))
        self._sums = np.zeros((3, gvfs))
        self._last_step: tuple[Floats, Indices, Floats] | None = None

    def catch_up(self) -> None:
        """Fold the last step into the maps. Its predictions do not need that, so it can wait until they are sent."""
        if self._last_step:
            _advance(self._rows, self._clock - 1, *self._last_step)
            self._last_step = None

    def knows_sums(self, phi: Features) -> bool:
        return phi is self._phi and self._clock % _REFRESH_STEPS != 0

    def move_to(self, phi: Features) -> None:
        """Make `phi` the current features and sum over it afresh."""
        rows, _, after = changes(self._phi, phi)
        self.settle(rows)
        self._rows.x[rows] = after
        self._phi = phi
        self._sums = _settle_and_add(self._rows, self._clock, *phi, np.zeros_like(self._sums))

    def sums(self, rows: Indices, differences: Floats) -> tuple[Floats, Floats]:
        """θᵀφ, eᵀφ and hᵀφ for the current features, and for those that differ from them in `rows`."""
        return self._sums, _settle_and_add(self._rows, self._clock, rows, differences, self._sums.copy())

    def advance(self, table: Floats, rows: Indices, after: Floats, phi: Features, sums: Floats) -> None:
        """Take one step, which changes the settled `rows` to `after` and arrives at `phi`."""
        self._last_step = table, rows, after
        self._clock += 1
        self._phi, self._sums = phi, sums

    def settle(self, rows: Indices) -> None:
        _settle_rows(self._rows, self._clock, rows)

    def settle_all(self) -> None:
        self.settle(np.arange(len(self._rows.x)))

    def owed_to_predictions(self, phi: Features) -> Floats:
        return _owed_to_predictions(self._rows, self._clock, phi)

    def add_owed(self, weights: Floats, columns: Indices) -> None:
        _add_owed(self._rows, self._clock, weights, columns)


@kernel
def _settle_row(state: _Rows, now: int, i: int) -> None:
    w, e, h, xs, stamps, maps = state
    if stamps[i] == now:
        return
    m, x = maps[stamps[i]], xs[i]
    stamps[i] = now
    if len(h):
        for g in range(w.shape[1]):
            h[i, g] = m[H_SELF, g] * h[i, g] + m[H_TRACE, g] * e[i, g] + m[H_FEATURE, g] * x
    if x == 0.0:  # Most rows: half of the map need not be read.
        for g in range(w.shape[1]):
            w[i, g] += m[W_TRACE, g] * e[i, g]
            e[i, g] = tame(m[E_SELF, g] * e[i, g])
    else:
        for g in range(w.shape[1]):
            w[i, g] += m[W_TRACE, g] * e[i, g] + m[W_FEATURE, g] * x
            e[i, g] = tame(m[E_SELF, g] * e[i, g] + m[E_FEATURE, g] * x)


@kernel
def _settle_rows(state: _Rows, clock: int, rows: Indices) -> None:
    for i in rows:
        _settle_row(state, clock % len(state.maps), i)


@kernel
def _settle_and_add(state: _Rows, clock: int, rows: Indices, scales: Floats, sums: Floats) -> Floats:
    for k in range(len(rows)):
        _settle_row(state, clock % len(state.maps), rows[k])
        add_row(sums, rows[k], scales[k], state.w, state.e, state.h)
    return sums


@kernel
def _advance(state: _Rows, clock: int, table: Floats, changed: Indices, after: Floats) -> None:
    w, e, h, x, stamps, maps = state
    ring, now = len(maps), clock % len(maps)
    # Changed rows go first, while they are still in the cache, and are stamped after the rotation.
    for k in range(len(changed) - 1, -1, -1):
        update_row(table, changed[k], x[changed[k]], after[k], w, e, h)
    turn, share = clock % (ring - 1), -(-len(w) // (ring - 1))
    for i in range(turn * share, min((turn + 1) * share, len(w))):
        _settle_row(state, now, i)
    for k in range(len(changed)):
        x[changed[k]], stamps[changed[k]] = after[k], (now + 1) % ring

    for part in range(maps.shape[1]):
        for g in range(w.shape[1]):
            maps[now, part, g] = 1.0 if part in (E_SELF, H_SELF) else 0.0
    for slot in range(min(clock + 1, ring)):
        _extend_map(maps[slot], table)


@kernel
def _extend_map(m: Floats, table: Floats) -> None:
    for g in range(m.shape[1]):
        m[E_SELF, g] = tame(m[E_SELF, g] * table[DECAY, g])
        m[W_TRACE, g] += table[ERROR, g] * m[E_SELF, g]
    for g in range(m.shape[1]):
        m[E_FEATURE, g] = tame(m[E_FEATURE, g] * table[DECAY, g] + table[GAIN, g])
        m[W_FEATURE, g] += table[ERROR, g] * m[E_FEATURE, g] - table[CORRECTION, g]
    if len(m) > H_SELF:
        for g in range(m.shape[1]):
            keep, error = table[H_KEEP, g], table[H_ERROR, g]
            m[H_SELF, g] *= keep
            m[H_TRACE, g] = keep * m[H_TRACE, g] + error * m[E_SELF, g]
            m[H_FEATURE, g] = keep * m[H_FEATURE, g] + error * m[E_FEATURE, g] - table[H_PULL, g]


@kernel
def _owed_to_predictions(state: _Rows, clock: int, phi: Features) -> Floats:
    _, e, _, x, stamps, maps = state
    owed = np.zeros(e.shape[1])
    for k in range(len(phi.indices)):
        i, value = phi.indices[k], phi.values[k]
        if stamps[i] != clock % len(maps):
            m = maps[stamps[i]]
            for g in range(len(owed)):
                owed[g] += value * (m[W_TRACE, g] * e[i, g] + m[W_FEATURE, g] * x[i])
    return owed


@kernel
def _add_owed(state: _Rows, clock: int, weights: Floats, columns: Indices) -> None:
    _, e, _, x, stamps, maps = state
    for i in range(len(x)):
        if stamps[i] != clock % len(maps):
            for k, g in enumerate(columns):
                weights[i, k] += maps[stamps[i], W_TRACE, g] * e[i, g] + maps[stamps[i], W_FEATURE, g] * x[i]
