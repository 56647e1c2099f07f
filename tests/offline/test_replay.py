import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gvf
from tests.support.commands import read_out, write_log
from tests.support.processes import require


def write_spec(gvfs, **more):
    Path("spec.json").write_text(json.dumps({"signals": {"x": {}}, "gvfs": gvfs, **more}))


def returns_of(cumulants, gammas, last):
    """Index t of both is the step into row t."""
    returns = [last]
    for cumulant, gamma in zip(cumulants[:0:-1], gammas[:0:-1], strict=True):
        returns.append(cumulant + gamma * returns[-1])
    return np.array(returns[::-1])


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def test_out_has_what_a_horde_gives_row_by_row(cli, waves):
    cli("replay", "log.csv", "--gamma", "0.9", "--gamma", "0", "--out", "out.csv")
    out = read_out(Path("out.csv"))
    assert list(out) == ["x@0.9", "x@0", "y@0.9", "y@0", "time"]
    np.testing.assert_array_equal(out.pop("time"), np.arange(600) / 10)
    gvfs = [{"name": name, "cumulant": name[0], "gamma": float(name[2:])} for name in out]
    horde = gvf.Horde({"signals": {name: {"missing": "hold"} for name in waves}, "gvfs": gvfs})
    given = [list(horde.step({"x": x, "y": y}).values()) for x, y in zip(*waves.values(), strict=True)]
    np.testing.assert_array_equal(np.transpose(list(out.values())), given)


def test_detail_adds_what_a_horde_gives_in_detail(cli, waves):
    write_spec([{"name": "g", "cumulant": "x", "gamma": 0.5}, {"name": "p", "ask": {"chance": "x > 0", "within": 3}}])
    cli("replay", "log.csv", "--spec", "spec.json", "--out", "out.csv", "--detail")
    header, *rows = csv.reader(Path("out.csv").read_text().splitlines())
    details = [f"{name}:{part}" for name in "gp" for part in ("low", "high", "trust", "outcome")]
    assert header == ["g", "p", *details, "time"]
    horde = gvf.Horde("spec.json")
    for x, row in zip(waves["x"], rows, strict=True):
        g, p = horde.step({"x": x}, detail=True).values()
        wanted = [g["value"], p["value"], *(answer[key] for answer in (g, p) for key in ("low", "high", "trust"))]
        given = [*row[:5], *row[6:9]]
        assert [cell if cell.isalpha() else float(cell) if cell else None for cell in given] == wanted
    assert (g["trust"], g["low"] < g["high"]) == ("good", True)


def test_later_rows_change_no_earlier_prediction(cli, waves):
    still, scale = np.ones(600), np.where(np.arange(600) < 300, 1, 1000)
    write_log(Path("a.csv"), x=waves["x"][:300], still=still[:300])
    write_log(Path("b.csv"), x=waves["x"] * scale, still=still * scale)
    for name in "ab":
        cli("replay", f"{name}.csv", "--out", f"{name}.out")
    assert Path("b.out").read_text().startswith(Path("a.out").read_text())


def test_errors_are_those_against_the_returns_that_followed(cli, waves):
    y = waves["y"] + 1e6
    write_log(Path("log.csv"), y=y)
    (score,) = cli.json("replay", "log.csv", "--gamma", "0.8", "--out", "out.csv")["gvfs"]
    learned, average = read_out(Path("out.csv"))["y@0.8"], [y[0]]
    for reading in y[1:]:
        average.append(0.8 * average[-1] + 0.2 * reading)
    returns, scored = returns_of(y, np.full(600, 0.8), learned[-1]), slice(400, 579)  # 0.8²¹ is below 0.01.
    assert score["scored_rows"] == 179
    assert score["return_std"] == pytest.approx(returns[scored].std(), rel=1e-6)
    for key, values in {
        "error": learned,
        "last_reading_error": 5 * y,
        "running_average_error": 5 * np.array(average),
    }.items():
        assert score[key] == pytest.approx(rms((returns - values)[scored]), rel=1e-6)


def test_episodes_give_one_row_each_and_are_scored_to_their_ends(cli):
    x, reward = np.tile(np.arange(5), 60), np.random.default_rng(0).normal(size=300)
    write_log(Path("log.csv"), x=x, r=reward, done=x == 4)
    write_spec([{"name": "g", "cumulant": "reward", "gamma": 1}])
    result = cli.json("replay", "log.csv", "--spec", "spec.json", "--reward", "r", "--terminated", "done", "--out", "o")
    learned, (score,) = read_out(Path("o"))["g"], result["gvfs"]
    returns = reward.reshape(60, 5)[:, ::-1].cumsum(axis=1)[:, ::-1].ravel()
    assert len(learned) == 300
    assert score["error"] == pytest.approx(rms((returns - learned)[200 : 200 + score["scored_rows"]]))


def test_an_off_policy_error_is_the_target_policys_or_none(cli):
    random = np.random.default_rng(0)
    actions, noise = random.integers(2, size=6000), random.normal(size=6000)
    write_log(Path("log.csv"), x=np.zeros(6000), action=actions, reward=actions * 10 + noise, p=np.full(6000, 0.5))
    policies = {"one": {"kind": "discrete", "probs": {1: 1}}, "two": {"kind": "discrete", "probs": {2: 1}}}
    learner = {"kind": "td", "alpha": 0.01, "lambda": 0}
    gvfs = [{"name": p, "cumulant": "reward", "gamma": 0.3, "policy": p, "learner": learner} for p in policies]
    write_spec(gvfs, actions=[0, 1, 2], policies=policies, features=[{"kind": "bias"}])
    one, two = cli.json("replay", "log.csv", "--spec", "spec.json", "--behavior-prob", "p")["gvfs"]
    # Only the noise is left. Under the behaviour, the error would be above 5.
    assert one["error"] == pytest.approx((1 - 0.3**2) ** -0.5, rel=0.2)
    assert two["error"] is None
    assert "too seldom" in two["note"]
    assert "Name its column with --behavior-prob" in cli.refusal("replay", "log.csv", "--spec", "spec.json")


def test_a_diverged_gvf_is_named_and_spoils_no_other(cli, waves):
    question = {"cumulant": "x", "gamma": 0.5}
    write_spec([{"name": "wild", **question, "learner": {"kind": "td", "alpha": 100}}, {"name": "tame", **question}])
    assert "wild: Diverged" in cli("replay", "log.csv", "--spec", "spec.json", "--out", "out.csv", "--report", "r.html")
    out = read_out(Path("out.csv"))
    assert np.isnan(out["wild"][-1])
    assert np.isfinite(out["tame"]).all()


def test_a_snapshot_and_a_server_end_up_as_trained(cli, waves, server, name):
    cli("replay", "log.csv", "--snapshot", "saved", "--url", server.url, "--horde", name)
    saved = gvf.Horde.load("saved")
    with gvf.connect(server.url) as client:
        for horde in (saved, remote := client.horde(name)):
            assert (horde.info()["steps"], list(horde.info()["streams"])) == (599, ["default"])
            assert set(horde.predictions().values()) == {None}
        np.testing.assert_allclose(remote.weights("x@0.8"), saved.weights("x@0.8"), atol=1e-9)
        with remote.subscribe() as events:
            remote.step({"x": 1, "y": 2}, stream="live")
            assert next(events)["stream"] == "live"
    assert saved.weights("x@0.8").any()


@pytest.mark.long
def test_a_snapshot_and_a_new_horde_go_on_with_the_logs_daily_profile(cli, client, server, name):
    rng, times = np.random.default_rng(0), 1767571200 + 3600 * np.arange(24 * 35)
    x = np.tile(10 * rng.random(24), 35) + rng.normal(0, 0.1, len(times))
    write_log(Path("log.csv"), time=times[: 24 * 30], x=x[: 24 * 30])
    cli("replay", "log.csv", "--in", "6h", "--snapshot", "saved", "--url", server.url, "--horde", name)
    live = range(24 * 33, 24 * 34)
    for horde in (gvf.Horde.load("saved"), client.horde(name)):
        answers = [horde.step({"x": x[k], "@time": int(times[k])})["x in 6h"] for k in live]
        assert rms(np.array(answers) - x[np.array(live) + 6]) < 0.5
        assert horde.info()["steps"] == 24 * 30 - 1 + 23


def test_a_horde_that_exists_keeps_its_own_streams(cli, waves, client, server, name):
    horde = client.horde(name, {"signals": {"x": {"missing": "hold"}, "y": {"missing": "hold"}}})
    horde.step({"x": 1, "y": 2})
    cli("replay", "log.csv", "--url", server.url, "--horde", name)
    horde.step({"x": 1, "y": 2})
    assert (horde.info()["steps"], list(horde.info()["streams"])) == (600, ["default"])


def test_a_bad_row_leaves_old_outputs_and_the_server_as_they_were(cli, server, name):
    write_log(Path("log.csv"), x=[1.5, 2.5] * 250 + ["NA", 1])
    write_spec([{"name": "g", "cumulant": "x", "gamma": 0.5}])
    Path("out.csv").write_text("old")
    outputs = ["--out", "out.csv", "--report", "r.html", "--url", server.url, "--horde", name]
    assert "data row 501: x: expected a reading" in cli.refusal("replay", "log.csv", "--spec", "spec.json", *outputs)
    assert sorted(path.name for path in Path().iterdir()) == ["log.csv", "out.csv", "spec.json"]
    assert Path("out.csv").read_text() == "old"
    with gvf.connect(server.url) as client:
        assert name not in client.hordes()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("replay log.csv --out ./log.csv", "is the log"),
        ("replay log.csv --report soft", "is the log"),
        ("replay log.csv --snapshot hard", "is the log"),
        ("init log.csv --out log.csv --force", "is the log"),
        ("tune log.csv --spec spec.json --out spec.json", "is the spec"),
        ("replay log.csv --out a --report a", "is the file of --out"),
        ("replay log.csv --out nowhere/a", "--out: cannot write"),
        ("replay log.csv --out .", "is a folder"),
        ("replay log.csv --gamma 1", "--gamma: expected"),
        ("replay log.csv --gamma 0.5 --spec spec.json", "not both"),
        ("replay log.csv --ignore xx", "did you mean 'x'"),
        ("replay log.csv --spec spec.json --out a", "nothing to write"),
    ],
)
def test_a_wrong_command_is_refused_and_harms_nothing(cli, waves, words, message):
    write_spec([])
    Path("soft").symlink_to("log.csv")
    os.link("log.csv", "hard")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in cli.refusal(*words.split())
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("text", "message"),
    [("a: 1\nb:\xa02\nc: 3", r"line 2, 'b:\xa02'"), ("a:\n\tb: 1", r"line 2, '\tb: 1'"), ("\n", "is empty")],
)
def test_what_cannot_be_seen_in_a_spec_is_shown(cli, waves, text, message):
    Path("spec.yaml").write_text(text, encoding="utf-8")
    assert message in cli.refusal("replay", "log.csv", "--spec", "spec.yaml")


def test_columns_can_be_chosen(cli):
    write_log(Path("log.csv"), time=[0, 1, 2], x=[1, 0, 2], y=[5, 3, 4])
    result = cli.json("replay", "log.csv", "--signal", "time", "--signal", "x", "--gamma", "0.5")
    assert [score["name"] for score in result["gvfs"]] == ["time@0.5", "x@0.5"]
    assert "Left out (as asked): y" in cli("replay", "log.csv", "--ignore", "y")


def test_names_stay_text_and_the_report_draws_with_no_network(cli, waves):
    names = ["=1+1", "</script><b id=x>{y}"]
    write_log(Path("log.csv"), time=np.arange(600) / 10, **dict(zip(names, waves.values(), strict=True)))
    cli("replay", "log.csv", "--gamma", "0.8", "--out", "out.csv", "--report", "report.html")
    out = read_out(Path("out.csv"))
    assert list(out) == ["'=1+1@0.8", f"{names[1]}@0.8", "time"]

    from playwright.sync_api import sync_playwright

    chromium, faults, requests = require("chromium"), [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(Path("report.html").absolute().as_uri())
        assert page.locator("h3").all_inner_texts() == [f"{name}@0.8" for name in names]
        assert (page.locator("canvas").count(), page.locator("b").count(), faults, len(requests)) == (2, 0, [], 1)
        plot, times = page.evaluate("[plots[0], axis.values]")
        assert page.locator("#plot-1 small").inner_text() == "Its average over about the next 500 ms"
        for direction in (1, -1):
            page.get_by_role("button", name="Typical error").click()
            errors = [float(text) for text in page.locator("#errors tbody td:nth-child(3)").all_inner_texts()]
            assert errors == sorted(errors)[::direction]
        backgrounds = set()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(backgrounds) == 2
    np.testing.assert_allclose(times, np.arange(600) / 10)
    assert plot["low"][-1] <= plot["prediction"][-1] <= plot["high"][-1]
    # In the sensor's own units.
    np.testing.assert_allclose(plot["prediction"], out["'=1+1@0.8"] / 5, atol=0.002)
    returns = returns_of(waves["x"], np.full(600, 0.8), 0)
    np.testing.assert_allclose(plot["return"][:500], returns[:500] / 5, atol=0.002)


def test_help_loads_neither_the_compiler_nor_duckdb():
    program = "import sys, gvf.api.cli.main; print(sorted({'numba', 'duckdb'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_questions_in_the_users_units_are_scored_against_what_they_ask(cli, waves):
    x = waves["x"]
    asks = {
        "later": {"value": "x", "in": "0.7s"},
        "risk": {"chance": "x > 0.9", "within": 5},
        "soon": {"average": "x", "over": 4},
        "wait": {"time_until": "x > 0.9"},
    }
    signals = {"x": {}, "y": {}, "time": {}}
    write_spec([{"name": name, "ask": ask} for name, ask in asks.items()], signals=signals, time="time")
    result = cli.json("replay", "log.csv", "--spec", "spec.json", "--out", "out.csv", "--report", "report.html")
    out, scores = read_out(Path("out.csv")), {score["name"]: score for score in result["gvfs"]}
    targets = {
        "later": x[7:],
        "risk": np.array([(x[t + 1 : t + 6] > 0.9).any() for t in range(595)], float),
        "soon": returns_of(x / 4, np.full(600, 0.75), out["soon"][-1]),
        "wait": returns_of(np.full(600, 0.1), x <= 0.9, out["wait"][-1]),
    }
    for name, target in targets.items():
        scored = slice(400, 400 + scores[name]["scored_rows"])
        assert scores[name]["scored_rows"] > 150
        assert scores[name]["error"] == pytest.approx(rms(target[scored] - out[name][scored]))
        assert scores[name]["return_std"] == pytest.approx(target[scored].std())
    assert scores["later"]["last_reading_error"] == pytest.approx(rms(x[407:] - x[400:593]))
    assert scores["risk"]["last_reading_error"] == pytest.approx(rms((targets["risk"] - (x[:595] > 0.9))[400:]))


def test_a_spec_with_only_a_model_teaches_a_snapshot(cli):
    rng, x, rows = np.random.default_rng(0), 0.0, ["x,valve"]
    for valve in rng.random(300).tolist():
        rows.append(f"{x},{valve}")
        x = 0.5 * x + valve + rng.normal(0, 0.001)
    Path("plant.csv").write_text("\n".join(rows))
    Path("model.yaml").write_text("{signals: {x: {}}, actions: {valve: {}}, model: {}}")
    cli("replay", "plant.csv", "--spec", "model.yaml", "--snapshot", "plant.gvf")
    horde = gvf.Horde.load("plant.gvf")
    horde.refit()
    horde.step({"x": 1.0})  # The stream has no past, and this plant needs none.
    assert horde.simulate([[0.2, 0.8]])[0]["signals"]["x"]["value"] == pytest.approx([0.7, 1.15], abs=0.01)


@pytest.mark.parametrize("actions", ["{valve: {}}", "[shut, open]"])
@pytest.mark.parametrize("text", ["x\n1\n3\n2", "x,action\n1,\n3,\n2,"], ids=["no column", "an empty one"])
def test_a_log_with_no_actions_cannot_teach_a_model(cli, text, actions):
    Path("plant.csv").write_text(text)
    Path("model.yaml").write_text(f"{{signals: {{x: {{}}}}, actions: {actions}, model: {{}}}}")
    assert "the log has none" in cli.refusal("replay", "plant.csv", "--spec", "model.yaml", "--snapshot", "plant.gvf")


def test_a_spec_with_no_gvfs_is_replayed_and_says_so(cli, waves):
    write_spec([])
    assert "nothing was predicted" in cli("replay", "log.csv", "--spec", "spec.json", "--report", "report.html")
    assert "nothing was predicted" in Path("report.html").read_text()
