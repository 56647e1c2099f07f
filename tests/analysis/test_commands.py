"""`gvf evaluate` and `gvf stability` on files, and the examples of their pages."""

import itertools
import json

import numpy as np
import pytest
from typer.testing import CliRunner

import gvf
from gvf.api.cli.main import app
from tests.analysis import tasks
from tests.project.test_docs import blocks


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


def answer(command):
    result = run(f"{command} --json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize(("task", "kind"), tasks.KEY_MATRICES)
def test_the_thesis_figures_from_an_mdp_file(folder, task, kind):
    (folder / "task.json").write_text(json.dumps(tasks.mdp(task)))
    result, want = answer(f"stability --mdp task.json --learner {kind}"), tasks.KEY_MATRICES[task, kind]
    assert (float(f"{result['min_eigenvalue']:.4g}"), result["stable"], result["conclusive"]) == (want, want > 0, True)


def test_bairds_counterexample_has_more_features_than_states(folder):
    features = np.column_stack([np.diag([2] * 6 + [1]), [1] * 6 + [2]]).tolist()
    moves = [[[1 / 6] * 6 + [0], [0] * 6 + [1]]] * 7
    baird = {"features": features, "transitions": moves, "behavior": [6 / 7, 1 / 7], "target": [0, 1], "gamma": 0.99}
    (folder / "baird.json").write_text(json.dumps(baird | {"learner": {"lambda": 0}}))
    results = {kind: answer(f"stability --mdp baird.json --learner {kind}") for kind in ("td", "etd", "tdrc", "lstd")}
    assert [kind for kind, result in results.items() if not result["stable"]] == ["td"]
    assert results["etd"]["rank"] == 7


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"gama": 1}, "did you mean 'gamma'"),
        ({"gamma": 1}, "never end"),
        ({"gamma": [0.9] * 3}, "gamma: expected a number from 0 to 1, once or for each of 2 states"),
        ({"behavior": [1, 0]}, "action 1 in state 0"),
        ({"transitions": [[[1, 0], [0.5, 0.6]]] * 2}, "transitions[0][1]: expected probabilities that sum to 1"),
        ({"transitions": [[[1, 0]] * 2, [[0, 1]] * 2]}, "never reach"),
        ({"features": [[1], [1, 2]]}, "features: expected"),
        ({"features": [[1]] * 501}, "limit of 500"),
        ({"learner": {"kind": "td", "alfa": 1}}, "did you mean 'alpha'"),
        ({"learner": {"kind": "abq"}}, "action values"),
    ],
)
def test_a_faulty_mdp_file_is_refused_by_name(folder, change, words):
    (folder / "task.json").write_text(json.dumps(tasks.mdp("off-policy") | change))
    result = run("stability --mdp task.json")
    assert (result.exit_code, words in result.stderr) == (2, True), result.output


def test_the_stability_of_a_log_is_that_of_its_transitions(folder):
    transitions, spec = tasks.stream(3000), tasks.spec("off-policy", kind="td")
    rows = [f"{now['next_obs']['x']},{then['action']}" for now, then in itertools.pairwise(transitions)]
    (folder / "log.csv").write_text("\n".join(["x,action", *rows]))
    (folder / "spec.json").write_text(json.dumps(spec))
    want = gvf.Horde(spec).stability("v", transitions[:-1])
    assert want.items() <= answer("stability log.csv --spec spec.json").items()
    assert want["advice"] in run("stability log.csv --spec spec.json").stdout
    assert run("stability log.csv").exit_code == 2


def test_a_bandit_log(folder):
    rng = np.random.default_rng(0)
    chances = np.arange(1, 35) / np.arange(1, 35).sum()
    items, clicks = rng.choice(34, 1500, p=chances), rng.integers(2, size=1500)
    rows = [f"{item},{click},{chances[item]}" for item, click in zip(items, clicks, strict=True)]
    (folder / "log.csv").write_text("\n".join(["item_id,click,propensity_score", *rows]))
    command = "evaluate log.csv --policy uniform --action item_id --reward click --one-step"
    estimates, rho = answer(f"{command} --behavior-prob propensity_score")["estimates"], 1 / 34 / chances[items]
    assert estimates["ois"]["value"] == pytest.approx(np.mean(rho * clicks))
    assert estimates["wis"]["value"] == pytest.approx(np.average(clicks, weights=rho))
    assert f"{estimates['wis2']['value']:.4g}" in run(f"{command} --behavior-prob propensity_score").stdout
    refusal = run(command).stderr
    assert ("data row 1:" in refusal, "--behavior-prob" in refusal) == (True, True), refusal


def test_logged_episodes_with_a_spec_or_one_action(folder):
    rows = ["1,2.0,forward,0.8,1", "1,1.5,forward,0.5,2", "2,2.0,turn,0.2,7", "3,2.0,forward,0.8,4"]
    (folder / "runs.csv").write_text("\n".join(["run,front,action,behavior_prob,reward", *rows]))
    (folder / "careful.yaml").write_text(blocks("docs/analysis.md", "yaml")[0])
    always = answer("evaluate runs.csv --episode run --policy forward --gamma 0.5")
    assert always["estimates"]["ois"]["value"] == pytest.approx((2 / 0.4 + 4 / 0.8) / 3)
    careful = answer("evaluate runs.csv --episode run --spec careful.yaml")
    assert careful["estimates"]["ois"]["value"] == pytest.approx((2.9 * 0.81 / 0.4 + 7 * 0.5 + 4 * 0.9 / 0.8) / 3)
    assert "cannot support" in careful["warnings"][0]
    assert "did you mean 'forward'" in run("evaluate runs.csv --policy forwards").stderr
    assert "--episode" in run("evaluate runs.csv --policy forward").stderr


def test_the_mdp_example_prints_what_the_page_says(folder):
    (folder / "two-states.yaml").write_text(blocks("docs/analysis.md", "yaml")[1])
    printed = " ".join(run("stability --mdp two-states.yaml").stdout.split())
    assert "Least eigenvalue -0.01625 α as set 0.16 Unstable" in printed
    assert "diverges at any step size" in printed
