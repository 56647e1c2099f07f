"""One fit of the what-ifs: from a simulator to the `tables` that answers are read from."""

from typing import NamedTuple

import numpy as np

from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.constants import LEAST_SPAN
from gvf.learners.model.experience import Experience
from gvf.learners.model.jobs import safe_point
from gvf.learners.model.lags.constants import DRAWS
from gvf.learners.model.simulator import Simulator
from gvf.learners.model.states import Mask
from gvf.learners.scoring import doubts
from gvf.learners.scoring.trust import RolloutFlaws
from gvf.learners.state import Arrays, Axis, Declarations, Sizes, bytes_of
from gvf.learners.what_if import constants, tables
from gvf.learners.what_if.actors import actor_for, depends_on
from gvf.learners.what_if.evidence import Judgement, Sample, judge
from gvf.learners.what_if.regression import Regression, pick_centres, regress
from gvf.learners.what_if.rollouts import Replayed, Returns, imagine, replay
from gvf.learners.what_if.spec import RolloutGroup, WhatIfSpec
from gvf.learners.what_if.states import AnswerStates

_NO_SIZES = Sizes(features=0, gvfs=0)
# About how many tables of [GVFs, rollouts] a fit holds at once.
_TABLES_HELD = 14


class WhatIfFit(NamedTuple):
    """The what-ifs, as a `Client` of the model."""

    spec: WhatIfSpec

    @property
    def extra_span(self) -> int:
        """Each further rollout group and regression takes some time, however few the rows."""
        groups = self.spec.groups
        further_regressions = sum(len(group.regressions) - 1 for group in groups)
        return LEAST_SPAN * (len(groups) - 1) + constants.SPAN_PER_REGRESSION * further_regressions

    def declare(self) -> Declarations:
        return tables.declare(self.spec.layout, Axis("what-ifs", len(self.spec.forms)))

    def working_bytes(self) -> int:
        returns = min(constants.MOST_RETURNS, constants.MOST_ROLLOUTS * len(self.spec.forms))
        distances = constants.MOST_ROLLOUTS * constants.CELLS
        return 8 * (_TABLES_HELD * returns + 2 * distances) + 2 * bytes_of(self.declare(), _NO_SIZES, 0, 0)

    def reads(self, data: Experience, rng: np.random.Generator) -> Mask:
        reads = [group.reads | depends_on(group.policy, data, rng) for group in self.spec.groups]
        return np.asarray(np.any(reads, axis=0))

    def fit(self, simulator: Simulator, held_out: Simulator, effort: int, rng: np.random.Generator) -> Arrays:
        arrays = self.without_model(has_failed=False)
        states = AnswerStates(simulator)
        arrays["scaling"] = states.scaling
        z = states.standardised(rng.permutation(simulator.starts)[: constants.CENTRE_ROWS])
        centres = z[pick_centres(z, min(constants.CENTRES, effort), rng)]
        arrays["centres"][: len(centres), states.columns] = centres

        group_effort = effort / len(self.spec.groups) ** constants.SHARING
        for group in self.spec.groups:
            returns, strays = _imagine_returns(simulator, group, group_effort, rng)
            replayed = _replay_recent(held_out, group, returns.horizons, group_effort, rng)
            affordable = centres[: _affordable_centres(len(returns.starts), group_effort / len(group.regressions))]
            _fit_returns(arrays, states, group, returns, strays, replayed, affordable, rng)
        subjects = self.spec.forms["subject_column"]
        for summary in (arrays["summary"], arrays["bare summary"]):
            summary["is_turning"] = self.spec.forms["angle_column"] >= 0
            summary["floor"] = np.where(subjects >= 0, simulator.limits[0][subjects], -np.inf)
            summary["ceiling"] = np.where(subjects >= 0, simulator.limits[1][subjects], np.inf)
        return arrays

    def without_model(self, has_failed: bool) -> Arrays:
        arrays = {name: declared.new(_NO_SIZES) for name, declared in self.declare().items()}
        arrays["summary"]["doubt"] = doubts.NOT_COMPUTABLE if has_failed else doubts.NOT_FITTED
        return arrays


def _imagine_returns(
    simulator: Simulator, group: RolloutGroup, effort: float, rng: np.random.Generator
) -> tuple[Returns, Floats]:
    """As many rollouts as the effort allows. The last few are repeats of the first.

    Also gives how far a twin's return strays from its leader's, as [GVFs, the first few starts].
    """
    data = simulator.data
    training = simulator.ensemble.training
    actor = actor_for(group.policy, data, training.inputs, rng)
    horizon = int(np.clip(constants.HORIZON_PER_EFFORT * effort, constants.LEAST_HORIZON, constants.MOST_HORIZON))
    trial = imagine(simulator, group, actor, rng.choice(simulator.starts, constants.LEAST_ROLLOUTS), horizon, rng)

    step_cost = (
        constants.STEP_COST
        + len(group.gvfs) / constants.GVFS_PER_STEP_COST
        + len(training.outputs) / constants.OUTPUTS_PER_STEP_COST
        + len(simulator.lags.table.terms if simulator.lags else ()) / constants.TERMS_PER_STEP_COST
    )
    affordable = constants.IMAGINED_STEPS * effort / step_cost / (trial.lengths.mean() + 1)
    most = min(constants.ROLLOUTS * effort, constants.MOST_ROLLOUTS, constants.MOST_RETURNS / len(group.gvfs))
    count = max(int(min(affordable, most, simulator.most_paths(False))), constants.LEAST_ROLLOUTS)
    starts = np.resize(rng.permutation(simulator.starts), count)
    repeats = count // constants.ROLLOUTS_PER_REPEAT
    starts[-repeats:] = starts[:repeats]
    doubted = min(count // constants.ROLLOUTS_PER_DOUBTED, simulator.most_paths(True) // 2)
    pairs = imagine(simulator, group, actor, starts[: max(doubted, DRAWS)], horizon, rng, twins=1).totals
    strays = np.nan_to_num(pairs[:, 1::2] - pairs[:, ::2]).clip(-constants.LARGEST_RETURN, constants.LARGEST_RETURN)
    return imagine(simulator, group, actor, starts, horizon, rng), strays


def _replay_recent(
    held_out: Simulator, group: RolloutGroup, horizons: Floats, effort: float, rng: np.random.Generator
) -> Replayed:
    rows = held_out.starts
    recent = rows[-max(len(rows) // constants.ROWS_PER_RECENT, constants.LEAST_RECENT_ROWS) :]
    starts = rng.permutation(recent)[: min(constants.REPLAYS, constants.REPLAYS_PER_EFFORT * int(effort))]
    steps = np.minimum(constants.REPLAYED_HORIZONS * horizons + 1, constants.LONGEST_REPLAY).astype(np.int64)
    return replay(held_out, group, starts, steps, rng)


def _affordable_centres(rollouts: int, effort: float) -> int:
    by_effort = int(constants.CENTRES * np.cbrt(effort / constants.FULL_REGRESSION_EFFORT)) + constants.FEWEST_CENTRES
    return min(rollouts // constants.ROLLOUTS_PER_CENTRE, by_effort)


def _fit_returns(
    arrays: Arrays,
    states: AnswerStates,
    group: RolloutGroup,
    returns: Returns,
    strays: Floats,
    replayed: Replayed,
    centres: Floats,
    rng: np.random.Generator,
) -> None:
    """Fits and judges each of the group's regressions, and writes it into `arrays`."""
    ensemble, z = states.simulator.ensemble, states.standardised(returns.starts)
    cells = int(np.clip(len(z) // constants.ROLLOUTS_PER_CELL, 1, min(constants.CELLS, len(centres))))
    for positions in group.regressions:
        safe_point()
        sample, gvfs = _sample_of(returns, strays, positions), group.gvfs[positions]
        filled = _with_mean_for_nan(sample.returns)
        regression = regress(z, centres, filled, cells, rng)
        judged = judge(regression, sample, replayed.only(positions), ensemble)
        _write(arrays, states, gvfs, filled, regression, judged)
        if not states.recalls_past:
            continue
        needed = states.past_needed(returns.starts[: constants.SHORT_PAST_ROWS], centres, regression, judged.reach)
        regression = regress(states.without_past(z), centres, filled, cells, rng)
        judged = judge(regression, sample, replayed.only(positions), ensemble)
        judged.cells["doubt"][judged.cells["doubt"] == doubts.NO_BETTER_THAN_CONSTANT] = doubts.SHORT_PAST
        _write(tables.bare(arrays), states, gvfs, filled, regression, judged)
        arrays["bare summary"]["past_needed"][gvfs] = needed


def _write(
    arrays: Arrays, states: AnswerStates, gvfs: Indices, returns: Floats, regression: Regression, judged: Judgement
) -> None:
    columns, summary = states.columns, arrays["summary"]
    centres = len(regression.weights) - 1 - len(columns)
    arrays["weights"][np.ix_(tables.weight_rows(len(states.scaling), columns, centres), gvfs)] = regression.weights
    arrays["metric"][np.ix_(columns, gvfs)] = regression.metric[:, None]
    arrays["cells"][: len(judged.cells), gvfs] = judged.cells
    summary["least"][gvfs] = returns.min(0)
    summary["most"][gvfs] = returns.max(0)
    summary["error"][gvfs] = judged.error
    summary["spread"][gvfs] = judged.spread
    summary["doubt"][gvfs] = judged.doubt
    summary["familiar_distance"][gvfs] = constants.FAMILIAR_FACTOR * regression.furthest + constants.FAMILIAR_MARGIN
    summary["cells"][gvfs] = len(judged.cells)


def _sample_of(returns: Returns, strays: Floats, positions: Indices) -> Sample:
    totals = returns.totals[positions].T
    totals = np.where(np.abs(totals) < constants.LARGEST_RETURN, totals, np.nan)
    flaws = RolloutFlaws(
        untried=returns.untried[positions].T,
        unfinished=returns.unfinished[positions].T,
        invalid=np.isnan(totals).astype(np.float64),
    )
    return Sample(totals, flaws, returns.members, len(totals) // constants.ROLLOUTS_PER_REPEAT, strays[positions].T)


def _with_mean_for_nan(returns: Floats) -> Floats:
    is_valid = ~np.isnan(returns)
    mean = np.where(is_valid, returns, 0.0).sum(0) / np.maximum(is_valid.sum(0), 1)
    return np.where(is_valid, returns, mean)
