"""One feed for a fleet, whose machines share requests, come and go, and are sometimes refused."""

import gc
import tracemalloc

import pytest

import gvf
from gvf import limits
from gvf.client import batches
from gvf.client.channel import Channel
from tests.client.ramp import SPEC, assert_learned, reading
from tests.support.processes import wait_for

FLEET = [f"m{k}" for k in range(200)]


@pytest.fixture
def requests(monkeypatch):
    sent, exchange = [], Channel.exchange
    monkeypatch.setattr(Channel, "exchange", lambda *arguments: sent.append(1) or exchange(*arguments))
    return sent


def push_ticks(feed, ticks, streams=FLEET):
    for k in ticks:
        for j, stream in enumerate(streams):
            feed.push(reading(k + j), stream=stream)


def seqs(horde):
    return {name: stream["seq"] for name, stream in horde.info()["streams"].items()}


@pytest.mark.parametrize("detail", [False, True])
def test_streams_share_a_request_and_each_push_gets_its_own_answer(horde, link, requests, detail, monkeypatch):
    monkeypatch.setattr(batches, "_STALE_SECONDS", 600)
    answers, local = [], gvf.Horde(SPEC)
    with horde.feed("m7", detail=detail, on_answer=answers.append) as feed, link.frozen():
        push_ticks(feed, range(4))
    assert len(requests) == 1
    assert len(answers) == feed.acknowledged == 800
    ticks = dict.fromkeys(FLEET, 0)
    for stream, predictions, _ in answers:
        expected = local.step(reading(ticks[stream] + FLEET.index(stream)), stream=stream)["soon"]
        assert (predictions["soon"]["value"] if detail else predictions["soon"]) == pytest.approx(expected)
        ticks[stream] += 1
    assert feed.latest == horde.predictions("m7", detail=detail)


def test_latest_is_of_the_feeds_own_stream(horde, link):
    with horde.feed("m1") as feed, link.frozen():
        push_ticks(feed, range(3), FLEET[:3])
    assert feed.latest == horde.predictions("m1") != horde.predictions("m2")


def test_of_an_old_backlog_only_each_streams_newest_is_answered(horde, link, monkeypatch):
    monkeypatch.setattr(batches, "_STALE_SECONDS", 0)
    answers = []
    with horde.feed(on_answer=answers.append) as feed, link.frozen():
        push_ticks(feed, range(50), FLEET[:3])
    assert [answer[:2] for answer in answers] == [(stream, horde.predictions(stream)) for stream in FLEET[:3]]


def test_after_a_lost_reply_each_stream_is_learned_once_and_answered(horde, direct, link):
    answers = {}
    with horde.feed(on_answer=lambda answer: answers.update([answer[:2]])) as feed:
        push_ticks(feed, [0], FLEET[:5])
        feed.flush(60)
        with link.losing_replies():
            with horde._run.lock:  # So that they are one request.
                push_ticks(feed, [1, 2], FLEET[:5])
            wait_for(lambda: direct.info()["steps"] == 10, "the request to be learned")
    assert direct.info()["steps"] == 10
    assert answers == {stream: direct.predictions(stream) for stream in FLEET[:5]}


def test_a_stream_of_invalid_readings_costs_the_others_nothing(horde, requests):
    with horde.feed() as feed:
        for k in range(6):
            requests.clear()
            with horde._run.lock:
                push_ticks(feed, [k], FLEET[:100])
                feed.push({"x": "far"}, stream="broken")
                push_ticks(feed, [k], FLEET[100:])
            assert feed.flush(60)
    assert len(requests) == 2
    assert (feed.acknowledged, feed.refused, horde.info()["steps"]) == (1200, 6, 1000)


def test_a_stream_that_was_taken_over_holds_up_no_other(horde, direct):
    with horde.feed() as feed:
        push_ticks(feed, [0])
        feed.flush(60)
        direct.step(reading(0), stream="m50")
        push_ticks(feed, [1, 2])
        wait_for(lambda: feed.pending == 2, "the other streams")
        assert "'m50'" in str(feed.error)
        horde.step(reading(3), stream="m0")
        with pytest.raises(gvf.Conflict):
            feed.flush(60)
        assert seqs(direct) == dict.fromkeys(FLEET, 3) | {"m0": 4, "m50": 1}
        direct.drop_stream("m50")
        wait_for(lambda: not feed.pending, "the stream to go on")
        assert (feed.error, feed.acknowledged) == (None, 600)


@pytest.mark.parametrize("by_feed", [False, True])
def test_a_forgotten_stream_returns_after_a_gap(horde, monkeypatch, by_feed):
    monkeypatch.setattr(limits, "STREAMS", 3)
    with horde.feed() as feed:
        send = feed.push if by_feed else horde.step
        for k in range(5):
            send(reading(k))
        for stream in FLEET[:3]:
            send(reading(0), stream=stream)
        for k in range(6, 9):
            send(reading(k))
    assert_learned(horde, [0, 1, 2, 3, 4, 6, 7, 8])


def test_names_that_have_gone_take_no_memory(horde, monkeypatch):
    monkeypatch.setattr(limits, "STREAMS", 20)

    def bytes_after(numbers):
        for k in numbers:
            feed.skip(f"never-{k}")
            feed.push({"x": "far"} if k % 10 == 0 else reading(k), stream=f"boot-{k}")
        assert feed.flush(60)
        gc.collect()
        own = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, __file__)])
        return sum(trace.size for trace in own.traces)

    with horde.feed() as feed:
        tracemalloc.start()
        try:
            assert -bytes_after(range(300)) + bytes_after(range(300, 1300)) < 3000
        finally:
            tracemalloc.stop()


def test_unread_events_of_streams_that_have_gone_do_not_pile_up(horde, monkeypatch):
    monkeypatch.setattr(limits, "STREAMS", 3)
    with horde.subscribe() as events:
        for stream in FLEET[:6]:
            horde.step(reading(0), stream=stream)
            wait_for(lambda stream=stream: stream in events._listener._events, "its event")
        assert [event["stream"] for event in iter(lambda: events.get(0), None)] == FLEET[3:6]
