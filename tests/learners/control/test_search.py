"""The search, on objectives whose best plan is known."""

import itertools

import numpy as np
import pytest

from gvf.learners.control import constants
from gvf.learners.control.search import Search
from gvf.learners.model.tried import Levels, region_of

SEEDS = pytest.mark.parametrize("seed", range(3))
CORNER = 0.25 * np.sin(np.pi / 256)
"""How far two faces can meet beyond the middle of a straight edge that is 0.5 long."""


def box(size):
    return region_of(np.repeat(list(itertools.product(np.linspace(0, 1, 11), repeat=size)), 10, axis=0))


def searched(objective, tried, steps, seed):
    search = Search(lambda plans: np.column_stack(objective(plans)), tried, steps, np.random.default_rng(seed))
    search.start_from(np.zeros((0, steps, 1)))
    search.explore()
    search.refine(sum(constants.FINE_ROUNDS))
    return search


@SEEDS
@pytest.mark.parametrize("size", [1, 3])
def test_it_finds_the_bottom_of_a_bowl(size, seed):
    best = 0.5 + 0.4 * np.sin(np.arange(12)[:, None] / 2 + np.arange(size))
    found = searched(lambda plans: [((plans - best) ** 2).sum((1, 2))], box(size), 12, seed).best
    assert ((found - best) ** 2).sum() < 0.1 * ((best - best.mean(0)) ** 2).sum()


@SEEDS
def test_it_buys_in_just_the_cheapest_steps_though_they_are_scattered(seed):
    prices = np.random.default_rng(seed).permutation(24) + 1.0

    def objective(plans):
        return np.maximum(8 - plans.sum((1, 2)), 0), plans[..., 0] @ prices

    found = searched(objective, Levels(np.arange(2.0)), 24, seed).best[:, 0]
    least, on_average = np.sort(prices)[:8].sum(), 8 * prices.mean()
    assert found.sum() == 8
    assert found @ prices - least < 0.1 * (on_average - least)


@SEEDS
def test_it_goes_to_the_edge_of_what_was_tried_and_never_beyond(seed):
    rng = np.random.default_rng(seed)
    feed = rng.uniform(0.2, 0.7, 2000)
    actions = np.column_stack([feed, feed + rng.uniform(-0.1, 0.1, 2000)])
    search = searched(lambda plans: [(plans[..., 1] - plans[..., 0]).sum(1)], region_of(actions), 8, seed)
    plans = np.array(search.plans)
    assert (plans[..., 0] - plans[..., 1]).max() <= 0.1 + CORNER
    assert (search.best[:, 0] - search.best[:, 1]).mean() > 0.09


def test_a_plan_whose_cost_is_no_number_never_wins():
    def objective(plans):
        return [np.where(plans.min((1, 2)) < 0.3, np.nan, plans.sum((1, 2)))]

    found = searched(objective, box(1), 4, 0).best
    assert found.min() >= 0.3
    assert found.mean() < 0.33


def test_it_can_take_the_first_steps_of_a_bolder_plan_in_one_round():
    def objective(plans):
        return np.column_stack([plans.sum((1, 2)) > 4, -plans[:, 0, 0]])

    search = Search(objective, box(1), 20, np.random.default_rng(0))
    search.start_from(np.zeros((1, 20, 1)))
    assert search.best[0, 0] <= 0.2
    search.approach(np.ones((20, 1)))
    assert search.best[0, 0] == pytest.approx(1)
