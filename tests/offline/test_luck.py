"""A win must be more than luck: the test on made-up errors, and what replay gives it against plain sums."""

import json
from pathlib import Path

import numpy as np
import pytest

from gvf.offline import results
from gvf.offline.luck import STRETCHES, Contest, Evidence
from tests.support.commands import read_out, write_log


def is_win(learned, naive, horizons):
    by_stretch = (np.square(errors).reshape(STRETCHES, -1).sum(axis=1) for errors in (learned, naive))
    return not Evidence({"naive": Contest(*by_stretch)}, horizons).could_be_luck("naive")


@pytest.mark.parametrize("horizon", [1, 10, 20, 40, 160])
def test_of_two_forecasts_that_are_as_good_one_seldom_wins(horizon):
    """Each errs by a random walk's change over the horizon. The bound is 5%, and three standard errors."""
    walks = np.random.default_rng(0).normal(size=(1000, 2, 320 + horizon)).cumsum(axis=2)
    errors = walks[:, :, horizon:] - walks[:, :, :-horizon]
    assert np.mean([is_win(*pair, 320 / horizon) for pair in errors]) < 0.05 + 3 * np.sqrt(0.05 * 0.95 / 1000)


def test_a_steady_lead_wins_though_one_stretch_is_far_stormier():
    naive = np.random.default_rng(0).normal(size=320) * np.where(np.arange(320) < 40, 100, 1)
    assert is_win(0.9 * naive, naive, 320)


@pytest.mark.parametrize(
    ("events", "error", "wins"), [(1, 0.5, False), (1, 0.01, True), (3, 0.2, True), (6, 0.8, True)]
)
def test_the_fewer_the_events_the_better_they_must_be_foreseen(events, error, wins):
    naive = (np.arange(STRETCHES) < events) * 1.0
    assert is_win(error * naive, naive, 1000) == wins


def test_a_lead_in_every_stretch_is_not_enough_where_they_share_their_outcomes():
    naive = np.ones(STRETCHES)
    assert [is_win(0.7 * naive, naive, horizons) for horizons in (2, 100)] == [False, True]


@pytest.mark.parametrize("kind", ["value", "average"])
def test_the_evidence_is_that_of_the_answers_and_what_followed(cli, monkeypatch, kind):
    x = 1000 + np.sin(np.arange(1200) / 50) + np.random.default_rng(0).normal(0, 0.1, 1200)
    write_log(Path("log.csv"), x=x)
    ask = {"value": "x", "in": 4} if kind == "value" else {"average": "x", "over": 4}
    Path("spec.json").write_text(json.dumps({"signals": {"x": {}}, "gvfs": [{"name": "g", "ask": ask}]}))
    given = []
    monkeypatch.setattr(results, "_verdict", lambda _, evidence: given.append(evidence))
    (score,) = cli.json("replay", "log.csv", "--spec", "spec.json", "--out", "out.csv")["gvfs"]
    ((contests, horizons),) = given

    rows, answers = np.arange(800, 800 + score["scored_rows"]), read_out(Path("out.csv"))["g"]

    def followed(end, rest):
        """The outcomes of the stretches before `end`. A sum is counted as it comes, with `rest` for what is to come."""
        if kind == "value":
            return x[rows[rows < end] + 4]
        weights = [0.75 ** np.arange(end - t) for t in rows[rows < end - 1]]
        return np.array([0.25 * w[:-1] @ x[end - len(w) + 1 : end] + w[-1] * rest for w in weights])

    def by_stretch(guesses, rests):
        outcomes = [followed(end, rests[end - 1]) for end in range(850, 1201, 50)]
        totals = [np.sum((known - guesses[800 : 800 + len(known)]) ** 2) for known in outcomes]
        return pytest.approx(np.diff(totals, prepend=0), rel=0.01)

    mean = np.full(1200, followed(1200, answers[-1]).mean())
    assert contests["constant"].learned == by_stretch(answers, answers)
    assert contests["constant"].naive == by_stretch(mean, np.full(1200, x[800]))
    assert contests["last_reading"].naive == by_stretch(x, x)
    assert horizons == pytest.approx(len(rows) / 4)
