"""The rows that the lag regression is fitted to, their sums by fold, and the replay of any weights on them."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.algebra import add_products, products, symmetric
from gvf.learners.model.constants import BLOCK_ROWS, TINY
from gvf.learners.model.jobs import safe_point
from gvf.learners.model.lags import constants
from gvf.learners.model.lags.channels import TRAIT, Tape, channels_of
from gvf.learners.model.lags.cholesky import decomposed, weights_of
from gvf.learners.model.lags.drives import Drives, drives_of
from gvf.learners.model.lags.inputs import dead_time, inputs_of, spectrum
from gvf.learners.model.lags.library import Library, library_of
from gvf.learners.model.lags.rings import replay
from gvf.learners.model.lags.terms import Factor, Moved, Table, Term, design, used_by
from gvf.learners.model.spec import ModelSpec
from gvf.learners.model.states import Mask
from gvf.learners.model.training import TrainingSet
from gvf.learners.records import Records

ALL_ROWS = constants.FOLDS
"""The set of weights that is fitted to all rows. Set k before it has not seen fold k."""


class Block(NamedTuple):
    """Outputs that read the same channels, and so share their terms."""

    outputs: Indices
    library: Library
    delays: dict[int, int]
    sums: Floats
    """For each set of weights, [X Y]ᵀ[X Y] over its rows."""
    upper: Floats
    """Those of all rows, `decomposed`."""

    @property
    def noise(self) -> Floats:
        """By output: the variance that all the terms leave."""
        sums, seen = self.sums[ALL_ROWS], len(self.upper)
        left = sums.diagonal()[seen:] - (self.upper[:, seen:] ** 2).sum(0)
        return np.asarray(np.maximum(left, 0.0) / max(sums[0, 0] - np.count_nonzero(self.upper.diagonal()), 1))

    @property
    def typical(self) -> Floats:
        """By output: the root of its mean square."""
        sums = self.sums[ALL_ROWS]
        return np.asarray(np.sqrt(sums.diagonal()[len(self.upper) :] / sums[0, 0]))

    def with_ridge(self, columns: Indices, strength: float, for_outputs: Mask) -> Floats:
        """These columns of the `sums`, with the ridge that suits the most exact of these outputs."""
        ridges = self.noise / (constants.LARGEST_WEIGHT * self.typical + TINY) ** 2
        ridge = np.min(ridges[for_outputs] if for_outputs.any() else ridges)
        natures = self.library.natures[: len(self.upper)]
        by_sort = np.take(constants.RIDGE_OF_SORT, natures["sort"]) * (1 + natures["lag"] / constants.RIDGE_LAG)
        ridges = strength * ridge * np.pad(by_sort, (0, len(self.outputs)))
        return np.asarray(self.sums[:, columns[:, None], columns] + np.diag(ridges[columns]))


class Choice(NamedTuple):
    """For one output."""

    used: Indices
    """Terms of its block."""
    weights: Floats
    """[sets, used]."""


class Stretches(NamedTuple):
    places: Indices
    sets: Indices
    real: Floats
    """[places, steps, moved], and NaN from where a stretch breaks off."""


class Problem:
    """The rows of a training set as the lag regression sees them, with the sums from which any rival follows."""

    def __init__(self, spec: ModelSpec, training: TrainingSet, drifts: bool) -> None:
        data, layout, rules = training.data, spec.layout, training.rules
        self.training = training
        outputs = training.outputs
        is_fitted = ~layout.is_clock[outputs] & ~layout.is_told[outputs] & np.isfinite(training.scales)
        self.may_serve: Mask = is_fitted & training.is_measurement & (rules["is_change"] != 0) & (rules["period"] == 0)
        """By output. The others are fitted only for their doubt, and to watch them."""
        self.channels = channels_of(spec, training, np.isin(np.arange(layout.values), outputs[self.may_serve]), drifts)
        self.tape = Tape.of(spec, self.channels, data)
        channel_of = {column: k for k, column in enumerate(self.channels["column"].tolist())}
        self.own = own = np.array([channel_of.get(column, -1) for column in outputs.tolist()], np.int64)
        """By output: its channel, or −1."""
        self.may_serve &= own >= 0
        self.moved = self._moved(own)

        usable = np.sort(self.tape.places[data.usable])
        ages = self.tape.ages[usable]
        most = min(len(usable) // constants.ROWS_PER_REACH, ages.max() // 3)
        self.reach = int(np.clip(most, constants.LEAST_REACH, layout.reach))
        run_length = int(2 * np.median(ages))
        self.targets = training.targets[data.order]
        """By place."""
        groups = defaultdict(list)
        fitted = np.flatnonzero(is_fitted)
        chosen = inputs_of(self.tape, self.channels, usable, self.targets[np.ix_(usable, fitted)], own[fitted])
        for output, inputs in zip(fitted.tolist(), chosen, strict=True):
            groups[inputs].append(output)
        delays = self._dead_times(usable, groups)

        longest = max((delay for found in delays for delay in found.values()), default=0)
        skipped = min(max(min(self.reach, run_length // constants.ROWS_PER_SKIPPED), longest), run_length // 2)
        self.places = usable[ages >= skipped]
        """Those that are learned from."""
        blocks = int(np.clip(len(self.places) // constants.ROWS_PER_BLOCK, constants.FOLDS, constants.MOST_BLOCKS))
        self.folds = np.zeros(len(self.tape.z), np.int64)
        self.folds[usable] = np.searchsorted(self.places, usable) * blocks // len(self.places) % constants.FOLDS
        """By place."""
        self.drives = self._drives()
        stride = 1 + len(self.places) // max(constants.ROWS_IN_ALL // max(len(groups), 1), constants.LEAST_ROWS)
        self.blocks = [
            self._block(np.array(members), found, self.places[::stride])
            for members, found in zip(groups.values(), delays, strict=True)
        ]
        self.block_of = {output: block for block in self.blocks for output in block.outputs.tolist()}

    def design(self, library: Library, used: Indices, places: Indices, tape: Tape | None = None) -> Floats:
        z, ages, _ = tape or self.tape
        return design(z, ages, places, *used_by(library.factors, library.terms[used]), self.reach)

    def predicted(self, library: Library, used: Indices, weights: Floats, places: Indices) -> Floats:
        """[places, targets], from weights that are [used, targets]."""
        found = [products(weights, self.design(library, used, some).T).T for some in _pieces(places)]
        return np.vstack([weights[:0], *found])

    def table(self, choices: dict[int, Choice], sets: int = ALL_ROWS + 1) -> Table:
        """An output that has no choice gets no terms."""
        factors, first = [_constant()], 1
        terms: dict[int, Records] = {}
        weights: dict[int, Floats] = {}
        for block in self.blocks:
            own = [output for output in block.outputs.tolist() if output in choices]
            used = [choices[output].used for output in own]
            if own:
                needed, found = used_by(block.library.factors, block.library.terms[np.concatenate(used)])
                found.view(np.int64)[:] += first
                terms |= zip(own, np.split(found, np.cumsum([len(each) for each in used[:-1]], dtype=int)), strict=True)
                weights |= {output: choices[output].weights for output in own}
                factors.append(needed)
                first += len(needed)
        outputs = range(len(self.training.outputs))
        return Table(
            factors=np.concatenate(factors).view(Factor.DTYPE),
            terms=np.concatenate([Term.new(0), *(terms[k] for k in sorted(terms))]).view(Term.DTYPE),
            starts=np.cumsum([0, *(len(terms.get(k, ())) for k in outputs)]),
            weights=np.ascontiguousarray(np.hstack([np.zeros((sets, 0)), *(weights[k] for k in sorted(weights))])),
        )

    def stretches(self, count: int) -> Stretches:
        """From places that are evenly spread, each with the set of weights that has not seen it."""
        data = self.training.data
        count = min(count, max(len(self.places) // constants.ROWS_PER_REPLAY, constants.FOLDS))
        places = self.places[np.linspace(0, len(self.places) - 1, count).astype(np.int64)]
        is_going = data.stretches(data.order[places], min(constants.REPLAYED_STEPS, self.reach)).T >= 0
        steps = np.count_nonzero(is_going.mean(0) >= constants.LEAST_GOING)
        arrivals = np.minimum(places[:, None] + np.arange(1, steps + 1), len(self.tape.z) - 1)
        real = self.tape.z[arrivals[:, :, None], self.moved["channel"]]
        return Stretches(places, self.folds[places], np.where(is_going[:, :steps, None], real, np.nan))

    def replayed(self, table: Table, stretches: Stretches, moved: Records | None = None, past: int = -1) -> Floats:
        """Like `Stretches.real`. With a `past`, each stretch is shown no more of its own than that."""
        safe_point()
        places, sets, real = stretches
        ages = self.tape.ages[places] if past < 0 else np.minimum(self.tape.ages[places], past)
        moved = self.moved if moved is None else moved
        return replay(self.tape.z, ages, places, sets, real.shape[1], table, moved)

    def losses(self, choices: dict[int, Choice], past: int = -1, steps: int | None = None) -> Floats:
        """By moved output: the logarithm of its held-out error, averaged over the steps, or over the first so many."""
        errors = self.replayed(self.table(choices), self._trials, past=past) - self._trials.real
        squares = (np.nansum(errors**2, axis=0) / np.maximum(np.isfinite(self._trials.real).sum(0), 1))[:steps]
        return np.asarray(0.5 * np.log(squares + constants.EXACT**2).sum(0) / max(len(squares), 1))

    @cached_property
    def _trials(self) -> Stretches:
        return self.stretches(constants.REPLAYS)

    def _moved(self, own: Indices) -> Records:
        moved = Moved.new(int(self.may_serve.sum()))
        moved["output"], moved["channel"] = np.flatnonzero(self.may_serve), own[self.may_serve]
        channels, rules = self.channels[moved["channel"]], self.training.rules[self.may_serve]
        moved["scale"] = channels["scale"]
        for side in ("low", "high"):
            moved[side] = (rules[side] - channels["centre"]) * channels["scale"]
        return moved

    def _drives(self) -> Drives:
        places = self.places[:: 1 + len(self.places) // constants.ROWS_FOR_INPUTS]
        actions = np.flatnonzero(np.isin(self.channels["column"], self.training.data.layout.continuous_action_columns))
        return drives_of(self.tape.z[places], self.targets[places], self.channels, actions, self.moved)

    def _dead_times(self, usable: Indices, groups: dict[tuple[int, ...], list[int]]) -> list[dict[int, int]]:
        most = self.reach - constants.AROUND_DELAY[-1]
        causes = [spectrum(series, most) for series in self.tape.z[usable].T]
        found = []
        for inputs, outputs in groups.items():
            effects = np.array([spectrum(series, most) for series in self.targets[:, outputs][usable].T])
            found.append(dict.fromkeys(inputs, 0))
            for channel in (channel for channel in inputs if self.channels["role"][channel] < TRAIT):
                others = effects[self.training.outputs[outputs] != self.channels["column"][channel]]
                found[-1][channel] = dead_time(causes[channel], others, most) if len(others) else 0
        return found

    def _block(self, outputs: Indices, delays: dict[int, int], places: Indices) -> Block:
        """A few rows whose errors are far beyond all others are taken out again. One glitch would bend every weight."""
        drives = self.drives if self.drives.is_driven[outputs].any() else None
        library = library_of(self.tape, self.channels["role"], delays, self.places, self.reach, drives)
        sums = self._sums(library, outputs, places)
        weights = weights_of(decomposed(sums[ALL_ROWS], library.seen))
        predicted = self.predicted(library, np.arange(library.seen), weights, places)
        real = self.targets[np.ix_(places, outputs)]
        sizes, steps = np.abs(real - predicted), np.maximum(np.abs(real), np.abs(predicted))
        usual = np.quantile(sizes, 1 - constants.MOST_WILD, axis=0)
        is_wild = (sizes > np.maximum(constants.WILD * usual, constants.WILD_SHARE * steps))[
            :, self.may_serve[outputs]
        ].any(1)
        # Where a reading met a stop, its step says only that it would have gone further.
        rules = self.training.rules[outputs]
        after = self.training.data.after[np.ix_(self.training.data.order[places], rules["column"])]
        is_stopped = ((after <= rules["low"]) | (after >= rules["high"])) & self.may_serve[outputs]
        is_wild |= is_stopped[:, is_stopped.mean(0) < constants.MOST_STOPPED].any(1)
        sums -= self._sums(library, outputs, places[is_wild])
        return Block(outputs, library, delays, sums, decomposed(sums[ALL_ROWS], library.seen))

    def _sums(self, library: Library, outputs: Indices, places: Indices) -> Floats:
        seen = np.arange(library.seen)
        sums = np.zeros((constants.FOLDS, len(seen) + len(outputs), len(seen) + len(outputs)))
        for fold, total in enumerate(sums):
            for some in _pieces(places[self.folds[places] == fold]):
                table = np.hstack([self.design(library, seen, some), self.targets[np.ix_(some, outputs)]])
                add_products(total, table, table, True)
        return without_each(sums)


def without_each(by_fold: Floats) -> Floats:
    """From the lower halves of each fold's sums: for each set of weights, those of the folds that it has seen."""
    return np.array([symmetric(by_fold.sum(0) - unseen) for unseen in (*by_fold, 0.0)])


def _pieces(places: Indices) -> Iterator[Indices]:
    for start in range(0, len(places), BLOCK_ROWS):
        safe_point()
        yield places[start : start + BLOCK_ROWS]


def _constant() -> Records:
    factors = Factor.new(1)
    factors["offset"] = 1.0
    return factors
