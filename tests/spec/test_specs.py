import json

import pytest

import gvf
from gvf.spec import GvfSpec, HordeSpec, Learner, Signal
from tests.support.hordes import ROBOT, counter

YAML = """\
signals:
  front: {range: [0, 5]}
  bump:
  stamp: {feature: false}
actions: [on, off]   # words, not booleans
policies:
gvfs:
  - each: {s: [front, bump], g: [0.8, 0.95]}
    name: "{s}@{g}"
    cumulant: "2 * {s}"
    gamma: "{g}"
    learner: {kind: td, alpha: 1e-3}
"""


def one_gvf(**fields):
    return ROBOT | {"gvfs": [{"name": "g", "cumulant": "front", "gamma": 0.5} | fields]}


def one_policy(**probs):
    return ROBOT | {"policies": {"straight": {"kind": "discrete", "probs": probs}}}


def one_feature(**block):
    return ROBOT | {"features": [block]}


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")], ids=["plain", "bom", "utf16"]
)
def test_a_yaml_file_is_expanded_and_filled_in(make_horde, tmp_path, encoding, newline):
    (tmp_path / "spec.yaml").write_text(YAML, encoding=encoding, newline=newline)
    spec = make_horde(tmp_path / "spec.yaml").info()["spec"]
    assert spec["actions"] == ["on", "off"]
    assert [known["name"] for known in spec["gvfs"]] == ["front@0.8", "front@0.95", "bump@0.8", "bump@0.95"]
    learner = {"kind": "td", "alpha": 0.001, "lambda": 0.9, "interest": 1}
    assert spec["gvfs"][3] == {"name": "bump@0.95", "cumulant": "2 * bump", "gamma": 0.95, "learner": learner}
    assert {name for block in spec["features"] for name in block.get("signals", ())} == {"front", "bump"}


def test_a_filled_in_spec_makes_the_same_horde(make_horde, tmp_path):
    spec = make_horde(ROBOT).info()["spec"]
    (tmp_path / "spec.json").write_text(json.dumps(spec, indent="\t"), encoding="utf-8-sig")
    assert make_horde(str(tmp_path / "spec.json")).info()["spec"] == spec


def test_models_serve_as_a_spec(make_horde):
    template = GvfSpec(
        each={"g": [0.5]}, name="x{g}", cumulant="x", gamma="{g}", learner=Learner(kind="etd", lambda_=0)
    )
    horde = make_horde(HordeSpec(signals={"x": Signal(range=[0, 1])}, gvfs=[template]))
    assert horde.gvf("x0.5")["spec"]["learner"]["lambda"] == 0


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({}, ["signals", "at least one"]),
        (ROBOT | {"gfvs": []}, ["'gfvs'", "did you mean 'gvfs'"]),
        (ROBOT | {"signals": ["front"]}, ["signals", "mapping", "['front']"]),
        (counter() | {"signals": {"x": {"rnage": [0, 1]}}}, ["signals.x", "did you mean 'range'"]),
        (counter() | {"signals": {"x": {"range": [5, 0]}}}, ["signals.x.range", "[5.0, 0.0]"]),
        (counter() | {"signals": {"x": {"size": 0}}}, ["signals.x.size", "got 0"]),
        (counter() | {"signals": {"x": {"missing": "zero"}}}, ["signals.x.missing", "'hold'", "'zero'"]),
        (counter() | {"signals": {"x": {"indices": 4}}}, ["cumulant", "holds indices"]),
        (counter() | {"derived": {"a": {"value": "b"}, "b": {"value": "a + 1"}}}, ["derived.a.value", "a → b → a"]),
        (counter() | {"derived": {"x": {"value": 1}}}, ["derived.x", "already"]),
        (counter() | {"actions": ["a", "a"]}, ["actions", "'a'", "2 times"]),
        (counter() | {"actions": {"sise": 2}}, ["actions", "did you mean 'size'"]),
        (counter() | {"actions": []}, ["actions", "at least 1"]),
        (counter() | {"gvfs": counter()["gvfs"] * 2}, ["gvfs['y']", "2 times"]),
        (counter() | {"gvfs": [{"cumulant": 1, "gamma": 0}]}, ["gvfs[0].name", "required"]),
        (counter() | {"gvfs": [{"name": "y", "cumulant": 1}]}, ["gvfs['y'].gamma", "required"]),
        (one_gvf(gamma=1.5), ["gvfs['g'].gamma", "1.5", "from 0 to 1"]),
        (one_gvf(gamma="1 + 0.5"), ["gvfs['g'].gamma", "1 + 0.5"]),
        (one_gvf(gamma=float("nan")), ["gvfs['g'].gamma", "nan"]),
        (one_gvf(gama=0.5), ["gvfs['g']", "did you mean 'gamma'"]),
        (one_gvf(name="a\nb"), ["name", "printable"]),
        (one_gvf(cumulant={"s": None}), ["cumulant", "in quotes"]),
        (one_gvf(cumulant="action == turn"), ['action == "turn"']),
        (one_gvf(cumulant="action == 'trun'"), ["did you mean 'turn'"]),
        (one_gvf(policy="strait"), ["gvfs['g'].policy", "did you mean 'straight'"]),
        (one_gvf(learner={"kind": "edt"}), ["learner.kind", "'edt'", "did you mean"]),
        (one_gvf(learner={"kind": "td", "lamda": 0}), ["did you mean 'lambda'"]),
        (one_gvf(learner={"kind": "td", "beta": 0}), ["td parameter 'beta'"]),
        (one_gvf(learner={"kind": "td", "lambda": 2}), ["learner.lambda", "from 0 to 1", "got 2"]),
        (one_gvf(learner={"kind": "td", "alpha": -1}), ["learner.alpha", "got -1"]),
        (one_gvf(learner={"kind": "td", "lambda": "prev.front"}), ["learner.lambda", "`prev`"]),
        (one_gvf(each={"s": []}), ["each.s", "one or more"]),
        (one_gvf(each={"s": [1]}, name="{t}"), ["placeholder 't'"]),
        (one_gvf(each={key: list(range(100)) for key in "abcdef"}), ["gvfs", "limit"]),
        (one_policy(forward=0.5, turn=0.4), ["policies.straight.probs", "0.9", "sum to 1"]),
        (one_policy(forward=1.5, turn=-0.5), ["probs.forward", "1.5"]),
        (one_policy(foward=1), ["did you mean 'forward'"]),
        (ROBOT | {"behavior": {"kind": "gaussian", "mean": 0, "std": 1}}, ["behavior", "continuous"]),
        (one_feature(kind="tile"), ["features[0]", "did you mean 'tiles'"]),
        (one_feature(signals=["front"]), ["features[0]", "`kind`"]),
        (one_feature(kind="tiles"), ["features[0].signals", "required"]),
        (one_feature(kind="tiles", signals=["bump"]), ["features[0].signals", "'bump'", "range"]),
        (one_feature(kind="raw", signals=["frnt"]), ["features[0].signals", "did you mean 'front'"]),
        (one_feature(kind="rbf", signals=["front"], centers=[[1, 2]]), ["centers", "1 value"]),
        (one_feature(kind="rbf", signals=["front"], width=-1), ["width", "-1"]),
        (one_feature(kind="rbf", signals=["front", "left"], centers=100_000), ["centers", "limit"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_bad_spec_is_refused_by_field_and_value(make_horde, spec, words):
    with pytest.raises(gvf.InvalidInput) as refusal:
        make_horde(spec)
    assert [word for word in words if word not in str(refusal.value)] == [], str(refusal.value)


_MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(f"a{k}: &a{k} {{<<: [*a{k - 1}, *a{k - 1}]}}\n" for k in range(1, 40))
_ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{k}: &a{k} [{', '.join([f'*a{k - 1}'] * 9)}]\n" for k in range(1, 12))


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        ("spec.yaml", "signals:\n\tx: {}", "line 2"),
        ("spec.yaml", "signals: {x: {}}\nsignals: {y: {}}", "duplicate key"),
        ("spec.yaml", "signals: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("spec.yaml", "", "expected a mapping"),
        ("spec.yaml", _ALIAS_BOMB, "limit"),
        ("spec.yaml", _MERGE_BOMB, "limit"),
        ("spec.yaml", "a: &a [*a]", "recursion"),
        ("spec.json", '{"signals": {"x": {},}}', "line 1"),
        ("spec.json", '{"signals": {"x": {}, "x": {}}}', "given twice"),
    ],
    ids=lambda value: value[:16],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, file, text, words):
    (tmp_path / file).write_text(text)
    with pytest.raises(gvf.InvalidInput, match=words):
        gvf.Horde(tmp_path / file)
