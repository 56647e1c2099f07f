"""`choose` on a server: the same answer by every way in, and what it does and does not wait for."""

import asyncio
import json
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import httpx
import msgpack
import pytest
import uvicorn
from websockets.sync.client import connect

import gvf
from gvf.api.app import create_app
from gvf.engine.answering.choice import Choice
from gvf.engine.answering.simulation import Simulation
from gvf.learners.model.jobs import safe_point
from gvf.service.backend import LocalBackend
from gvf.service.choosing import Choosing
from gvf.service.controlplane import ControlPlane
from gvf.service.settings import Settings
from gvf.service.stores import open_store
from gvf.service.supervisor import Supervisor
from tests.support.plans import FILTER, ROOM, SEARCH, calm, room_transitions
from tests.support.problems import assert_problem
from tests.support.processes import free_port, wait_for
from tests.support.proxy import Proxy

PLANS = {"plans": FILTER["candidates"], "future": calm(2)}
# Each has an `obs`, so it starts the stream afresh in process just as a new sender's first step does on a server.
WARM = {"obs": {"x": 0.7, "outside": 0}, "action": "on", "next_obs": {"x": 0.76, "outside": 0}}
COLD = {"obs": {"x": 0.4, "outside": 0}, "action": "off", "next_obs": {"x": 0.32, "outside": 0}}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    horde, path = gvf.Horde(ROOM), tmp_path_factory.mktemp("room") / "room.gvf"
    horde.send(room_transitions())
    horde.refit()
    horde.save(path)
    return path


@pytest.fixture
def local(saved):
    return gvf.Horde.load(saved)


@pytest.fixture
def remote(client, name, saved):
    return client.restore(name, saved)


@pytest.fixture
def link(server):
    with Proxy(server.port) as link:
        yield link


def after(step, local):
    """The filter's answer once it has seen this step, which differs from its answer before."""
    before = local.choose(**FILTER)
    local.step(**step)
    answer = local.choose(**FILTER)
    assert answer != before
    return answer


@pytest.mark.parametrize("goal", [FILTER, SEARCH], ids=["candidates", "search"])
def test_every_way_in_gives_the_answer_of_a_horde_in_process(server, name, local, remote, goal):
    async def awaited():
        async with gvf.aconnect(server.url) as client:
            return await (await client.horde(name)).choose(**goal)

    want = local.choose(**goal)
    assert want["plan"]
    assert remote.choose(**goal) == asyncio.run(awaited()) == want
    assert server.http.post(f"/v1/hordes/{name}/choose", json=goal).json() == want
    with connect(server.socket_url(name), proxy=None) as socket:
        socket.send(json.dumps({"choose": goal}, indent=1))
        assert json.loads(socket.recv()) == want


@pytest.mark.parametrize(
    "fault",
    [{"minimize": "y"}, {"keep": "x >"}, {"horizon": 10**9}, {"candidates": [["up", "on"]]}, {"stream": "other"}],
    ids=str,
)
def test_a_refusal_is_that_of_a_horde_in_process(server, name, local, remote, fault):
    with pytest.raises(gvf.GvfError) as want:
        local.choose(**FILTER | fault)
    with pytest.raises(type(want.value)) as got:
        remote.choose(**FILTER | fault)
    assert str(got.value) == str(want.value)
    assert server.http.post(f"/v1/hordes/{name}/choose", json=FILTER | fault).json() == want.value.problem()


def test_frames_that_are_sent_together_are_answered_in_order(server, name, local, remote):
    step = {"transitions": [COLD]}
    frames = [{"choose": FILTER}, step, {"choose": FILTER}, {"choose": 1}, {"choose": FILTER} | step]
    with connect(server.socket_url(name), proxy=None) as socket:
        for frame in frames:
            socket.send(msgpack.packb(frame))
        # Some libraries write even the smallest map with a long header.
        socket.send(b"\xde\x00\x01" + msgpack.packb({"simulate": PLANS})[1:])
        socket.send(json.dumps({"simulate": PLANS}))
        before, _, later, no_mapping, mixed, simulated = (msgpack.unpackb(socket.recv()) for _ in range(6))
        assert (before, later) == (local.choose(**FILTER), after(COLD, local))
        assert simulated == json.loads(socket.recv()) == {"plans": local.simulate(**PLANS)}
    assert "mapping" in no_mapping["error"]["detail"]
    assert "alone" in mixed["error"]["detail"]


def test_a_choice_waits_for_earlier_pushes_but_not_for_later_ones(local, remote):
    answered, may_go_on = threading.Semaphore(0), threading.Semaphore(0)

    def hold(_):
        answered.release()
        may_go_on.acquire(timeout=60)

    with remote.feed(on_answer=hold) as feed, ThreadPoolExecutor(1) as thread:
        feed.push(**WARM)
        answered.acquire()
        feed.push(**COLD)
        choosing = thread.submit(remote.choose, **FILTER)
        wait_for(lambda: feed._sender._changed._waiters, "the choice to wait")
        may_go_on.release()
        answered.acquire()
        feed.push(**COLD)  # It stays pending until the choice has come, and leaves the stream as the one before did.
        may_go_on.release()
        local.step(**WARM)
        assert choosing.result(30) == after(COLD, local)
        may_go_on.release()


def test_a_feeds_callback_can_choose(local, remote):
    answers = []
    with remote.feed(on_answer=lambda _: answers.append(remote.choose(**FILTER))) as feed:
        feed.push(**COLD)
        assert feed.flush(60)
    assert answers == [after(COLD, local)]


def test_under_asyncio_a_choice_sees_steps_that_were_cancelled(link, name, local, remote):
    async def robot():
        async with gvf.aconnect(link.url) as client:
            horde = await client.horde(name)
            await horde.choose(**FILTER)  # Its socket is now open, and the steps' is not, so it could pass them.
            with link.frozen():
                for step in (WARM, WARM, COLD):
                    with pytest.raises(asyncio.TimeoutError):
                        await asyncio.wait_for(horde.step(**step), 0)
            return await horde.choose(**FILTER)

    for step in (WARM, WARM):
        local.step(**step)
    assert asyncio.run(robot()) == after(COLD, local)


def test_a_choice_outlasts_a_broken_link_and_keeps_its_socket(link, name, local, remote):
    with gvf.connect(link.url) as client:
        horde, want = client.horde(name), local.choose(**FILTER)
        assert horde.choose(**FILTER) == want
        link.reset()
        connections = link.connections
        assert [horde.choose(**FILTER) for _ in range(3)] == [want] * 3
        assert link.connections == connections + 1


@pytest.fixture
def held(tmp_path, saved, monkeypatch):
    """A server in this process, whose searches, long choices and simulations end only when the test lets them."""
    settings = Settings(port=free_port(), store=f"sqlite:///{tmp_path}/gvf.db")
    held = types.SimpleNamespace(begun=[], under_way=set(), may_end=threading.Event())
    held.url = f"http://127.0.0.1:{settings.port}"
    answer, answers, choose = Choice.answer, Simulation.answers, ControlPlane.choose

    def slow_answer(choice):
        if len((result := answer(choice))["plan"]) > FILTER["horizon"]:
            held.begun.append(choice)
            held.may_end.wait(60)
        return result

    def slow_answers(simulation):
        held.begun.append(simulation)
        held.may_end.wait(60)
        yield from answers(simulation)

    async def noted_choose(*arguments):
        held.under_way.add(task := asyncio.current_task())
        try:
            return await choose(*arguments)
        finally:
            held.under_way.remove(task)

    monkeypatch.setattr(Choice, "answer", slow_answer)
    monkeypatch.setattr(Simulation, "answers", slow_answers)
    monkeypatch.setattr(ControlPlane, "choose", noted_choose)
    store = open_store(settings.store, settings.fsync, settings.volatile_store)
    supervisor = Supervisor(store, settings, LocalBackend(settings.memory_bytes))
    supervisor.start(on_failure=lambda: None)
    config = uvicorn.Config(
        create_app(supervisor, settings), port=settings.port, log_config=None, ws="websockets-sansio"
    )
    serving = threading.Thread(target=(server := uvicorn.Server(config)).run)
    serving.start()
    wait_for(lambda: server.started, "the server")
    with ThreadPoolExecutor(40) as held.threads, gvf.connect(held.url, retry_for=0) as client:
        held.horde = client.restore("room", saved)
        yield held
        held.may_end.set()
    server.should_exit = True
    serving.join()


def test_steps_filters_and_refusals_pass_slow_calls_and_too_many_of_those_are_refused(held, local):
    horde, long = held.horde, FILTER | {"horizon": 101, "candidates": [["on"] * 101], "future": calm(101)}
    calls = [held.threads.submit(horde.simulate, **PLANS) for _ in range(2)]
    calls += [held.threads.submit(horde.choose, **goal) for goal in (SEARCH, long)]
    wait_for(lambda: len(held.begun) == 4, "the threads to be taken")
    calls += [held.threads.submit(horde.choose, **SEARCH) for _ in range(31)]
    refused = wait_for(lambda: next((call for call in calls if call.done()), None), "one call too many")
    assert isinstance(refused.exception(), gvf.errors.Busy)
    assert_problem(httpx.post(f"{held.url}/v1/hordes/room/choose", json=SEARCH, trust_env=False), 429, "searches")
    with pytest.raises(gvf.InvalidInput, match="'y'"):
        horde.choose(**SEARCH | {"minimize": "y"})
    horde.step(**COLD)
    assert horde.choose(**FILTER) == after(COLD, local)
    assert (len(held.begun), sum(call.done() for call in calls)) == (4, 1)


class Endless:
    """A choice that steps until it is told to end."""

    def __init__(self, is_quick):
        self.is_quick, self.steps, self.may_end, self.has_ended = is_quick, 0, threading.Event(), False

    def answer(self):
        try:
            while not self.may_end.wait(0.001):
                safe_point()
                self.steps += 1
        finally:
            self.has_ended = True
        return {}


def test_a_search_gives_way_to_a_filter_and_ends_when_its_client_goes(monkeypatch):
    monkeypatch.setattr("gvf.service.choosing._LONGEST_WAIT", 60)
    search, quick, choosing = Endless(False), Endless(True), Choosing()

    async def until(condition):
        await asyncio.to_thread(wait_for, condition, "the choices")

    async def run():
        filtering = asyncio.create_task(choosing.answer(quick, quick))
        searching = asyncio.create_task(choosing.answer(search, quick))
        await until(lambda: quick.steps > 20)
        assert search.steps == 0
        quick.may_end.set()
        await filtering
        await until(lambda: search.steps > 20)
        searching.cancel()
        await until(lambda: search.has_ended)

    try:
        asyncio.run(run())
    finally:
        quick.may_end.set()
        search.may_end.set()


def test_a_search_is_never_begun_for_a_client_that_has_gone(held):
    running = [held.threads.submit(held.horde.choose, **SEARCH) for _ in range(2)]
    wait_for(lambda: len(held.begun) == 2, "the threads to be taken")

    def wait_for_calls(count):
        wait_for(lambda: len(held.under_way) == count, f"{count} calls", 30)

    async def ask_and_go():
        async with gvf.aconnect(held.url) as client, httpx.AsyncClient(trust_env=False) as http:
            horde = await client.horde("room")
            asking = asyncio.gather(horde.choose(**SEARCH), http.post(f"{held.url}/v1/hordes/room/choose", json=SEARCH))
            await asyncio.to_thread(wait_for_calls, 4)
            asking.cancel()
            await asyncio.gather(asking, asyncio.to_thread(wait_for_calls, 2), return_exceptions=True)
            assert len(held.under_way) == 2

    asyncio.run(ask_and_go())
    held.may_end.set()
    assert running[0].result() == running[1].result() == held.horde.choose(**SEARCH)
    assert len(held.begun) == 3
