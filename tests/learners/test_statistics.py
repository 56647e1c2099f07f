import numpy as np
import pytest

import gvf
from tests.learners.streams import question, random_stream, spec_for
from tests.support.hordes import counter, feed

KEEP = 0.999


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("streams", [1, 2])
def test_the_error_is_that_against_the_returns_that_followed(streams, offset):
    steps, spec = 300, spec_for(4, question("td", off_policy=False) | {"cumulant": f"c + {offset}"})
    horde, data = gvf.Horde(spec), [random_stream(seed, steps) for seed in range(streams)]
    given = [[horde.step(s.transitions[0]["obs"], stream=str(k))["td"]] for k, s in enumerate(data)]
    for t in range(steps):
        for k, s in enumerate(data):
            given[k].append(horde.step(**s.transitions[t], stream=str(k))["td"])

    given, returns = np.array(given), np.zeros((streams, steps + 1))
    rewards, gammas = np.array([s.reward + offset for s in data]), np.array([s.gamma for s in data])
    for t in reversed(range(steps)):
        returns[:, t] = rewards[:, t + 1] + gammas[:, t + 1] * returns[:, t + 1]
    recency = (KEEP ** np.arange(streams * steps)[::-1]).reshape(steps, streams).T

    def rms(values):
        return np.sqrt(np.average(values**2, weights=recency))

    stats, spread = horde.gvf("td")["stats"], rms(returns[:, :-1] - np.average(returns[:, :-1], weights=recency))
    # Between its own steps a stream's returns fade with the others', which is exact for one stream alone.
    close = {"rel": 1e-9 if streams == 1 else 0.01}
    assert stats["prediction_error"] == pytest.approx(rms((returns - given)[:, :-1]), **close)
    assert stats["return_std"] == pytest.approx(spread, **close)
    assert stats["relative_error"] == pytest.approx(stats["prediction_error"] / stats["return_std"])
    assert stats["td_error"] == pytest.approx(rms(rewards[:, 1:] + gammas[:, 1:] * given[:, 1:] - given[:, :-1]))
    assert stats["terminations"] == np.sum(gammas[:, 1:] == 0)
    assert stats["weight_norm"] == pytest.approx(np.linalg.norm(horde.weights("td")))


def test_off_policy_statistics_are_those_of_the_target_policy():
    """The target always takes `pay`, worth 1 ± 1, so its return is 2 ± √(4/3). The GVF stays at 0."""
    spec = counter(gamma=0.5, policy="pay", learner={"kind": "etd", "alpha": 0, "lambda": 0})
    horde = gvf.Horde(
        spec | {"actions": ["pay", "idle"], "policies": {"pay": {"kind": "discrete", "probs": {"pay": 1}}}}
    )
    rng = np.random.default_rng(0)
    pays = rng.random(10_000) < 0.5
    readings = np.where(pays, rng.normal(1, 1, len(pays)), -50)
    horde.send(
        [
            {"action": int(not p), "behavior_prob": 0.5, "next_obs": {"x": x}}
            for p, x in zip(pays, readings, strict=True)
        ]
    )
    stats = horde.gvf("y")["stats"]
    assert stats["prediction_error"] == pytest.approx(np.sqrt(4 + 4 / 3), rel=0.1)
    assert stats["return_std"] == pytest.approx(np.sqrt(4 / 3), rel=0.15)
    assert stats["ess_fraction"] == pytest.approx(0.5, abs=0.03)

    horde.send(feed(0, action="idle", behavior_prob=0.5) + feed(0, 0, 0, action="pay", behavior_prob=0.5))
    assert (horde.gvf("y")["stats"]["follow_on"], horde.gvf("y")["stats"]["trace_norm"]) == (3, 6)


def test_little_evidence_gives_null_and_events_tell_never_seen_from_never_happens(make_horde):
    horde = make_horde(counter())
    horde.send(feed(0, 0, 0, 1))
    stats = horde.gvf("y")["stats"]
    assert (stats["prediction_error"], stats["td_error"], stats["events"], stats["steps"]) == (None, None, 1, 3)
