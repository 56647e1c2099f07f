import json
from pathlib import Path

import numpy as np
import pytest

from tests.support.commands import write_log

SPEC = {
    "signals": {"x": {}, "y": {}},
    "features": [{"kind": "bias"}, {"kind": "raw", "signals": ["x", "y"]}],
    "gvfs": [
        {
            "each": {"s": ["x", "y"]},
            "name": "{s}",
            "cumulant": "{s}",
            "gamma": 0.8,
            "learner": {"kind": "td", "alpha": 1e-4},
        }
    ],
}


def errors(result):
    return {gvf["name"]: gvf["error"] for gvf in result["gvfs"]}


def test_the_ranking_agrees_with_separate_replays(cli, waves):
    Path("spec.json").write_text(json.dumps(SPEC))
    grid = ["--learner", "td", "--grid", "alpha=0,0.01,50", "--grid", "lambda=0.5"]
    result = cli.json("tune", "log.csv", "--spec", "spec.json", *grid, "--out", "best.yaml")
    assert [(entry["candidate"], entry["wins"], entry["diverged"]) for entry in result["ranking"]] == [
        ("td, alpha 0.01, lambda 0.5", 2, 0),
        ("as given", 0, 0),
        ("td, alpha 0, lambda 0.5", 0, 0),
        ("td, alpha 50, lambda 0.5", 0, 2),
    ]
    for spec, label in (("best.yaml", "td, alpha 0.01, lambda 0.5"), ("spec.json", "as given")):
        alone = errors(cli.json("replay", "log.csv", "--spec", spec))
        assert alone == pytest.approx({gvf["name"]: gvf["errors"][label] for gvf in result["gvfs"]})


def test_with_no_spec_the_winners_replay_as_they_were_ranked(cli, waves):
    result = cli.json("tune", "log.csv", "--out", "best.json")
    best = {gvf["name"]: min(filter(None, gvf["errors"].values())) for gvf in result["gvfs"]}
    assert errors(cli.json("replay", "log.csv", "--spec", "best.json")) == pytest.approx(best)
    assert "as given" in cli("tune", "log.csv", "--learner", "td", "--signal", "x", "--grid", "lambda=0")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--learner tdd", "did you mean 'td"),
        ("--grid lamda=0.5", "did you mean 'lambda'"),
        ("--grid lambda", "as in lambda=0,0.5,0.9"),
        ("--grid lambda=2", "from 0 to 1"),
        (f"--grid alpha={'1,' * 999}1 --grid lambda={'1,' * 999}1", "over the limit"),
    ],
    ids=lambda text: text[:20],
)
def test_a_wrong_grid_is_refused(cli, waves, words, message):
    assert message in cli.refusal("tune", "log.csv", *words.split())


def test_each_question_gets_the_learners_that_suit_it(cli, waves):
    gvfs = [{"name": "later", "ask": {"value": "x", "in": 3}}, {"name": "sum", "cumulant": "x", "gamma": 0.5}]
    Path("spec.json").write_text(json.dumps(SPEC | {"gvfs": gvfs}))
    result = cli.json("tune", "log.csv", "--spec", "spec.json", "--grid", "lambda=0", "--out", "best.yaml")
    kinds = [{label.split(",")[0] for label in gvf["errors"]} for gvf in result["gvfs"]]
    assert kinds == [{"as given", "delayed"}, {"as given", "td", "etd"}]
    best = {gvf["name"]: gvf["errors"][gvf["winner"]] for gvf in result["gvfs"]}
    assert errors(cli.json("replay", "log.csv", "--spec", "best.yaml")) == pytest.approx(best)
    assert "td was not tried: gvfs['later']" in cli("tune", "log.csv", "--spec", "spec.json", "--learner", "td")


@pytest.mark.parametrize("policy", [{"kind": "discrete", "probs": {1: 1}}, {"kind": "greedy", "gvf": "q"}])
def test_action_values_are_tuned(cli, policy):
    actions = np.random.default_rng(0).integers(2, size=400)
    write_log(Path("log.csv"), x=np.zeros(400), action=actions, reward=actions + np.arange(400) % 3 / 10)
    gvf = {"name": "q", "cumulant": "reward", "gamma": 0, "policy": "p", "learner": {"kind": "retrace", "alpha": 1e-3}}
    spec = {"signals": {"x": {}}, "actions": [0, 1], "features": [{"kind": "bias"}], "gvfs": [gvf]}
    spec |= {"policies": {"p": policy}, "behavior": {"kind": "discrete", "probs": {0: 0.5, 1: 0.5}}}
    Path("spec.json").write_text(json.dumps(spec))
    result = cli.json("tune", "log.csv", "--spec", "spec.json", "--grid", "lambda=0")
    (q,) = result["gvfs"]
    assert {label.split(",")[0] for label in q["errors"]} == {"as given", "retrace", "tree-backup"}
    assert q["errors"][q["winner"]] == pytest.approx(np.std([0, 0.1, 0.2]), rel=0.15)
    assert ["greedy in 'q'" in note for note in result["notes"]] == [True] * (policy["kind"] == "greedy")


@pytest.mark.long
def test_a_search_and_a_precision_are_kept_and_the_search_is_pointed_out(cli, waves):
    features = [{"kind": "bias"}, {"kind": "ltu", "signals": ["x", "y"], "count": 20, "search": {}}]
    spec = SPEC | {"features": features, "precision": "float32"}
    Path("spec.json").write_text(json.dumps(spec))
    result = cli.json("tune", "log.csv", "--spec", "spec.json", "--learner", "td", "--grid", "lambda=0")
    assert result["spec"] | {"gvfs": SPEC["gvfs"]} == spec
    assert "one feature search" in result["notes"][0]
    assert "search will replace them" in cli("stability", "log.csv", "--spec", "spec.json", "--gvf", "x")
