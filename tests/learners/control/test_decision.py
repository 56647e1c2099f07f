"""Decisions in made-up worlds, whose true risks have a closed form."""

from statistics import NormalDist

import numpy as np
import pytest

from gvf.learners.control import constants
from gvf.learners.control.decision import best_candidate, best_plan
from gvf.learners.control.scores import Scores, chance_below_zero
from gvf.learners.scoring import doubts
from tests.learners.control.test_search import box

STEPS, TRIED = 4, box(1)


class Noisy:
    """A step costs its action, and fails where that is below 0.5 plus the path's own noise."""

    def __init__(self, rough_noise=0.1, is_flag=False, open_below=0.0, needed=0.5):
        self.rough_noise, self.is_flag, self.open_below, self.needed = rough_noise, is_flag, open_below, needed
        self.proofs = 0

    def true_risk(self, plan):
        return NormalDist(0, 0.1).cdf(self.needed - plan.min())

    def sketch(self, plans):
        return self._scores(plans, 8, self.rough_noise)

    def examine(self, plans):
        return self._doubted(plans, self._scores(plans, 64, self.rough_noise))

    def prove(self, plans):
        self.proofs += 1
        return self._doubted(plans, self._scores(plans, 2048, 0.1))

    def glance(self, plans):
        return 1 + self.open_below - plans.min((1, 2))

    def habits(self):
        return np.zeros((0, STEPS, 1))

    def _scores(self, plans, paths, size):
        noise = np.array([NormalDist(0, size).inv_cdf((k + 0.5) / paths) for k in range(paths)])
        margins = plans.swapaxes(0, 1) - self.needed - noise
        return Scores.of(plans.swapaxes(0, 1), np.sign(margins) if self.is_flag else margins)

    def _doubted(self, plans, scores):
        openness = np.maximum(self.glance(plans) - 1, 0)
        return scores._replace(openness=openness, doubt=np.where(openness > 0, doubts.SELDOM_TRIED, 0.0))


def steady(levels):
    return np.array(levels, float)[:, None, None].repeat(STEPS, axis=1)


@pytest.mark.parametrize("rough_noise", [0.04, 0.1, 0.16])
@pytest.mark.parametrize("risk", [0.01, 0.05, 0.2])
def test_the_risk_is_the_true_one_however_lucky_the_searchs_paths(rough_noise, risk):
    world = Noisy(rough_noise)
    found = best_plan(world, TRIED, STEPS, risk)
    assert found.is_feasible
    assert world.true_risk(found.plan) <= risk + 1e-3
    assert found.risk == pytest.approx(world.true_risk(found.plan), abs=0.005)
    assert found.cost / STEPS < NormalDist(0.5, 0.1).inv_cdf(1 - risk) + 0.06


@pytest.mark.parametrize("risk", [0.002, 0.05])
def test_a_safe_plan_is_found_where_a_failure_gives_no_warning(risk):
    world = Noisy(is_flag=True)
    found = best_plan(world, TRIED, STEPS, risk)
    assert found.is_feasible
    assert world.true_risk(found.plan) <= risk + 1e-3


def test_where_nothing_is_safe_the_plan_that_fails_least_deeply_is_taken():
    world = Noisy(needed=2.0)
    found = best_plan(world, TRIED, STEPS, 0.05)
    assert (found.is_feasible, found.risk) == (False, 1)
    assert found.plan.mean() > 0.9
    assert best_candidate(world, TRIED, steady([0.1, 0.9, 0.5]), 0.05).index == 1


def test_nothing_is_paid_for_a_trifle_of_a_danger_that_cannot_be_avoided():
    class Doomed(Noisy):
        def _scores(self, plans, paths, size):
            return Scores.of(plans.swapaxes(0, 1), 1e-4 * plans.swapaxes(0, 1) + np.full(paths, -1.3))

    assert best_plan(Doomed(), TRIED, STEPS, 0.05).plan.mean() < 0.05


def test_a_supported_plan_beats_a_cheaper_one_that_the_data_leave_open():
    world = Noisy(open_below=0.8)
    found = best_plan(world, TRIED, STEPS, 0.05)
    assert found.doubt == doubts.NONE
    assert 0.8 <= found.plan.min() <= found.plan.mean() < 0.85
    assert best_candidate(world, TRIED, steady([0.7, 0.75, 0.9, 0.85]), 0.05).index == 3
    assert best_candidate(world, TRIED, steady([0.7, 0.75]), 0.05).doubt == doubts.SELDOM_TRIED


def test_it_is_not_sure_that_nothing_is_safe_while_a_plan_in_doubt_may_be():
    class Timid(Noisy):
        def glance(self, plans):
            return 0.7 + plans.max((1, 2))

    for found in best_plan(Timid(), TRIED, STEPS, 0.05), best_candidate(Timid(), TRIED, steady([0.2, 0.9]), 0.05):
        assert found.plan.max() <= 0.3
        assert (found.is_feasible, found.doubt) == (False, doubts.SELDOM_TRIED)


@pytest.mark.parametrize("rough_noise", [0.02, 0.1, 0.16])
@pytest.mark.parametrize("seed", range(5))
def test_the_cheapest_safe_candidate_is_found_in_few_rounds_of_proof(rough_noise, seed):
    world, plans = Noisy(rough_noise), steady(np.random.default_rng(seed).random(40))
    found = best_candidate(world, TRIED, plans, 0.05)
    assert world.proofs <= 4
    every = world.prove(plans)
    assert found.index == np.where(every.risk <= 0.05, every.cost, np.inf).argmin()


def test_a_chance_too_small_to_count_is_not_called_zero():
    margins = 7 - np.random.default_rng(0).exponential(size=(400, constants.PROOF_PATHS))
    chances = chance_below_zero(margins)
    assert chances.min() > 0
    assert np.median(chances) == pytest.approx(np.exp(-7), rel=0.4)
