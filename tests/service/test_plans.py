"""Refits, awaited fits and futures through a server's journal, and simulations beside its hordes' threads."""

import asyncio
import threading
import types

import pytest

import gvf
from gvf.engine.refitting import Refit
from gvf.learners.model.outlook import Outlook
from gvf.service.controlplane import ControlPlane
from gvf.service.dataplane import DataPlane
from gvf.service.runner import HordeRunner
from tests.engine.test_refit import TRUTH, taught
from tests.service.registries import assert_recovers, checkpoint, learn, state_of
from tests.support.plans import HEATED, ROOM, calm, course, room_transitions
from tests.support.problems import assert_problem
from tests.support.processes import wait_for
from tests.support.stores import hosting


@pytest.fixture
def url(tmp_path):
    with hosting(url := f"sqlite:///{tmp_path}/gvf.db") as registry:
        registry.create("robot", ROOM)
        learn(registry, transitions=room_transitions())
    return url


def serve(runner):
    wait_for(lambda: (HordeRunner.serve_awaited(runner), not runner.may_await_fit)[1], "the fit")


def settled_state(registry):
    """Whether a checkpoint has the results of the coming fit depends on whether that has finished."""
    registry.horde("robot").wait_for_fits(until=float("inf"))
    return state_of(registry)


@pytest.mark.parametrize("has_checkpoint", [False, True])
def test_recovery_serves_each_fit_where_the_live_horde_did(url, has_checkpoint):
    steps = room_transitions(4)[1:]
    with hosting(url) as registry:
        runner = registry.horde("robot")
        runner.call(lambda engine: engine.update(HEATED, False))
        learn(registry, transitions=[steps[0] | {"future": {"outside": [1, 2, 3, 4, 5]}}])
        if has_checkpoint:
            checkpoint(registry)
        serve(runner)
        learn(registry, transitions=steps[1:3])
        refit = Refit()
        wait_for(lambda: runner.call(refit.advance), "the refit")
        learn(registry, transitions=steps[3:])
        expected = settled_state(registry)
    assert len(expected[0]["streams"]["default"]["future"]["outside"][1]) == 2 * 8
    assert_recovers(url, expected)


def test_a_fit_that_was_awaited_at_a_crash_is_served_after_it(url):
    with hosting(url) as registry:
        registry.horde("robot").call(lambda engine: engine.update(HEATED, False))
    with hosting(url) as registry:
        runner = registry.horde("robot")
        assert runner.may_await_fit
        serve(runner)
        assert runner.call(lambda engine: engine.predictions("default"))["predictions"]["heated"] == TRUTH


def test_a_future_that_does_not_fit_in_memory_is_refused(url):
    with hosting(url) as registry:
        size = registry.horde("robot").engine.bytes_needed()
    with hosting(url, memory=size + 1000) as registry:
        step = room_transitions(1)[1]
        assert learn(registry, transitions=[step | {"future": calm(100)}]).learned == 1
        with pytest.raises(gvf.TooLarge, match="memory"):
            learn(registry, transitions=[step | {"future": calm(200)}])


def test_simulations_hold_up_neither_steps_nor_refusals_and_too_many_are_refused(url, monkeypatch):
    real, may_end = Outlook.follow, threading.Event()
    monkeypatch.setattr(Outlook, "follow", lambda *given: (may_end.wait(60), real(*given))[1])

    async def use(registry):
        data = DataPlane(types.SimpleNamespace(is_starting=False, registry=registry))
        control, request = ControlPlane(data), {"plans": [["on"]], "future": calm(1)}

        def begin(count):
            return [asyncio.create_task(control.simulate("robot", request, list)) for _ in range(count)]

        held = begin(3)
        with pytest.raises(gvf.InvalidInput, match="unknown action"):
            await asyncio.create_task(control.simulate("robot", request | {"plans": [["up"]]}, list))
        (refused,), held = await asyncio.wait(held + begin(30), return_when=asyncio.FIRST_COMPLETED)
        assert isinstance(refused.exception(), gvf.errors.Busy)
        assert (await data.run("robot", lambda engine: engine.learn({"transitions": room_transitions(2)}))).learned
        may_end.set()
        return [answer["signals"]["x"]["value"] for (answer,) in await asyncio.gather(*held)]

    with hosting(url) as registry:
        try:
            assert asyncio.run(use(registry)) == [pytest.approx(course(["on"]), abs=0.03)] * 32
        finally:
            may_end.set()


def test_subscribers_hear_a_new_what_ifs_answer(client, name):
    horde = taught(client.horde(name, ROOM))
    with horde.subscribe() as subscription:
        assert subscription.get(60)["predictions"] == {}
        horde.update(HEATED)
        assert subscription.get(60)["predictions"]["heated"] == TRUTH


def test_a_refit_can_be_waited_for_in_several_requests(server, client, name):
    taught(client.horde(name, ROOM))
    path = f"/v1/hordes/{name}/refit"
    reply = server.http.post(path, params={"wait": 0}).json()
    assert reply["done"] is False
    assert server.http.post(path, params={"ticket": reply["ticket"]}).json() == {"done": True}
    assert_problem(server.http.post(path, params={"ticket": "mine"}), 422, "ticket")


def test_under_asyncio_a_pushed_future_serves_a_plan(server, name):
    async def robot():
        async with gvf.aconnect(server.url) as client:
            horde, (*steps, last) = await client.horde(name, ROOM), room_transitions()
            await horde.send(steps)
            async with horde.feed() as feed:
                feed.push(**last, future=calm(2))
            await horde.refit()
            return await horde.simulate([["on", "on"]])

    assert asyncio.run(robot())[0]["signals"]["x"]["value"][-1] == TRUTH
