"""Searched policies on a server: side by side with streams and with each other, and through kills."""

import numpy as np
import pytest

import gvf
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.engine import Engine
from gvf.engine.keeper import Keeper
from gvf.engine.state import State, changed_spec
from gvf.service.controlplane import fit_within
from gvf.service.memory import MemoryBudget
from tests.policy_search.balls import BALL, episodes
from tests.support.hordes import assert_same_weights
from tests.support.problems import assert_problem
from tests.support.processes import Server

SPEC = BALL.spec(std=0.5) | {"gvfs": [{"name": "earned", "cumulant": "reward", "gamma": 0.9, "policy": "control"}]}
FIRST_EPISODES = episodes({"weights": [[0, 0, 0]], "std": [0.5]}, 5)


class Journal(Keeper, list):
    record = list.append


@pytest.fixture
def engine():
    engine = Engine.create(SPEC, Journal())
    engine.learn({"transitions": FIRST_EPISODES})
    return engine


def test_over_http_a_request_sent_twice_improves_once(server, name):
    horde = f"/v1/hordes/{name}"
    server.http.put(horde, json=SPEC)
    assert_problem(server.http.post(f"{horde}/policies/control/improve"), 409, "needs 5")
    server.http.post(f"{horde}/transitions", json={"transitions": FIRST_EPISODES})
    replies = [server.http.post(f"{horde}/policies/control/improve", json={"id": key}).json() for key in "aab"]
    assert [reply["version"] for reply in replies] == [1, 1, 2]
    assert replies[0] == replies[1]
    assert server.http.post(f"{horde}/policies/control/rollback", json={"version": 1}).json()["version"] == 1
    assert_problem(server.http.post(f"{horde}/policies/control/rollback", json={"version": "1"}), 422, "whole number")
    assert_problem(server.http.get(f"{horde}/policies/control?version=3"), 404, "version")
    assert_problem(server.http.post(f"{horde}/policies/control/improve", json={"nu": 1}), 422, "unknown key")


def test_steps_go_on_during_a_fit_and_of_two_fits_the_second_is_refused(engine):
    first, second = (engine.begin_improving("control", {}) for _ in range(2))
    engine.learn({"transitions": FIRST_EPISODES})
    first.run()
    second.run()
    assert engine.finish_improving(first)["episodes"] == 5
    with pytest.raises(gvf.Conflict, match="version is now 1"):
        engine.finish_improving(second)


def test_a_fit_holds_its_share_of_the_budget_only_while_it_runs(engine):
    fit = engine.begin_improving("control", {})
    budget = MemoryBudget(fit.bytes_needed)
    fit_within(budget, fit)
    budget.reserve("a horde", 1)
    with pytest.raises(gvf.InvalidInput, match=r"this fit would need .* raise --memory"):
        fit_within(budget, fit)


def test_a_fit_to_a_policy_that_has_since_started_over_is_refused(engine):
    fit = engine.begin_improving("control", {})
    fit.run()
    engine.update({"signals": {"x": {"size": 1}}}, replace=True)
    with pytest.raises(gvf.Conflict, match="another request changed"):
        engine.finish_improving(fit)


def test_gvfs_learn_the_same_from_the_journal_without_the_episodes(engine):
    fit = engine.begin_improving("control", {})
    fit.run()
    engine.finish_improving(fit)
    engine.learn({"transitions": FIRST_EPISODES})
    created, *entries = engine._keeper
    state = State(CompiledSpec(changed_spec([], created)))
    state.searches.keep_no_episodes()
    for entry in entries:
        state.apply(entry)
    assert "episodes" not in state.describe()
    np.testing.assert_array_equal(state.learning.weights("earned"), engine.state.learning.weights("earned"))


def test_a_search_goes_on_the_same_after_a_kill(tmp_path, owned, store_url):
    server = owned(Server(tmp_path, store_url)).start()
    with gvf.connect(server.url) as client:
        remote, local = client.horde("ball", SPEC), gvf.Horde(SPEC)
        for iteration in range(4):
            transitions = episodes(local.policy("control"), 5, iteration)
            for horde in (remote, local):
                horde.send(transitions[:50])
            if iteration == 1:
                server.http.post("/v1/hordes/ball/checkpoint").raise_for_status()
            if iteration == 2:
                for horde in (remote, local):
                    horde.rollback("control", 1)
                server.kill()
                server.start()
                remote.update(SPEC)
            for horde in (remote, local):
                horde.send(transitions[50:])
            assert remote.improve("control") == local.improve("control")
        got, want = ([v | {"created_at": 0} for v in horde.policy("control")["versions"]] for horde in (remote, local))
        assert got == want
        assert remote.policy("control")["weights"] == local.policy("control")["weights"]
        assert_same_weights(remote, local)
