"""Exact deferred updates for the rows that `kernels.dutch` leaves out: those whose feature is 0 in φ and φ′.

Any run of such steps is one map of a row, with coefficients that depend only on the GVF:

    θ += W_E·e + W_D·d              e = E·e
    d = E·d + D_E·e                 z = E·z
    h += H_EH·eʰ                    eʰ = EH·eʰ
    u = (u − c·v)⁺ + (U_V + V)·v    v = V·v

Here c is the first step's γλ. The guard on u cannot act after that step, since it leaves u ≥ v and γλ ≤ 1.

A ring holds the map from each recent step to now. An idle row is stamped with the first step that it has missed, and a
few rows are flushed in rotation so that none outlives its map. The idle rows' share of eᵀe, hᵀz and eʰᵀz follows from
the same coefficients.

An accumulating trace is divided by u at every step. While u and its offset stand still, as they do on-policy,
θ += α·W_E·e. While only the offset does, step t divides by b + Uₜ·v, with b = (u − c·v)⁺ + offset and
U = U_V + V, so

    θ += (e/b)·Σₖ (−v/b)ᵏ·Mₖ        Mₖ = Σₜ δₜEₜUₜᵏ

Where Uₜ·v/b ≤ 1/100 throughout, eight terms miss at most 1e-16 of each step's update, which is less than its
rounding. Anywhere else the missed steps are replayed from the ring, in the cache.
"""

import math

import numpy as np

from gvf.learners.kernel import Floats, Indices, clamp_trace, kernel
from gvf.learners.linear.kernels.dutch import (
    CARRY,
    D_ERROR,
    D_SHARE,
    DECAY,
    E_E,
    E_H_Z,
    ERROR,
    H_DECAY,
    H_ERROR,
    H_Z,
    OFFSET,
    RHO,
    Matrices,
)
from gvf.learners.linear.usage import per_usage

CURRENT = -1
"""The stamp of a row that is up to date, and has no share in the idle rows' products."""
# A slot of the ring has its own step's coefficients up to OFFSET, and then the map from that step to now.
_E, _W_E, _W_D, _D_E, _EH, _H_EH, _V, _U_V = range(OFFSET + 1, OFFSET + 9)
# For accumulating traces, the largest Uₜ and the Mₖ follow.
_LARGEST_U, _MOMENTS, _TERMS, _SERIES_REACH = _U_V + 1, _U_V + 2, 8, 0.01
# The number of steps taken, and the earliest stamps for which α has stood still, and for which the series holds.
NOW, _RESIZED, _EXPANDED = range(3)
_REPLAYED_GVFS = 256

DeferredUpdates = tuple[Floats, Indices, Indices, Floats]
"""The ring, the rows' stamps, the clock, and the idle rows' products."""


def ring_length(features: int) -> int:
    """Balances the maps extended in each step against the rows flushed in rotation."""
    return 4 * min(max(round(math.sqrt(features / 2) / 4), 1), 16)


def nothing_deferred(features: int, gvfs: int, is_dutch: bool) -> DeferredUpdates:
    ring = np.zeros((ring_length(features), _LARGEST_U if is_dutch else _MOMENTS + _TERMS, gvfs))
    return ring, np.full(features, CURRENT), np.zeros(3, np.int64), np.zeros((3, gvfs))


@kernel
def choose_rows(deferred: DeferredUpdates, xs: Floats, xs_next: Floats, may_defer: bool) -> tuple[Indices, Indices]:
    """The rows to flush before a step, and the last part of that list, which the step updates directly."""
    ring, stamps, clock, _ = deferred
    share = -(-len(stamps) // len(ring))
    turn, rows, count = clock[NOW] % len(ring) * share, np.empty(len(stamps), np.int64), 0
    for i in range(len(stamps) if may_defer else 0):
        if not (xs[i] or xs_next[i]) and (stamps[i] == CURRENT or turn <= i < turn + share):
            rows[count], count = i, count + 1
    idle = count
    for i in range(len(stamps)):
        if xs[i] or xs_next[i] or not may_defer:
            rows[count], count = i, count + 1
    return rows[:count], rows[idle:count]


@kernel
def add_pending(
    out: Floats, rows: Indices, places: Indices, matrices: Matrices, deferred: DeferredUpdates, is_dutch: bool
) -> None:
    """Adds the pending update of each of θ's `rows` to the row of `out` that `places` gives."""
    _, e, d, u, v, _, _, _ = matrices
    ring, stamps, clock, _ = deferred
    gvfs, now = out.shape[1], clock[NOW]
    last, replayed, count = ring[(now - 1) % len(ring)], np.empty(len(rows), np.int64), 0
    for k in range(len(rows)):
        i, total = rows[k], out[places[k]]
        if stamps[i] == CURRENT:
            continue
        m = ring[stamps[i] % len(ring)]
        if is_dutch:
            for g in range(gvfs):
                total[g] += m[_W_E, g] * e[i, g] + (m[_W_D, g] * d[i, g] if len(d) else 0.0)
        elif stamps[i] >= clock[_RESIZED]:
            for g in range(gvfs):
                usage = max(u[i, g] - m[CARRY, g] * v[i, g], 0.0) + (m[_U_V, g] + m[_V, g]) * v[i, g]
                total[g] += per_usage(m[_W_E, g] * e[i, g], usage + last[OFFSET, g])
        else:
            replayed[count], count = k, count + 1

    # A few GVFs at a time, so that their part of the ring stays in the cache from row to row.
    state = np.empty((4, _REPLAYED_GVFS))
    for start in range(0, gvfs if count else 0, _REPLAYED_GVFS):
        # Unsigned, so that no index needs a check for wrapping around, and the loops run as vectors.
        at, width = np.uint64(start), np.uint64(min(_REPLAYED_GVFS, gvfs - start))
        for k in replayed[:count]:
            i, first, is_live = rows[k], stamps[rows[k]] % len(ring), False
            for j in range(width):
                state[0, j], state[1, j], state[2, j], state[3, j] = e[i, at + j], u[i, at + j], v[i, at + j], 0.0
            for j in range(width if stamps[i] >= clock[_EXPANDED] else np.uint64(0)):
                base = max(state[1, j] - ring[first, CARRY, at + j] * state[2, j], 0.0) + last[OFFSET, at + j]
                ratio, series = state[2, j] / base, 0.0
                for term in range(_TERMS):
                    series = ring[first, _MOMENTS + _TERMS - 1 - term, at + j] - ratio * series
                # Adding 1e-30 rules out a U so large that its powers overflow.
                holds = (ratio + 1e-30) * ring[first, _LARGEST_U, at + j] <= _SERIES_REACH
                state[3, j] = state[0, j] * series / base if holds else 0.0
                state[0, j] = 0.0 if holds else state[0, j]
            for j in range(width):
                is_live |= state[0, j] != 0.0
            for step in range(stamps[i], now if is_live else 0):
                s = step % len(ring)
                for j in range(width):
                    trace, fresh = ring[s, DECAY, at + j] * state[0, j], ring[s, DECAY, at + j] * state[2, j]
                    usage = max(state[1, j] - ring[s, CARRY, at + j] * state[2, j], 0.0) + fresh
                    state[0, j], state[1, j], state[2, j] = trace, usage, fresh
                    state[3, j] += per_usage(ring[s, ERROR, at + j] * trace, usage + ring[s, OFFSET, at + j])
            for j in range(width):
                out[places[k], at + j] += state[3, j]


@kernel
def flush_rows(matrices: Matrices, deferred: DeferredUpdates, rows: Indices, current: int) -> None:
    """After `add_pending`, brings the other matrices up to date in these rows. All but the last `current` go idle."""
    _, e, d, u, v, h, z, e_h = matrices
    ring, stamps, clock, products = deferred
    gvfs = e.shape[1]
    plain, for_h = (z, e_h) if len(z) else (e, e)
    for k in range(len(rows)):
        i, stamp = rows[k], clock[NOW] if k < len(rows) - current else CURRENT
        if stamps[i] != CURRENT:
            m = ring[stamps[i] % len(ring)]
            if len(u):
                for g in range(gvfs):
                    u[i, g] = max(u[i, g] - m[CARRY, g] * v[i, g], 0.0) + (m[_U_V, g] + m[_V, g]) * v[i, g]
                    v[i, g] = clamp_trace(m[_V, g] * v[i, g])
            if len(d):
                for g in range(gvfs):
                    d[i, g] = clamp_trace(m[_E, g] * d[i, g] + m[_D_E, g] * e[i, g])
            if len(h):
                for g in range(gvfs):
                    h[i, g] += m[_H_EH, g] * for_h[i, g]
            if len(z):
                for g in range(gvfs):
                    z[i, g], e_h[i, g] = clamp_trace(m[_E, g] * z[i, g]), clamp_trace(m[_EH, g] * e_h[i, g])
            for g in range(gvfs):
                e[i, g] = clamp_trace(m[_E, g] * e[i, g])
        if (stamps[i] == CURRENT) != (stamp == CURRENT):
            sign = -1.0 if stamp == CURRENT else 1.0
            for g in range(gvfs):
                products[E_E, g] += sign * e[i, g] * e[i, g]
            if len(h):
                for g in range(gvfs):
                    products[H_Z, g] += sign * h[i, g] * plain[i, g]
                    products[E_H_Z, g] += sign * for_h[i, g] * plain[i, g]
        stamps[i] = stamp


@kernel
def defer(matrices: Matrices, deferred: DeferredUpdates, t: Floats) -> Floats:
    """Take a step for the idle rows. Returns their share of what `update_rows` adds up."""
    _, _, d, u, _, h, _, _ = matrices
    ring, _, clock, products = deferred
    now, gvfs = clock[NOW], t.shape[1]
    clock[NOW], shares = now + 1, np.empty((2, gvfs))
    newest, last = ring[now % len(ring)], ring[(now - 1) % len(ring)]
    for g in range(gvfs):
        if t[RHO, g] != 1.0 and t[CARRY, g] != 0.0:
            clock[_RESIZED] = now
        if t[OFFSET, g] != last[OFFSET, g]:
            clock[_RESIZED] = clock[_EXPANDED] = now
        decay = t[DECAY, g]
        shares[E_E, g] = products[E_E, g] = max(clamp_trace(decay * decay * products[E_E, g]), 0.0)
        shares[H_Z, g] = decay * products[H_Z, g]
        products[E_H_Z, g] = clamp_trace(decay * t[H_DECAY, g] * products[E_H_Z, g])
        products[H_Z, g] = clamp_trace(shares[H_Z, g] + t[H_ERROR, g] * products[E_H_Z, g])
    for part in range(len(newest)):
        for g in range(gvfs):
            newest[part, g] = t[part, g] if part <= OFFSET else 1.0 if part in (_E, _EH, _V) else 0.0
    # The Mₖ are kept only while α moves.
    if len(newest) == _LARGEST_U or now - clock[_RESIZED] >= len(ring):
        clock[_EXPANDED] = now + 1

    term = np.empty(gvfs)
    for slot in range(min(now + 1, len(ring))):
        m = ring[slot]
        if len(d):
            for g in range(gvfs):
                m[_W_E, g] += t[D_SHARE, g] * m[_D_E, g]
                m[_W_D, g] += t[D_SHARE, g] * m[_E, g]
                m[_D_E, g] = clamp_trace(t[DECAY, g] * (m[_D_E, g] + t[D_ERROR, g] * m[_E, g]))
        for g in range(gvfs):
            m[_E, g] = clamp_trace(t[DECAY, g] * m[_E, g])
            m[_W_E, g] += t[ERROR, g] * m[_E, g]
        if len(h):
            for g in range(gvfs):
                m[_EH, g] = clamp_trace(t[H_DECAY, g] * m[_EH, g])
                m[_H_EH, g] += t[H_ERROR, g] * m[_EH, g]
        if len(u):
            is_later = 1.0 if slot != now % len(ring) else 0.0
            for g in range(gvfs):
                m[_U_V, g] += is_later * (1.0 - t[CARRY, g]) * m[_V, g]
                m[_V, g] = clamp_trace(t[RHO, g] * t[CARRY, g] * m[_V, g])
        if now - (now - slot) % len(ring) >= clock[_EXPANDED]:
            for g in range(gvfs):
                term[g], m[_LARGEST_U, g] = t[ERROR, g] * m[_E, g], max(m[_LARGEST_U, g], m[_U_V, g] + m[_V, g])
            for part in range(_MOMENTS, _MOMENTS + _TERMS):
                for g in range(gvfs):
                    m[part, g] += term[g]
                    term[g] *= m[_U_V, g] + m[_V, g]
    return shares
