"""Learners that users register: in process, and on a server that finds them by an entry point."""

import re

import numpy as np
import pytest

import gvf
from gvf import registry
from gvf.learners.linear.own import LearnerFailed
from tests.learners.streams import assert_close, random_stream, spec_for
from tests.support.processes import Server

NUMBERS = {"alpha": 0.02, "beta": 0.01, "lambda": "l"}
PACKAGE = """
import gvf

def lms(step, memory):
    memory.weights += step.alpha * (step.cumulant - memory.weights @ step.phi) * step.phi

gvf.register_learner("lab.lms", lms, parameters={"alpha": 0.5})
"""


@pytest.fixture(autouse=True)
def _no_learners(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})


def gtd(step, memory):
    w, h = memory.weights, memory.h
    delta = step.cumulant + step.gamma_next * w @ step.phi_next - w @ step.phi
    memory.e = e = step.rho * (step.gamma * step.lam * memory.e + step.phi)
    w += step.alpha * (delta * e - step.gamma_next * (1 - step.lam_next) * (e @ h) * step.phi_next)
    h += step.beta * (delta * e - (h @ step.phi) * step.phi)


def register_gtd(**changes):
    declared = {"parameters": NUMBERS | {"lambda": 0.9}, "shared": {"h": "vector"}, "traces": {"e": "vector"}}
    gvf.register_learner("lab.gtd", gtd, **declared | changes)


def asking(kind, name=None, cumulant="c", **parameters):
    learner = {"kind": kind, **parameters}
    return {"name": name or kind, "cumulant": cumulant, "gamma": "g", "policy": "target", "learner": learner}


def install(folder, module, source, prefix="lab"):
    (folder / f"{module}.py").write_text(source)
    (metadata := folder / f"{module}-1.dist-info").mkdir()
    (metadata / "METADATA").write_text(f"Name: {module}\n")
    (metadata / "entry_points.txt").write_text(f"[gvf.learners]\n{prefix} = {module}\n")


def test_it_equals_the_compiled_learner_through_streams_skips_changes_and_a_snapshot(tmp_path):
    register_gtd()
    kinds = ("gtd", "lab.gtd")
    horde = gvf.Horde(spec_for(4, *(asking(kind, **NUMBERS) for kind in kinds)))
    for seed in range(6):
        horde.send(random_stream(seed, 40).transitions[:-1], stream="ab"[seed % 2])
        for kind in kinds if seed == 1 else ():
            horde.put_gvf(asking(kind, f"{kind} skips", "log(c)", **NUMBERS))
        if seed == 3:
            horde.save(tmp_path / "horde.gvf")
            horde = gvf.Horde.load(tmp_path / "horde.gvf")
    for name in ("gtd", "gtd skips"):
        assert_close(horde.weights(f"lab.{name}"), horde.weights(name))
        assert horde.gvf(f"lab.{name}")["stats"] == pytest.approx(horde.gvf(name)["stats"])
    assert horde.gvf("lab.gtd skips")["stats"]["skipped"] > 0


def test_numbers_and_matrices_are_kept_and_traces_start_again_with_the_stream():
    def count(step, memory):
        memory.gram += np.outer(step.phi, step.phi)
        memory.steps += step.alpha
        memory.seen += step.phi
        memory.weights = [memory.gram[0, 1], memory.steps, memory.seen[0], step.interest]

    shapes = {"shared": {"gram": "matrix"}, "traces": {"steps": "number", "seen": "vector"}}
    gvf.register_learner("lab.count", count, parameters={"alpha": {"scaled": 10}}, **shapes)
    horde = gvf.Horde(spec_for(4, asking("lab.count")))
    step = {"action": 0, "next_obs": {"x": [2, 1, 0, 0], "c": 1, "g": 1, "l": 0, "m": 0.5, "p": 0.5}}
    horde.send([step, step, step | {"truncated": True}, step, step, step, step])
    assert horde.weights("lab.count") == pytest.approx([2 * 5, 3 * 10 / 5, 2 * 3, 1])


def test_an_overflow_is_a_divergence_of_that_gvf_alone(recwarn):
    register_gtd()
    horde = gvf.Horde(spec_for(4, asking("lab.gtd"), asking("lab.gtd", "wild", alpha=1e200)))
    horde.send(random_stream(0, 40).transitions)
    assert [known["status"] for known in horde.gvfs()] == ["learning", "diverged"]
    assert not [warning for warning in recwarn if warning.category is RuntimeWarning]


@pytest.mark.parametrize(
    ("update", "words"),
    [
        (lambda step, memory: memory.weights + 1, "return nothing"),
        (lambda step, memory: setattr(memory, "w", 1), "no attribute 'w'"),
        (lambda step, memory: setattr(memory, "weights", np.ones(3)), "shape"),
        (lambda step, memory: step.phi.fill(0), "read-only"),
    ],
)
def test_a_mistake_in_the_function_is_never_silent(update, words):
    gvf.register_learner("lab.wrong", update)
    horde = gvf.Horde(spec_for(4, asking("lab.wrong")))
    assert list(horde.send(random_stream(0, 2).transitions)["predictions"].values()) == [None]
    assert re.search(f"'lab.wrong' raised .*{words}", horde.gvfs()[0]["hint"])


@pytest.mark.parametrize(
    ("kind", "declared", "words"),
    [
        ("td", {}, "a prefix of your own"),
        ("lab.x", {"parameters": {"rho": 1}}, "'rho' has a meaning"),
        ("lab.x", {"parameters": {"lambda": 2}}, "parameters.lambda: expected a number from 0 to 1"),
        ("lab.x", {"parameters": {"alpha": "big"}}, "parameters.alpha"),
        ("lab.x", {"traces": ["e"]}, "traces: expected a dict"),
        ("lab.x", {"traces": {"e": "n"}}, "traces.e: expected 'number'"),
        ("lab.x", {"shared": {"e": "vector"}, "traces": {"e": "vector"}}, "'e' has a meaning"),
        ("lab.x", {"shared": {"follow-on": "number"}}, "follow a dot"),
    ],
)
def test_a_wrong_registration_is_refused_by_name(kind, declared, words):
    with pytest.raises(gvf.InvalidInput, match=words):
        gvf.register_learner(kind, gtd, **declared)


def test_only_the_same_function_may_take_a_kind_again():
    register_gtd()
    horde = gvf.Horde(spec_for(4, asking("lab.gtd")))
    with pytest.raises(gvf.Conflict, match=r"'lab.gtd' is taken by .*test_own_learners.gtd"):
        gvf.register_learner("lab.gtd", print)
    register_gtd()
    horde.put_gvf(asking("lab.gtd", "second"))
    register_gtd(parameters={"alpha": 0.1})
    with pytest.raises(gvf.InvalidInput, match="had the parameters"):
        horde.remove_gvf("second")
    register_gtd(traces={})
    with pytest.raises(LearnerFailed, match="other arrays"):
        horde.remove_gvf("second")


def test_only_the_package_that_claims_the_prefix_is_imported(tmp_path, monkeypatch):
    install(tmp_path, "sound_lab", PACKAGE)
    install(tmp_path, "broken_lab", "import missing_module", prefix="broken")
    install(tmp_path, "first_rival", "", prefix="rival")
    install(tmp_path, "second_rival", "", prefix="rival")
    monkeypatch.syspath_prepend(tmp_path)
    gvf.Horde(spec_for(4, asking("lab.lms")))
    for kind, words in {
        "lab.lsm": "did you mean 'lab.lms'",
        "broken.x": "importing broken_lab failed with ModuleNotFoundError",
        "rival.x": "first_rival and second_rival both claim",
        "broken_lab.x": "'broken_lab.x' is not installed",
    }.items():
        with pytest.raises(gvf.InvalidInput, match=rf"gvfs\['{kind}'\].learner.kind: .*{words}"):
            gvf.Horde(spec_for(4, asking(kind)))


def test_it_can_be_evaluated_and_its_stability_is_unknown():
    register_gtd()
    horde, log = gvf.Horde(spec_for(4, asking("gtd"), asking("lab.gtd"))), random_stream(0, 50).transitions
    assert horde.evaluate("lab.gtd", log) == horde.evaluate("gtd", log)
    with pytest.raises(gvf.InvalidInput, match="key matrix is unknown"):
        horde.stability("lab.gtd", log)


@pytest.mark.long
def test_a_stored_horde_waits_untouched_until_its_learner_is_installed_again(tmp_path, owned):
    install(tmp_path, "served_lab", PACKAGE)
    installed = {"PYTHONPATH": str(tmp_path)}
    server, spec = owned(Server(tmp_path, env=installed)), spec_for(4, asking("lab.lms"))
    with gvf.connect(server.start(forked=False).url) as client:
        horde = client.horde("first", spec)
        horde.send(random_stream(0, 9).transitions)
        before = horde.weights("lab.lms")
        horde.save(tmp_path / "horde.gvf")
        client.restore("checkpointed", tmp_path / "horde.gvf")
        client.horde("only-journalled", spec).send(random_stream(0, 9).transitions)
    server.kill()
    names = ("checkpointed", "only-journalled")

    server.env = {}
    server.start()
    for name in names:
        refusal = server.http.get(f"/v1/hordes/{name}")
        assert (refusal.status_code, "'lab.lms' is not installed" in refusal.text) == (503, True), refusal.text
    server.stop()

    server.env = installed
    with gvf.connect(server.start(forked=False).url) as client:
        for name in names:
            assert_close(client.horde(name).weights("lab.lms"), before, tolerance=0)
