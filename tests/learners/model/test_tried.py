"""The region of the actions that were tried."""

import numpy as np
import pytest

from gvf.learners.model.tried import region_of


def together(size, rng):
    """Actions that have only moved nearly as one."""
    return rng.uniform(0.2, 0.7, (1000, 1)) + rng.uniform(-0.05, 0.05, (1000, size))


@pytest.mark.parametrize("size", [2, 3, 5])
def test_it_does_not_creep_outwards_as_its_own_edge_becomes_data(size):
    rng = np.random.default_rng(size)
    actions = together(size, rng)
    widest = (actions @ region_of(actions).normals).max(0)
    for _ in range(20):
        actions = np.vstack([actions, region_of(actions).pulled_in(rng.normal(0.45, 1.0, (100, size)))])
    assert (actions @ region_of(actions).normals <= widest + 1e-6).all()


@pytest.mark.parametrize("size", [2, 3, 5])
def test_a_mixture_that_was_never_tried_is_outside_though_each_value_was(size):
    actions = together(size, np.random.default_rng(size))
    region = region_of(actions)
    assert region.is_outside(np.array([0.6] + [0.3] * (size - 1)))
    assert not region.is_outside(0.7 * actions + 0.3 * actions.mean(0)).any()


def test_a_stray_action_does_not_widen_it_and_a_wide_gap_is_left_out():
    rng = np.random.default_rng(0)
    actions = np.r_[np.zeros(300), rng.uniform(0.6, 0.8, 300), 5.0][:, None]
    inside = region_of(actions).pulled_in(np.linspace(-1, 6, 200)[:, None])
    assert ((inside == 0) | ((inside >= 0.6) & (inside <= 0.8))).all()
    assert inside.min() == 0
