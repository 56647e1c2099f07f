"""Every term that some outputs might use, with what it is like and how large its weight might be.

There are means over windows of each channel's past: single steps at first and around a dead time, and then ever wider.
Two of those are a channel's *cores*: its present value, and its speed or its value a dead time ago. The terms that are
not linear are products and hinges of cores. The *driven* ones are 0 at rest: see `drives`.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.lags import constants
from gvf.learners.model.lags.channels import CHOICE, DURATION, READING, TOLD, TRAIT, Tape
from gvf.learners.model.lags.drives import Drives
from gvf.learners.model.lags.terms import ONE, Factor, Term, design
from gvf.learners.records import Record, Records

LINEAR, QUADRATIC, CUBIC, HINGED, DRIVEN, BEYOND = range(6)
"""The sorts of terms. Those of the last are 0 on all the data, and only carry the doubt about what lies beyond."""


class Nature(Record):
    """Of a term."""

    sort: int
    lag: int
    """How far back it looks, from now or from a dead time."""
    prior: float
    """Before any data, its weight's deviation, in typical changes of the output."""
    bent: int
    """If it bends the effect of a reading, the term of that reading, whose weight then adds to its prior. Or else 0."""


class Library(NamedTuple):
    factors: Records
    terms: Records
    natures: Records
    """The terms are in the order of their sorts."""

    @property
    def seen(self) -> int:
        """How many terms come before those of the sort BEYOND."""
        return int(np.count_nonzero(self.natures["sort"] < BEYOND))


class _Core(NamedTuple):
    window: int
    """Its linear factor, which is also its term."""
    clipped: int
    role: int
    lag: int
    values: Floats
    """On the data."""


def library_of(
    tape: Tape, roles: Indices, delays: dict[int, int], places: Indices, reach: int, drives: Drives | None
) -> Library:
    """For the channels in `delays`, each with its dead time."""
    return _Builder(tape, roles, delays, places, reach).build(drives)


def window_edges(singles: int, delay: int, reach: int) -> list[int]:
    edges = list(range(min(singles, reach) + 1))
    while edges[-1] < reach:
        edges.append(min(int(edges[-1] * constants.GROWTH + 1), reach))
    return sorted({*edges, *(min(max(delay + k, 0), reach) for k in constants.AROUND_DELAY if delay)})


class _Builder:
    def __init__(self, tape: Tape, roles: Indices, delays: dict[int, int], places: Indices, reach: int) -> None:
        self._tape, self._roles, self._delays, self._places, self._reach = tape, roles, delays, places, reach
        self._factors: list[tuple[Any, ...]] = [(0, 0, 0, 0, 0.0, 0.0, 1.0, -math.inf, math.inf)]
        self._terms: list[tuple[tuple[int, ...], int, int, float, int]] = []
        choices = [channel for channel in delays if roles[channel] == CHOICE]
        # The first discrete action is what is taken when no other is.
        self._timed = [channel for channel in delays if roles[channel] < TRAIT and channel not in choices[:1]]

    def build(self, drives: Drives | None) -> Library:
        self._add([], LINEAR, 0, constants.PRIOR)
        now, before = self._add_windows()
        is_few = len(now) <= constants.FEW_CHANNELS
        delayed = [core for core, channel in zip(before, self._timed, strict=True) if self._delays[channel]]
        self._add_multiplied(now)
        self._add_products(now + before if len(now) <= constants.FEW_CHANNELS + 1 else now + delayed, 2)
        self._add_products(now + before if is_few else now + delayed, 3)
        switches = [core for core in now if core.role == CHOICE]
        is_affordable = len(switches) * (len(now) - len(switches)) * constants.KNOTS <= constants.MOST_PRODUCTS
        for core in now:
            self._add_hinges(core, switches if is_affordable else [])
        for core in before if is_few else delayed:
            self._add_hinges(core, [])
        if drives:
            self._add_driven(drives)

        self._terms.sort(key=lambda term: term[1])
        terms = np.array([(*factors, ONE, ONE, ONE)[:3] for factors, *_ in self._terms], np.int64)
        return Library(
            factors=np.array(self._factors, Factor.DTYPE),
            terms=terms.view(Term.DTYPE)[:, 0],
            natures=np.array([term[1:] for term in self._terms], Nature.DTYPE),
        )

    def _add(self, factors: Sequence[int], sort: int, lag: int, prior: float, bent: int = 0) -> None:
        self._terms.append((tuple(factors), sort, lag, prior, bent))

    def _like(self, window: int, sign: float, origin: float, low: float, high: float) -> int:
        """A new factor: clip(sign·(that one − origin), low, high)."""
        *place, far, near, offset, _, _ = self._factors[window]
        self._factors.append((*place, sign * far, sign * near, sign * (offset - origin), low, high))
        return len(self._factors) - 1

    def _add_windows(self) -> tuple[list[_Core], list[_Core]]:
        """Gives each channel's two cores."""
        singles = int(np.clip(constants.SINGLE_LAGS_IN_ALL // max(len(self._timed), 1), *constants.SINGLE_LAGS))
        windows, lags = [], []
        for channel in self._timed:
            delay, edges = self._delays[channel], window_edges(singles, self._delays[channel], self._reach)
            for newer, new, old in zip([0, *edges], edges, edges[1:], strict=False):
                # A reading's older windows are differences, so that only its first says where it is.
                near = -1 / (new - newer) if new and self._roles[channel] == READING else 0.0
                windows.append((channel, newer, new, old, (-1 if near else 1) / (old - new), near))
                lags.append(min(new, abs(new - delay)))
        self._factors += [(*window, 0.0, -math.inf, math.inf) for window in windows]

        terms = Term.new(len(self._factors))
        terms["a"] = np.arange(len(terms))
        factors = np.array(self._factors, Factor.DTYPE)
        sample = self._places[:: 1 + len(self._places) // constants.ROWS_FOR_SCALES]
        spreads = design(self._tape.z, self._tape.ages, sample, factors, terms, self._reach).std(0)
        for k, ((channel, newer, new, old, far, near), lag) in enumerate(zip(windows, lags, strict=True), 1):
            scale = 1 / spreads[k] if spreads[k] > constants.LEAST_SPREAD else 1.0
            self._factors[k] = channel, newer, new, old, far * scale, near * scale, 0.0, -math.inf, math.inf
            self._add([k], LINEAR, lag, constants.PRIOR / (1 + lag / constants.PRIOR_LAG))

        place_of = {(channel, new): k for k, (channel, _, new, *_) in enumerate(windows, 1)}
        cores = [place_of[channel, 0] for channel in self._timed]
        cores += [place_of[channel, self._delays[channel] or 1] for channel in self._timed]
        factors = np.array(self._factors, Factor.DTYPE)
        seen = design(
            self._tape.z, self._tape.ages, self._places, factors[[ONE, *cores]], terms[1 : len(cores) + 1], self._reach
        )
        made = []
        for window, values in zip(cores, seen.T, strict=True):
            low, high = values.min(), values.max()
            # Far from the data nothing may grow faster than linearly, or paths would run away.
            clipped = self._like(window, 1.0, 0.0, 2 * low - high, 2 * high - low)
            made.append(_Core(window, clipped, self._roles[factors["channel"][window]], lags[window - 1], values))
        return made[: len(self._timed)], made[len(self._timed) :]

    def _add_multiplied(self, cores: list[_Core]) -> None:
        """A stream's trait, or the length of the step, changes what each recent window does."""
        recent = [term for term in self._terms if term[2] < constants.REACHES[0]]
        for channel in self._delays:
            if self._roles[channel] < TRAIT:
                continue
            seen = self._tape.z[self._places, channel]
            limits = (seen.min(), seen.max()) if self._roles[channel] == DURATION else (-math.inf, math.inf)
            self._factors.append((channel, 0, 0, 1, 1.0, 0.0, 0.0, *limits))
            own = len(self._factors) - 1
            for factors, _, lag, prior, _ in recent:
                if self._roles[channel] == DURATION and factors:  # A longer step does more of what a step does.
                    self._add([own, *factors], LINEAR, lag, constants.BEND_PRIOR, factors[0])
                else:
                    self._add([own, *factors], LINEAR, lag, prior * constants.MIXED_PRIOR)
            for factor in [ONE, *(core.clipped for core in cores)] if self._roles[channel] == DURATION else []:
                self._add([own, own, factor], QUADRATIC, 0, constants.BEND_PRIOR)

    def _add_driven(self, drives: Drives) -> None:
        """Each drive by itself, and times each reading, its last step, its hinges, and each pair of readings."""
        effects, levels = [ONE], []
        for channel in drives.readings.tolist():
            seen, present = self._tape.z[self._places, channel], self._present(channel, 0.0)
            low, high = seen.min(), seen.max()
            levels.append(self._like(present, 1.0, 0.0, low, high))
            for k, knot in list(enumerate(np.linspace(low, high, constants.DRIVEN_KNOTS + 2)))[1:-1]:
                sign, room = (-1.0, knot - low) if 2 * k <= constants.DRIVEN_KNOTS + 1 else (1.0, high - knot)
                effects.append(self._like(present, sign, knot, 0.0, room))
            # A large step is about two deviations.
            scale = 2 / (np.quantile(np.abs(np.diff(seen)), constants.LARGE_STEP) or 1.0)
            self._factors.append((channel, 0, 1, 2, -scale, -scale, 0.0, -2.0, 2.0))
            effects.append(len(self._factors) - 1)
        for channel, rest in drives.rests.items():
            drive = self._present(channel, rest)
            for effect in [*zip(effects + levels), *itertools.combinations(levels, 2)]:
                self._add([drive, *effect], DRIVEN, 0, constants.DRIVEN_PRIOR)

    def _present(self, channel: int, origin: float) -> int:
        """A new factor: the channel's present value, less this."""
        self._factors.append((channel, 0, 0, 1, 1.0, 0.0, -origin, -math.inf, math.inf))
        return len(self._factors) - 1

    def _add_products(self, cores: list[_Core], degree: int) -> None:
        """All of this degree if they are few, and otherwise the powers."""
        is_few = math.comb(len(cores) + degree - 1, degree) <= constants.MOST_PRODUCTS
        choices = itertools.combinations_with_replacement(cores, degree) if is_few else ((c,) * degree for c in cores)
        for chosen in choices:
            discrete = [self._factors[core.window][2] for core in chosen if core.role == CHOICE]
            if len(set(discrete)) < len(discrete):  # Two discrete actions at one step tell nothing new.
                continue
            roles = {core.role for core in chosen}
            prior = (
                constants.BEND_PRIOR
                if roles == {READING}
                else constants.MIXED_PRIOR
                if READING in roles
                else constants.PRIOR
            )
            bent = chosen[0].window if roles == {READING} else 0
            self._add([core.clipped for core in chosen], degree - 1, max(core.lag for core in chosen), prior, bent)

    def _add_hinges(self, core: _Core, switches: list[_Core]) -> None:
        """They open outwards, so the outermost are 0 on all the data. Each of the `switches` gets its own too."""
        if core.role == CHOICE:
            return
        low, high = core.values.min(), core.values.max()
        prior, bent = (constants.PRIOR, 0) if core.role == TOLD else (constants.BEND_PRIOR, core.window)
        for k, knot in enumerate(np.linspace(low, high, constants.KNOTS)):
            is_inner = 0 < k < constants.KNOTS - 1
            hinge = self._like(core.window, -1.0 if 2 * k < constants.KNOTS else 1.0, knot, 0.0, math.inf)
            self._add([hinge], HINGED if is_inner else BEYOND, core.lag, prior, bent)
            for switch in switches if is_inner else ():
                self._add([hinge, switch.clipped], HINGED, 0, prior, bent)
        far = constants.FAR_BEYOND * (high - low)
        for sign, knot in ((-1.0, low - far), (1.0, high + far)) if core.role == READING else ():
            self._add([self._like(core.window, sign, knot, 0.0, math.inf)], BEYOND, 0, constants.FAR_PRIOR)
