"""Which goes first, a robot's step or another horde's backlog. Nothing here is timed."""

import asyncio
import concurrent.futures
import gc
import threading
import types

import orjson
import pytest

from gvf.api.bodies import JSON
from gvf.pauses import pause
from gvf.service import precedence
from gvf.service.dataplane import DataPlane, in_turn
from gvf.service.precedence import Precedence
from gvf.service.writer import Writer
from tests.support.hordes import counter, feed
from tests.support.processes import wait_for
from tests.support.stores import hosting


@pytest.fixture
def patient(monkeypatch):
    """No wait ends because its time is up, and every pause ends a turn."""
    for name, seconds in (("PATIENCE_SECONDS", 60), ("ROBOT_SECONDS", 60), ("TURN_SECONDS", 0)):
        monkeypatch.setattr(precedence, name, seconds)


@pytest.fixture
def registry(tmp_path):
    with hosting(f"sqlite:///{tmp_path}/gvf.db") as registry:
        for name in ("robot", "late"):
            registry.create(name, counter())
        yield registry


def send(registry, horde, values):
    data = DataPlane(types.SimpleNamespace(is_starting=False, registry=registry))
    return asyncio.create_task(data.learn(horde, orjson.dumps({"transitions": feed(*values)}), JSON, None))


async def until(condition):
    await asyncio.to_thread(wait_for, condition, "a thread to get there")


def test_a_step_goes_before_a_backlog_that_has_begun_and_each_horde_keeps_its_order(registry, patient):
    robot, late = registry.horde("robot"), registry.horde("late")
    has_begun, may_go_on, may_step = threading.Event(), threading.Event(), threading.Event()
    late.watched = lambda _: (has_begun.set(), may_go_on.wait(60), pause(), ())[-1]
    robot.watched = lambda _: (may_step.wait(60), ())[-1]

    async def use():
        backlog, behind_it = send(registry, "late", range(1000)), send(registry, "late", [-1])
        await until(has_begun.is_set)
        step = send(registry, "robot", [1])
        await until(lambda: robot.queued)
        may_go_on.set()
        await until(lambda: late.precedence._waiting or backlog.done())
        assert (late.engine.state.counts.steps, backlog.done()) == (0, False)
        may_step.set()
        return [orjson.loads(reply) for reply in await asyncio.gather(step, backlog, behind_it)]

    _, backlog, behind_it = asyncio.run(use())
    assert [(reply["steps"], reply["predictions"]["y"]) for reply in (backlog, behind_it)] == [(999, 999), (1000, -1)]


def test_a_step_that_is_stuck_stops_no_backlog(registry):
    may_step = threading.Event()
    registry.horde("robot").watched = lambda _: (may_step.wait(60), ())[-1]

    async def use():
        step = send(registry, "robot", [1])
        assert orjson.loads(await send(registry, "late", range(1000)))["steps"] == 999
        assert not step.done()
        may_step.set()
        await step

    asyncio.run(use())


def test_backlogs_take_turns_while_a_robot_is_stepping(patient):
    order, turns = Precedence(cores=2), []

    def work(name):
        with order.backlog():
            for _ in range(3):
                turns.append(name)
                pause()

    with concurrent.futures.ThreadPoolExecutor(3) as threads:
        order.begin_step("step")
        for count, name in enumerate("abc", 1):
            threads.submit(work, name)
            wait_for(lambda count=count: len(order._waiting) == count, "a backlog to wait")
        turns.append("step")
        order.end_step("step")
    assert turns == ["step", *"abcabcabc"]


def test_a_backlog_goes_on_though_steps_never_cease_and_another_is_stuck():
    order, stuck = Precedence(cores=2), threading.Event()

    def work(wait):
        with order.backlog():
            wait()
            pause()

    with concurrent.futures.ThreadPoolExecutor(2) as threads:
        order.begin_step("step")
        threads.submit(work, lambda: stuck.wait(60))
        other = threads.submit(work, lambda: None)
        wait_for(lambda: order.begin_step("step") or other.done(), "the backlog to end")
        stuck.set()


def test_a_request_whose_client_has_gone_is_not_run(registry):
    runner, release, ran = registry.horde("robot"), threading.Event(), []

    async def use():
        runner.submit(lambda _: release.wait(60))
        in_turn(runner, ran.append).cancel()
        release.set()
        with pytest.raises(RuntimeError, match="StopIteration"):
            await in_turn(runner, lambda _: next(iter(())))

    asyncio.run(use())
    assert (ran, runner.queued) == ([], 0)


def test_a_hordes_thread_ends_with_it():
    writer, thread = Writer(), concurrent.futures.Future()
    writer.put(lambda writer=writer: threading.current_thread(), thread)
    thread = thread.result(60)
    del writer
    wait_for(lambda: (gc.collect(), not thread.is_alive())[1], "the thread to end")
