"""A fitted model. Nothing changes it, so any thread may step it. `roll` does so for many steps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gvf.learners.kernel import Floats, Indices
from gvf.learners.model import past
from gvf.learners.model.ensemble import Ensemble
from gvf.learners.model.experience import Experience
from gvf.learners.model.jobs import safe_point
from gvf.learners.model.lags import constants
from gvf.learners.model.lags.channels import DURATION, Tape, read
from gvf.learners.model.lags.problem import ALL_ROWS
from gvf.learners.model.lags.served import Lags, Pasts
from gvf.learners.model.paths import Origins, Paths
from gvf.learners.model.spec import ModelSpec
from gvf.learners.model.states import Mask, arrive_all
from gvf.learners.model.trees import Forest, forest_of, grow
from gvf.learners.records import Records


@dataclass(frozen=True, eq=False)
class Simulator:
    spec: ModelSpec
    ensemble: Ensemble
    lags: Lags | None = None
    """Only a pilot has none."""
    endings: Forest | None = None
    """For each member, a tree from an arrival to whether it terminates the episode. Without it, none does."""
    times: tuple[int, int] = (0, 0)
    """The rows between which new paths take place, which matters where the plant drifts."""

    @property
    def data(self) -> Experience:
        """What it was fitted to."""
        return self.ensemble.data

    @property
    def channels(self) -> Records:
        assert self.lags is not None
        return self.lags.regression.problem.channels

    @cached_property
    def starts(self) -> Indices:
        """The rows whose pasts are long enough for paths to start from."""
        if not self.lags or not len(self.lags.outputs):
            return self.data.usable
        return np.sort(self.data.order[self.lags.regression.problem.places])

    @cached_property
    def predicts(self) -> Mask:
        """By value: whether it is an output, or is derived from outputs alone."""
        layout = self.spec.layout
        is_left = ~np.isin(np.arange(layout.readings), self.ensemble.training.outputs)
        return np.asarray(~layout.sources[:, : layout.readings][:, is_left].any(1))

    @cached_property
    def is_random(self) -> bool:
        """Whether a plan's steps draw a reading, or their length, so that one path does not show the mean."""
        assert self.lags is not None
        training, layout = self.ensemble.training, self.spec.layout
        is_drawn = np.isfinite(training.scales) & ~layout.is_told[training.outputs] & ~self.lags.is_served
        is_uneven = (self.channels["role"] == DURATION).any() and (layout.is_clock & ~layout.is_told).any()
        return bool((is_drawn & (training.outputs != layout.reward)).any() or is_uneven)

    @cached_property
    def is_whole(self) -> Mask:
        """By value: whether it is a flag or a count."""
        rules = self.ensemble.training.rules
        return np.isin(np.arange(self.spec.layout.values), rules["column"][rules["is_whole"] != 0])

    @cached_property
    def limits(self) -> tuple[Floats, Floats]:
        """By value: the stops that it has shown, and its declared range as far as it has kept to that."""
        training, layout = self.ensemble.training, self.spec.layout
        least, most = np.full(layout.values, -np.inf), np.full(layout.values, np.inf)
        is_ranged = np.isfinite(layout.low[training.outputs])
        for limit, side, is_shown in ((least, "low", training.has_floor), (most, "high", training.has_ceiling)):
            rules = training.rules[(is_shown | is_ranged) & (training.rules["period"] == 0)]
            limit[rules["column"]] = rules[side]
        return least, most

    @cached_property
    def recalls(self) -> Records:
        """The windows of the past that its paths depend on, beyond a state."""
        spans = self.lags.spans(self.spec.layout) if self.lags else {}
        return past.windows(self.spec.layout, spans, self.ensemble.training.extents["centre"])

    def recalled(self, rows: Indices, most_age: int | None = None) -> Floats:
        """[rows, the recalls in use], perhaps as if their runs had begun no more than so many steps before."""
        data = self.data
        ages = data.ages[rows] if most_age is None else np.minimum(data.ages[rows], most_age)
        return past.recall_at(data.arrivals, data.places[rows], ages, self.recalls[self.recalls["stop"] > 0])

    def origins(self, rows: Indices, data: Experience | None = None) -> Origins:
        """Rows of its own data, or of other steps."""
        assert self.lags is not None
        problem = self.lags.regression.problem
        tape = problem.tape if data is None else Tape.of(self.spec, problem.channels, data)
        return Origins((data or self.data).states.take(rows, axis=0), tape, tape.places[rows])

    def paths(
        self, origins: Origins, rng: np.random.Generator, twins: int = 0, repeats: int = 1, is_quiet: bool = False
    ) -> Paths:
        """One from each origin, with its twins. They are shared evenly among the members, and use up the origins.

        All that is there `repeats` times over, with the same luck, so that plans differ only by their actions. If it
        `is_quiet`, the lag regression adds no noise.
        """
        assert self.lags is not None
        count, copies = len(origins.states), 1 + twins
        luck = np.tile(np.arange(count).repeat(copies), repeats)
        paths = Paths(
            states=origins.states if len(luck) == count else origins.states.take(luck, axis=0),
            members=(rng.permutation(count) % self.ensemble.members)[luck],
            numbers=np.arange(len(luck)),
            luck=luck if len(luck) > count else None,
            copies=copies,
        )
        paths.states[:, self.spec.layout.time] = rng.uniform(*self.times, count)[luck] if count > 1 else self.times[0]
        if twins:
            drawn = np.arange(count * twins).reshape(count, twins) % constants.DRAWS
            paths.variations = np.tile(np.column_stack([np.full(count, -1), drawn]).ravel(), repeats)
        if len(self.lags.outputs):
            paths.pasts = Pasts(origins.tape, origins.places[luck], self.lags.table)
            paths.sets = np.full(len(luck), ALL_ROWS)
        if twins and self.lags.variations:
            paths.leaders_pasts = Pasts(origins.tape, origins.places[luck[::copies]], self.lags.variations.table)
        if paths.pasts or paths.leaders_pasts:
            paths.noise = None if is_quiet else rng.integers(len(self.lags.noise), size=count)[luck]
        return paths

    def unseen_paths(self, data: Experience, rows: Indices, rng: np.random.Generator | None = None) -> Paths:
        """From these rows, each under the weights that have not seen it. Without `rng`, the lags add no noise."""
        paths = Paths(data.states.take(rows, axis=0), data.unseen_by(rows), np.arange(len(rows)))
        if self.lags and len(self.lags.outputs):
            problem = self.lags.regression.problem
            paths.pasts = Pasts(problem.tape, problem.tape.places[rows], self.lags.table)
            paths.sets = problem.folds[problem.tape.places[rows]]
            paths.noise = rng.integers(len(self.lags.noise), size=len(rows)) if rng else None
        return paths

    def most_paths(self, has_twins: bool) -> int:
        """How many may be under way at once, for the memory that their pasts take."""
        assert self.lags is not None
        each = self.lags.reach(has_twins) * len(self.channels) + self.spec.layout.width
        return max(constants.MOST_PAST_NUMBERS // each, 1)

    def is_untried(self, actions: Floats) -> Mask:
        """Whether the data say nothing of each: it was never taken, or differs from a number that never varied."""
        layout, extents = self.spec.layout, self.ensemble.training.extents
        if not layout.is_continuous:
            return np.asarray(self._tries[layout.choices_of(actions)] == 0)
        low, high = (extents[side][layout.action_columns] for side in ("low", "high"))
        return np.asarray(((low == high) & (actions != low)).any(1))

    def step(
        self, paths: Paths, actions: Floats, trees: Indices, rng: np.random.Generator, told: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Moves the paths on. Gives the values on arrival, and whether each episode terminated.

        `told` has values that are known to come, and NaN for the others.
        """
        safe_point()
        layout, states = self.spec.layout, paths.states
        choices, has_lags = layout.set_actions(states, actions), paths.pasts or paths.leaders_pasts
        if choices is None:
            raise ValueError(f"expected the positions of actions, from 0 to {layout.choices - 1}")
        for_rows, for_rounding = rng.random(len(states)), rng.random(len(states))
        if has_lags and self._needs_no_draw(told):
            predicted = np.zeros((len(states), len(self.ensemble.training.outputs)))
        else:
            predicted = self.ensemble.predict(states, choices, paths.members, trees, for_rows, paths.copies)
        if has_lags:
            coming = self.ensemble.arrival(states, predicted, for_rounding, told) if self._reads_ahead else states
            self._add_lags(paths, actions, coming, predicted)
        after = self.ensemble.arrival(states, predicted, for_rounding, told)
        self.spec.derive(states, after)
        arrive_all(states, after, *self.ensemble.update)
        if self.endings is None:
            return after, np.zeros(len(states))
        # A state still holds the action that led to it.
        return after, self.data.terminated[self.endings.draw(states, trees, rng)]

    def _needs_no_draw(self, told: Floats | None) -> bool:
        return not len(self._drawn) or (told is not None and not np.isnan(told[..., self._drawn]).any())

    def _add_lags(self, paths: Paths, actions: Floats, after: Floats, predicted: Floats) -> None:
        """`after` has the clock and what is known ahead, which the regression reads."""
        lags = self.lags
        assert lags
        now = read(self.spec, self.channels, paths.states, after, fills_missing=True)
        if paths.pasts and paths.sets is not None:
            paths.pasts.push(now)
            changes = paths.pasts.weigh(paths.sets).take(lags.outputs, axis=1)
            if paths.noise is not None:
                paths.noise += 1
                changes += lags.noise_of(paths.noise, paths.states[:, : self.spec.layout.values], actions)
            predicted[:, lags.outputs] = changes
        if paths.leaders_pasts and paths.variations is not None and lags.variations:
            _, overlap, of_novelty = lags.variations
            paths.leaders_pasts.push(now[:: paths.copies].copy())
            strays = paths.leaders_pasts.weigh_by_several(paths.variations.reshape(-1, paths.copies))
            novelty = overlap.novelty(paths.states, paths.copies).repeat(paths.copies) * (paths.variations >= 0)
            predicted += strays.reshape(predicted.shape)
            predicted += novelty[:, None] * of_novelty.take(paths.variations, axis=0)

    @cached_property
    def _drawn(self) -> Indices:
        """The values that the ensemble moves, unless they are told."""
        assert self.lags is not None
        return np.asarray(self.ensemble.training.outputs[~self.lags.is_served])

    @cached_property
    def _reads_ahead(self) -> bool:
        """Whether the lag regression reads a step's length, or a value that comes with the next reading."""
        return bool((self.channels["column"] >= self.spec.layout.width).any())

    @cached_property
    def _tries(self) -> Indices:
        return np.bincount(self.data.choices[self.data.usable], minlength=self.spec.layout.choices)


def simulator_of(
    spec: ModelSpec, ensemble: Ensemble, lags: Lags, times: tuple[int, int], rng: np.random.Generator
) -> Simulator:
    endings = _fit_endings(ensemble, rng) if ensemble.data.has_terminations else None
    return Simulator(spec, ensemble, lags, endings, times)


def _fit_endings(ensemble: Ensemble, rng: np.random.Generator) -> Forest:
    data = ensemble.data
    layout = data.layout
    # The first columns of the state that each row led to.
    arrivals = np.hstack([data.after, data.states[:, layout.constant : layout.first_average]])
    columns = np.append(np.flatnonzero(ensemble.training.inputs), layout.action_columns)
    samples = [np.concatenate([tree.rows for tree in trees]) for trees in ensemble.trees]
    return forest_of([grow(arrivals, columns, data.terminated[:, None], rows, rng) for rows in samples])
