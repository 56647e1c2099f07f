"""The statistics, verdicts and command that every experiment rests on."""

import math

import numpy as np
import pytest

from experiments import __main__ as command
from experiments.framework import Claim, Estimate, Result, Sweep, Verdict, grid, mean, paired, panels, ratio, sparse
from experiments.framework.reports import with_section
from experiments.framework.statistics import highest_ratio
from tests.learners.streams import assert_close, learned_weights, question, random_stream

HOLDS, UNRESOLVED, FAILS = Verdict


def test_means_have_their_standard_errors():
    assert mean([1, 2, 3, 6]) == pytest.approx((3, math.sqrt(14 / 3) / 2))
    assert paired([11, 23], [10, 20]) == pytest.approx((2, 1))
    assert ratio([1, 3], [4, 4]) == pytest.approx((0.5, 0.25))
    assert highest_ratio([[1, 2], [3, 6]], [[1, 1], [3, 3]]) == pytest.approx((2, 0))
    with pytest.raises(ValueError, match="two or more runs"):
        mean([1])


def test_a_ratios_error_is_its_spread_over_repeats():
    shared, own, other = np.random.default_rng(0).normal(size=(3, 1000, 100))
    values, errors = np.transpose([ratio(a, b) for a, b in zip(20 + shared + own, 5 + shared + other, strict=True)])
    assert errors.mean() == pytest.approx(values.std(), rel=0.1)


@pytest.mark.parametrize(
    ("estimate", "text"),
    [((0.12345, 0.0123), "0.123 ± 0.012"), ((0.12345, 0), "0.1235"), ((3.21e-5, 2.2e-6), "0.0000321 ± 0.0000022")],
)
def test_an_estimate_is_written_to_its_errors_second_digit(estimate, text):
    assert str(Estimate(*estimate)) == text


@pytest.mark.parametrize(
    ("value", "below", "above", "near"),
    [
        (0.5, HOLDS, FAILS, FAILS),
        (0.7, HOLDS, FAILS, UNRESOLVED),
        (0.9, UNRESOLVED, UNRESOLVED, HOLDS),
        (1.5, FAILS, HOLDS, FAILS),
        (math.nan, FAILS, FAILS, FAILS),
    ],
)
def test_the_data_decide_a_claim(value, below, above, near):
    verdicts = [make("", "", Estimate(value, 0.1), 1).verdict for make in (Claim.below, Claim.above, Claim.near)]
    assert verdicts == [below, above, near]
    assert Claim.less("", "", [value - 0.1, value + 0.1], [1, 1]).verdict == below


def test_runs_can_show_that_a_thing_happens_but_not_that_it_cannot():
    assert [Claim.sometimes("", "", [False, False, last]).verdict for last in (True, False)] == [HOLDS, UNRESOLVED]


def result(number, is_right):
    claims = [Claim.exact("§1", "an identity", 0, is_right), Claim.below("§2", "bad luck", Estimate(2, 0.1), 1)]
    return Result("Title", "Method.", panels()[0], [{"error": number}], claims)


def broken(settings):
    return result(1.0, False)


def test_only_what_luck_cannot_excuse_is_a_fault():
    assert result(1.0, True).faults() == []
    assert result(Estimate(1, math.inf), True).faults() == ["not finite: error"]


def test_the_command_reports_a_broken_claim_and_fails(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(command, "find_experiments", lambda: {"broken": broken})
    assert command.main(["--quick", "--out", str(tmp_path)]) == 1
    assert "an identity" in capsys.readouterr().err
    assert "| §2 | bad luck | 2.00 ± 0.10: **does not hold** |" in (tmp_path / "broken.md").read_text("utf-8")


def test_a_data_folder_that_lacks_the_file_is_refused(tmp_path, capsys):
    assert command.main(["collision", "--quick", "--data", str(tmp_path), "--out", str(tmp_path)]) == 1
    assert "expected a folder that holds collision/feature_rep.npy" in capsys.readouterr().err


def test_a_page_keeps_all_but_the_experiments_own_section():
    page = with_section(with_section("Start\n", "a", "A", "old"), "b", "B", "other")
    assert with_section(page, "a", "A", r"new \1") == page.replace("old", r"new \1")


def test_a_sweep_learns_what_a_horde_does():
    s, learners = random_stream(0, 30), grid("wis-lstd", epsilon=[0.1, 2], lam=[0, 0.9])
    sweep = Sweep(learners, 4)
    for t in range(30):
        sweep.learn(sparse(s.phi[t]), sparse(s.phi[t + 1]), s.reward[t + 1], s.gamma[t + 1], s.rho[t])
    gvfs = [question(name=f"q{k}", **learner) for k, learner in enumerate(learners)]
    assert_close(sweep.weights().T, learned_weights(s, *gvfs))
