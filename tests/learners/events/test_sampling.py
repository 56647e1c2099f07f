"""The queue and the reservoir, beside plain sums over all that they were given."""

import numpy as np
import pytest

from gvf.learners.events.constants import SAMPLES, SLOTS
from gvf.learners.events.pending import enqueue, pass_time
from gvf.learners.events.reservoir import fade, offer
from gvf.learners.events.tables import Pending, Prediction, Queue, Reservoir, Sample
from tests.learners.events.support import new_gvf


def queued(rng, count):
    """The queue after a wait of so many steps. Each state's one input is its number."""
    gvf, queue, length = new_gvf(rng), Queue(Pending.new(SLOTS), np.zeros((SLOTS, 1))), 0
    for number in range(count):
        length = enqueue(gvf, queue, length, np.array([number]), Prediction.new(1)[0])
        pass_time(queue, length, 1.0, 1.0)
    return queue


def full(rng, outcomes, weights=1.0):
    """Each sample's one input is its outcome."""
    gvf, samples = new_gvf(rng), Sample.new(SAMPLES)
    samples["outcome"], samples["weight"] = outcomes, weights
    gvf.sample_count, gvf.step_time = SAMPLES, 1.0
    return gvf, Reservoir(samples, samples["outcome"][None].copy())


def thinned(gvf, reservoir):
    """An offer to a full reservoir thins it."""
    offer(gvf, reservoir, np.ones(1), 1.0, 1e-9)
    return reservoir.samples[: gvf.sample_count]


def test_merging_keeps_the_total_weight_the_mean_outcome_and_the_last_moments(rng):
    queues = [queued(rng, 250) for _ in range(8)]
    for states, inputs, _ in queues:
        assert states["steps"].sum() == 250
        assert (states["so_far"] == 250 - inputs[:, 0]).all()
        assert states["steps"][-3:].max() <= 3
    means = [np.average(states["so_far"], weights=states["steps"]) for states, *_ in queues]
    # Always to keep the older of a pair, or the newer, would move this by 5.
    assert np.mean(means) == pytest.approx(125.5, abs=1)


def test_thinning_and_later_offers_leave_weighted_means_unbiased(rng):
    outcomes, weights = 10 ** rng.uniform(0, 4, SAMPLES + 1500), rng.integers(1, 20, SAMPLES + 1500).astype(float)
    gvf, reservoir = full(rng, outcomes[:SAMPLES], weights[:SAMPLES])
    for outcome, weight in zip(outcomes[SAMPLES:], weights[SAMPLES:], strict=True):
        offer(gvf, reservoir, np.array([outcome]), outcome, weight)
    kept = reservoir.samples[: gvf.sample_count]
    assert (reservoir.inputs[0, : len(kept)] == kept["outcome"]).all()
    assert gvf.longest_outcome == kept["outcome"].max()
    assert kept["weight"].sum() == pytest.approx(weights.sum(), rel=0.04)
    mean_log = np.average(np.log(kept["outcome"]), weights=kept["weight"])
    assert mean_log == pytest.approx(np.average(np.log(outcomes), weights=weights), rel=0.04)


def test_thinning_frees_a_fifth_though_some_samples_are_heavy(rng):
    kept = thinned(*full(rng, 10.0, np.where(np.arange(SAMPLES) % 4, 1, 100)))
    assert len(kept) == pytest.approx(0.8 * SAMPLES, rel=0.02)


def test_short_outcomes_are_kept_first_but_those_of_0_do_not_crowd_out_the_rest(rng):
    kept = thinned(*full(rng, np.resize([1, 1e4], SAMPLES)))
    assert np.sum(kept["outcome"] == 1) == SAMPLES / 2
    kept = thinned(*full(rng, np.resize([0, 1], SAMPLES)))
    assert np.mean(kept["outcome"] == 0) == pytest.approx(0.5, abs=0.05)


def test_thinning_where_no_time_has_passed(rng):
    gvf, reservoir = full(rng, 0.0)
    gvf.step_time = 0.0
    assert len(thinned(gvf, reservoir)) == pytest.approx(0.8 * SAMPLES, rel=0.02)


def kept_by_fading(rng, outcomes, steps):
    gvf, reservoir = full(rng, outcomes)
    gvf.steps_since_fading = steps
    fade(gvf, reservoir.samples)
    return reservoir.samples[0].weight


def test_long_waits_are_remembered_for_longer(rng):
    assert kept_by_fading(rng, 10.0, steps=6000) < 0.2
    assert kept_by_fading(rng, 3000.0, steps=6000) > 0.9


def test_a_few_pauses_do_not_lengthen_the_memory(rng):
    assert kept_by_fading(rng, np.where(np.arange(SAMPLES) % 100, 10, 1e5), steps=6000) < 0.2


def test_weights_fade_while_the_clock_stands_still(rng):
    gvf, reservoir = full(rng, 10.0)
    gvf.step_time, gvf.steps_since_fading = 0.0, 6000
    fade(gvf, reservoir.samples)
    assert reservoir.samples[0].weight < 0.2


def test_a_long_lull_does_not_erase_what_came_before(rng):
    assert kept_by_fading(rng, 10.0, steps=10**6) > 0.01


def test_once_the_old_samples_have_faded_every_new_one_is_kept(rng):
    gvf, reservoir = full(rng, 10.0)
    thinned(gvf, reservoir)
    gvf.steps_since_fading = 3000
    fade(gvf, reservoir.samples)
    assert all(offer(gvf, reservoir, np.ones(1), 10.0, 1.0) for _ in range(100))


def test_no_weight_fades_to_0(rng):
    gvf, reservoir = full(rng, 10.0, 5e-324)
    gvf.steps_since_fading = 10**6
    fade(gvf, reservoir.samples)
    assert reservoir.samples["weight"].min() > 0
