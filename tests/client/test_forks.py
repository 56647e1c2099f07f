"""A child can use all that it inherits, and its parent goes on as before."""

import asyncio
import multiprocessing
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager

import pytest

import gvf
from gvf.client import websocket
from tests.client.ramp import SPEC, assert_learned, reading
from tests.support.certificates import self_signed
from tests.support.processes import Server, wait_for

FORK = multiprocessing.get_context("fork")


@contextmanager
def child(work):
    """It runs during the block, and must then end well."""
    process = FORK.Process(target=work)
    process.start()
    try:
        yield
        process.join(30)
        assert process.exitcode == 0
    finally:
        process.kill()


def in_child(work):
    with child(work):
        pass


def send(call, numbers, **options):
    for k in numbers:
        call(reading(k), **options)


def seqs(horde):
    return {name: stream["seq"] for name, stream in horde.info()["streams"].items()}


@pytest.fixture(scope="module")
def tls_server(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("tls")
    cert, key = self_signed(tmp_path)
    with Server(tmp_path, None, "--tls-cert", cert, "--tls-key", key) as server:
        server.url, server.cert = server.url.replace("http", "https"), cert
        yield server


@pytest.fixture
def tls_client(tls_server):
    with gvf.connect(tls_server.url, ca_file=tls_server.cert, retry_for=0) as client:
        yield client


@pytest.mark.parametrize("way", ["client", "tls_client"])
def test_parent_and_children_each_get_their_own_answers(way, request, name):
    client = request.getfixturevalue(way)
    horde = client.horde(name, SPEC)
    send(horde.step, range(50))
    horde.pause()

    def robot(k):
        for j in range(30):
            obs = reading(100 * k + j)
            assert horde.step(obs, stream=f"robot{k}") == pytest.approx(horde.predict(obs))
        if k:
            client.close()

    with child(lambda: robot(1)), child(lambda: robot(2)):
        robot(0)
    assert seqs(horde) == {"default": 50, "robot0": 30, "robot1": 30, "robot2": 30}


class Lingering:
    """Stands for the moment in which another thread holds a lock of OpenSSL."""

    def __init__(self):
        self._has_begun, self._has_ended = threading.Event(), False

    def linger(self, *_):
        if not self._has_begun.is_set():
            self._has_begun.set()
            time.sleep(0.1)
            self._has_ended = True

    def assert_a_fork_waits(self):
        assert self._has_begun.wait(60)
        in_child(lambda: sys.exit(not self._has_ended))


def test_a_fork_waits_for_a_thread_that_is_inside_openssl(tls_client, name):
    horde, moment = tls_client.horde(name, SPEC), Lingering()
    horde._transport.tls._msg_callback = moment.linger
    with horde.feed() as feed:
        feed.push(reading(0))
        moment.assert_a_fork_waits()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows when a thread has ended")
def test_a_fork_waits_for_a_thread_that_is_ending(horde):
    local, moment = threading.local(), Lingering()

    class FreedAsItsThreadEnds:
        __del__ = moment.linger

    with horde.feed(on_answer=lambda _: setattr(local, "state", FreedAsItsThreadEnds())) as feed:
        feed.push(reading(0))
    moment.assert_a_fork_waits()


def test_tls_keeps_deadlines_and_carries_more_than_the_buffers_hold(tls_server, tls_client, name):
    horde = tls_client.horde(name, SPEC)
    horde.send([{"next_obs": {"x": 0, "unused": bytes(12_000_000)}}])
    with horde.subscribe() as events:
        tls_client.timeout = 0.1
        with tls_server.paused():
            for call in (lambda: horde.step(reading(1)), horde.info, lambda: horde.step(reading(2))):
                with pytest.raises(gvf.Unavailable, match="in time"):
                    call()
        assert events.get(60)["stream"] == "default"


def test_a_child_that_closes_everything_and_exits_leaves_its_parents_connections(link, direct):
    program = f"""
import os, sys, gvf
with gvf.connect({link.url!r}) as client:
    horde = client.horde({direct.name!r})
    feed, events = horde.feed("fed"), horde.subscribe(stream="default")
    for _ in range(2):
        feed.push({{"x": 0}}), feed.flush(), horde.step({{"x": 0}}), horde.info(), next(events)
        if not os.fork():
            sys.exit()
        assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)
    assert (link.connections, seqs(direct)) == (4, {"fed": 2, "default": 2})


@pytest.mark.parametrize("by_feed", [False, True])
def test_they_take_turns_on_a_stream_with_a_gap_at_each_change(horde, by_feed):
    with horde.feed() as feed:
        call = feed.push if by_feed else horde.step
        send(call, range(5))
        feed.flush(60)
        for first in (10, 30):
            in_child(lambda first=first: send(call, range(first, first + 5)))
            send(call, range(first + 10, first + 15))
            assert feed.flush(60)
    assert_learned(horde, [k for k in range(45) if k % 10 < 5])


def test_taking_one_stream_back_leaves_no_gap_in_another(horde):
    with horde.feed() as feed:
        for _ in range(2):
            with horde._run.lock:  # So that they are taken together.
                send(feed.push, range(5))
                send(feed.push, range(5), stream="own")
            assert feed.flush(60)
            in_child(lambda: horde.step(reading(0)))
    assert horde.info()["steps"] == 4 + 4 + 9


def test_a_parent_takes_its_stream_back_after_its_idle_socket_was_closed(horde, link, monkeypatch):
    monkeypatch.setattr(websocket, "_IDLE_SECONDS", 0, raising=False)
    send(horde.step, range(5))
    link.reset()
    in_child(lambda: send(horde.step, range(10, 15)))
    send(horde.step, range(20, 25))
    assert_learned(horde, [*range(5), *range(10, 15), *range(20, 25)])


def test_where_both_go_on_the_child_is_told(horde):
    turn = FORK.Barrier(2, timeout=30)

    def heir():
        send(horde.step, range(10, 15))
        turn.wait(), turn.wait()
        with pytest.raises(gvf.Conflict, match="a stream of its own"):
            horde.step(reading(15))

    send(horde.step, range(5))
    with child(heir):
        turn.wait()
        send(horde.step, range(20, 25))
        turn.wait()
    send(horde.step, range(25, 30))
    assert_learned(horde, [*range(5), *range(10, 15), *range(20, 30)])


def test_a_stream_is_free_again_when_the_relative_that_took_it_has_ended(horde):
    turn = FORK.Barrier(2, timeout=30)

    def elder():
        send(horde.step, range(5))
        turn.wait(), turn.wait()
        send(horde.step, range(20, 25))

    with child(elder):
        turn.wait()
        in_child(lambda: send(horde.step, range(10, 15)))
        turn.wait()
    assert_learned(horde, [*range(5), *range(10, 15), *range(20, 25)])


@pytest.mark.parametrize("by_feed", [False, True])
def test_a_request_whose_reply_was_lost_is_not_learned_again_when_its_stream_is_taken_back(
    horde, direct, link, by_feed
):
    step, is_losing = {"obs": reading(0), "next_obs": reading(1)}, threading.Event()

    def heir():
        horde._transport.url = direct._transport.url  # Round the link, which loses replies.
        horde.feed().push(reading(0))

    def lose_the_reply():
        with link.losing_replies():
            is_losing.set()
            wait_for(lambda: direct.info()["steps"], "the request to be learned", 30)
            in_child(heir)

    with horde.feed() as feed:
        feed.push(reading(0)), feed.flush(60), horde.step(reading(0), learn=False)
        threading.Thread(target=lose_the_reply).start()
        is_losing.wait(30)
        if by_feed:
            feed.push(**step)
            assert feed.flush(60)
            assert feed.dropped == 1
        else:
            with pytest.raises(gvf.Unavailable, match="reply was lost"):
                horde.send([step])
        assert direct.info()["steps"] == 1
        horde.send([step])
    assert direct.info()["steps"] == 2


def test_the_backlog_is_sent_by_the_parent_alone_and_the_child_sends_its_own(horde, direct, link):
    def heir():
        assert (feed.pushed, feed.pending, feed.latest) == (0, 0, None)
        send(feed.push, range(1500), stream="child")

    with horde.feed() as feed, ExitStack() as children:
        with link.frozen():
            send(feed.push, range(100))
            children.enter_context(child(heir))
        assert feed.flush(60)
    assert (feed.acknowledged, direct.info()["steps"]) == (100, 99 + 1499)
    assert seqs(direct) == {"default": 100, "child": 1500}


@pytest.mark.parametrize("in_thread", [False, True])
def test_a_childs_own_feed_is_closed_when_the_child_ends(server, direct, in_thread):
    def robot():
        feed = gvf.connect(server.url).horde(direct.name).feed()

        def outlast_the_main_thread():
            threading.main_thread().join()
            time.sleep(0.1)
            send(feed.push, range(2500))

        threading.Thread(target=outlast_the_main_thread).start() if in_thread else send(feed.push, range(2500))

    in_child(robot)
    assert_learned(direct, range(2500))


def test_locks_that_other_threads_hold_do_not_stop_a_child(horde):
    feed, events = horde.feed("fed"), horde.subscribe(stream="default")
    pool = horde._transport._http._transport._pool
    are_held, may_go = threading.Event(), threading.Event()

    def hold():
        with horde._lock, horde._run.lock, events._listener._changed, pool._optional_thread_lock:
            are_held.set()
            may_go.wait(60)

    def heir():
        feed.push(reading(0))
        assert horde.step(reading(1)) == horde.predictions() == events.get(20)["predictions"]

    threading.Thread(target=hold).start()
    are_held.wait(60)
    try:
        in_child(heir)
    finally:
        may_go.set()
    assert seqs(horde) == {"fed": 1, "default": 1}
    assert events.get(60)["predictions"] == horde.predictions()


def test_a_closed_feed_and_subscription_stay_closed(horde):
    with horde.feed() as feed, horde.subscribe() as events:
        horde.step(reading(0), stream="other")

    def heir():
        assert list(events) == []
        with pytest.raises(gvf.GvfError, match="closed"):
            feed.push(reading(0))

    in_child(heir)


def test_an_asyncio_client_with_calls_under_way(link, direct):
    async def heir(horde, events):
        answer = await horde.step(reading(0), stream="child")
        assert (await events.get(20))["predictions"] == answer

    async def robot():
        async with gvf.aconnect(link.url) as client:
            horde = await client.horde(direct.name)
            with ExitStack() as children:
                with link.frozen():
                    events = horde.subscribe(stream="child")
                    steps = asyncio.gather(*(horde.step(reading(k)) for k in range(5)))
                    await asyncio.sleep(0)
                    children.enter_context(child(lambda: asyncio.run(heir(horde, events))))
                await steps

    asyncio.run(robot())
    assert (seqs(direct), direct.info()["steps"]) == ({"default": 5, "child": 1}, 4)
