"""Streams that differ, episodes, dropouts and uneven time."""

import numpy as np
import pytest

from gvf.learners.forecast.queues import outcome_of
from gvf.learners.forecast.tables import Gvf, Queue, Step
from gvf.learners.outcomes import SUM, VALUE_THEN
from tests.learners.blend.signals import returns
from tests.learners.forecast.hordes import (
    HEADING,
    NO_FEATURES,
    asking,
    bank_of,
    chance,
    error,
    pairs,
    rms,
    run,
    total,
    value,
    wandering,
    wave,
)


def test_a_new_stream_reverts_to_the_mean_of_the_others(rng):
    horde = asking(value(5), features=NO_FEATURES)
    run(horde, 50 + wandering(rng, 2000, 0.5))
    assert abs(run(horde, [52.5, 52.5], "new")[-1] - 50) < 0.6


def test_it_does_so_after_an_absurd_outage_too(rng):
    horde, x = asking(value(5)), 50 + wandering(rng, 2000, 0.5)
    x[1000:1020] = 1e30
    run(horde, x)
    run(horde, [52.5, 52.5], "new")
    assert abs(bank_of(horde).state.history("new")["histories"]["channel"]["mean"][0] - 50) < 1


def test_each_stream_gets_its_own_drift(rng):
    horde = asking(value(1))
    for drift in (-1, 1) * 10:
        x = pairs(rng, drift)
        changes = run(horde, x, str(drift), ends="truncated", every=2) - x
    assert rms(changes[::2] - drift) < 0.3


def test_each_stream_gets_its_own_rate_of_events(rng):
    horde, found = asking(chance("x > 0", 1), features=NO_FEATURES), {}
    for rate in (0.2, 0.8) * 15:
        x = np.column_stack([rng.uniform(-100, -1, 50), np.where(rng.random(50) < rate, 0.01, -0.01)]).ravel()
        found[rate] = run(horde, x, str(rate), ends="truncated", every=2)[::2].mean()
    assert abs(found[0.8] - found[0.2] - 0.6) < 0.35


def test_a_streams_bias_does_not_make_a_rare_event_certain(rng):
    horde, answers = asking(chance("x > 0", 1), features=NO_FEATURES), []
    for rate, episodes in [(0.0, 200), (0.4, 5)] * 20:
        ends = np.where(rng.random(episodes) < rate, 0.01, -0.01)
        x = np.column_stack([rng.uniform(-100, -1, episodes), ends]).ravel()
        answers.append(run(horde, x, str(rate), ends="truncated", every=2)[::2].mean())
    assert max(answers[10:]) < 0.99


def test_a_heading_that_starts_each_episode_anywhere_is_forecast_to_settle(rng):
    starts = np.append(np.zeros(30), rng.uniform(-130, 130, 300))
    x = np.outer(starts, [1, 0.9, 0.81]).ravel() + rng.normal(size=990)
    answers = run(asking(value(1), {"x": HEADING}, features=NO_FEATURES), x % 360, ends="truncated", every=3)
    assert rms(((answers[::3] - x[1::3] + 180) % 360 - 180)[-50:]) < 3.5


def test_a_sum_ends_with_its_episode(rng):
    y = np.arange(2000) % 10
    answers = run(asking(total(0.9), "xy"), 1 + 0.01 * rng.normal(size=2000), ends="terminated", every=10, y=y)
    assert rms(answers[-10:-1] - 10 * (1 - 0.9 ** np.arange(9, 0, -1))) < 0.3


def test_a_value_beyond_the_end_of_an_episode_is_its_last_reading(rng):
    x = np.arange(2000) % 10 + 0.01 * rng.normal(size=2000)
    assert rms(run(asking(value(20)), x, ends="terminated", every=10)[-10:-1] - 9) < 0.3


def test_the_first_state_of_an_episode_is_not_taken_for_a_steady_past(rng):
    x = rng.normal(size=3000) + np.repeat(rng.normal(size=60), 50)
    answers = run(asking(value(1)), x, ends="truncated", every=50)
    assert rms((answers - 0.5 * x)[::50][-40:]) < 0.37


def test_the_average_does_not_cling_to_an_episodes_first_reading(rng):
    level = np.repeat(rng.normal(0, 10, 200), 30)
    answers = run(asking(value(15)), level + rng.normal(size=6000), ends="truncated", every=30)
    assert rms((answers - level)[-4000:]) < 0.41


def test_the_centre_does_not_swing_with_the_phase_of_an_episode(rng):
    y = np.arange(3000) % 150
    answers = run(asking(total("0 if y == 0 else 1"), "xy"), 1 + 0.01 * rng.normal(size=3000), y=y)
    assert rms((answers - (150 - y))[-900:]) < 48


def test_nor_does_it_stay_at_the_first_level_for_a_whole_horizon(rng):
    horde = asking(total(0.999))
    run(horde, np.append([0, 1, 3, 3], rng.normal(size=500)))
    assert abs(bank_of(horde).shared["fits"]["centre"]["in_use"][0]) < 300


def test_outcomes_that_were_filled_in_do_not_flatter_the_statistics(rng):
    horde = asking(value(10))
    run(horde, rng.normal(size=3000), ends="truncated", every=13)
    assert abs(horde.gvf("q")["stats"]["prediction_error"] - 1) < 0.15


def test_a_sum_is_learned_through_frequent_dropouts(rng):
    x = wave(rng, 4000, 200)
    answers = run(asking(total(0.98)), np.where(rng.random(4000) < 0.3, np.nan, x))
    assert rms((answers - returns(x, 0.98))[-1500:-300]) < 2.7


def test_a_missing_reading_is_no_outcome(rng):
    x = np.tile([1.0, -1.0], 1000) + 0.01 * rng.normal(size=2000)
    spoiled = np.where((np.arange(2000) < 1900) & (rng.random(2000) < 0.1), np.nan, x)
    assert error(run(asking(value(21)), spoiled), x, 21, 40) < 0.27


def test_an_event_in_a_step_that_ends_after_the_horizon_is_too_late(rng):
    horde = asking(chance("x > 0", "1s"), {"x": {}, "t": {}}, time="t")
    assert abs(run(horde, rng.random(2000) < 0.3, t=0.7 * np.arange(2000))[-1000:].mean() - 0.3) < 0.1


def test_steps_that_dwarf_the_horizon_overflow_nothing(rng):
    x = wave(rng, 500)
    horde = asking(value("0.000000001s"), {"x": {}, "t": {}}, time="t")
    assert run(horde, x, t=1e300 * np.arange(500))[100:] == pytest.approx(x[100:])


def test_each_episodes_first_state_waits_however_short_the_episode(rng):
    horde = asking(value(3000))
    run(horde, rng.normal(size=100), ends="truncated", every=5)
    assert bank_of(horde).streams["default"]["queues"]["entered"] == [20]


def test_an_outcome_that_is_cut_short_is_completed_by_the_last_answer():
    queue, step = Queue.new(1)[0], Step.new(1)[0]
    queue.levels[0], queue.level, queue.change = 10.0, 16.0, 8.0
    queue.so_far[0], queue.open[0] = 2.0, 0.4
    found = [outcome_of(Gvf(kind, 0, None, None, None, step), queue, 0, unseen=0.25) for kind in (VALUE_THEN, SUM)]
    assert [outcome.change for outcome in found] == pytest.approx([6 + 0.25 * 8, 2 + 0.4 * (6 + 8)])
    assert [outcome.seen for outcome in found] == pytest.approx([0.75, 0.6])


def test_a_new_stream_that_is_plainly_elsewhere_borrows_no_mean(rng):
    horde = asking(value(5))
    run(horde, wandering(rng, 500, 0.5))
    run(horde, [30, 30], "new")
    assert bank_of(horde).state.history("new")["histories"]["channel"]["mean"] == [30]


def test_steps_of_uneven_length_leave_the_meaning_of_the_inputs_alone(rng):
    horde, t = asking(value("200s"), "xt", time="t"), np.cumsum(rng.uniform(0.5, 1.5, 400))
    rates = bank_of(horde).shared["profiles"]["own_rates"]
    run(horde, wave(rng, 200), t=t[:200])
    before = rates.copy()
    run(horde, wave(rng, 200), t=t[200:])
    assert (rates == before).all()


def usual_horizon(horde):
    """In steps."""
    return 1 / bank_of(horde).shared["profiles"]["pace"][0]


def test_a_sum_that_often_ends_has_a_horizon_as_long_as_its_mean_wait(rng):
    """With γ = 0.99 and an end in every ten steps, that is about nine steps."""
    horde = asking(total("0 if y else 0.99"), "xy")
    run(horde, rng.normal(size=500), y=np.arange(500) % 10 == 9)
    assert usual_horizon(horde) == pytest.approx(1 / (1 - 0.9 * 0.99), rel=0.1)


def test_steps_that_take_no_time_do_not_stretch_the_horizon(rng):
    horde = asking(total("1 if y else 0.9"), "xy")
    run(horde, rng.normal(size=500), y=np.arange(500) >= 100)
    assert usual_horizon(horde) == pytest.approx(10, rel=0.1)


def lacks_past(horde, x, **step):
    answers = [next(iter(horde.step({"x": level}, detail=True, **step).values())) for level in x]
    return ["stream's past" in (answer["reason"] or "") for answer in answers]


@pytest.mark.parametrize("stream", ["default", "new"])
@pytest.mark.parametrize(("lag", "matters"), [(1, False), (15, True)])
def test_a_history_that_has_just_begun_is_weak_where_the_past_matters(rng, stream, lag, matters):
    x = rng.normal(size=4100)
    for t in range(lag, len(x)):
        x[t] += 0.95 * x[t - lag]
    horde = asking(value(3))
    run(horde, x[:4000])
    horde.step({"x": x[4000]}, truncated=True)
    assert lacks_past(horde, x[4010:4040], stream=stream) == [matters] * 24 + [False] * 6


@pytest.mark.parametrize(("length", "is_weak"), [(60, False), (1000, True)])
def test_short_episodes_are_not_weak_for_their_starts(rng, length, is_weak):
    horde, x = asking(value(6)), np.sin(np.arange(4000) / 6) + rng.normal(0, 0.02, 4000)
    horde.send([{"next_obs": {"x": level}, "truncated": t % length == length - 1} for t, level in enumerate(x[:3000])])
    assert lacks_past(horde, x[3000:3006]) == [is_weak] * 6
