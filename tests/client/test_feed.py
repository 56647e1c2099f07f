import math
import time

import numpy as np
import pytest

import gvf
from gvf.client import channel
from tests.client.ramp import SPEC, assert_learned, learned_in_process, reading
from tests.support.processes import Server, wait_for


def push(feed, numbers, **options):
    for k in numbers:
        feed.push(reading(k), **options)


def test_a_feed_learns_what_steps_would(horde):
    with horde.feed() as feed:
        assert (feed.latest, feed.age) == (None, math.inf)
        reused = {"x": np.zeros(())}
        for k in range(2500):
            reused["x"][...] = reading(k)["x"]
            feed.push(reused)
        assert feed.flush(60)
        assert feed.latest == pytest.approx(learned_in_process(range(2500)).predictions())
        assert (feed.pushed, feed.acknowledged, feed.pending, feed.dropped, feed.error) == (2500, 2500, 0, 0, None)
    assert_learned(horde, range(2500))
    with pytest.raises(gvf.GvfError, match="closed"):
        feed.push(reading(0))


@pytest.mark.parametrize("fault", ["frozen", "blackholed", "losing_replies"])
def test_a_backlog_is_learned_exactly_once(horde, direct, link, fault, monkeypatch):
    monkeypatch.setattr(channel, "_PATIENCE_SECONDS", 0.1)
    with horde.feed() as feed:
        push(feed, range(10))
        feed.flush(60)
        answered, latest = time.monotonic(), feed.latest
        with getattr(link, fault)():
            push(feed, range(10, 500))
            assert not feed.flush(0.1)
            waited = time.monotonic() - answered
            assert (feed.latest, feed.pending) == (latest, 490)
            assert feed.age >= waited
        assert feed.flush(60)
    assert_learned(direct, range(500))


def test_resets_in_mid_stream_lose_and_repeat_nothing(horde, link):
    with horde.feed() as feed:
        for k in range(400):
            feed.push(reading(k))
            time.sleep(0.001)
            if k % 37 == 0:
                link.reset()
        assert feed.flush(60)
    assert_learned(horde, range(400))


def test_a_feed_outlives_its_server(tmp_path):
    with Server(tmp_path) as server, gvf.connect(server.url) as client:
        horde = client.horde("robot", SPEC)
        with horde.feed() as feed:
            push(feed, range(300))
            wait_for(lambda: feed.acknowledged, "a reply")
            server.kill()
            push(feed, range(300, 600))
            wait_for(lambda: isinstance(feed.error, gvf.Unavailable), "the feed to notice")
            server.start()
            assert feed.flush(60)
        assert_learned(horde, range(600))


def test_a_full_buffer_drops_the_oldest_as_a_gap(horde, direct, link):
    with horde.feed(buffer=20) as feed:
        push(feed, range(10))
        feed.flush(60)
        with link.losing_replies():
            push(feed, [10])
            wait_for(lambda: direct.info()["steps"] == 10, "a transition whose reply is lost")
            push(feed, range(11, 100))
        assert feed.flush(60)
        assert (feed.acknowledged, feed.dropped) == (31, 69)
    assert_learned(horde, [*range(11), *range(80, 100)])


def test_a_bad_transition_costs_only_itself(horde, link, caplog):
    with horde.feed() as feed:
        with link.frozen():
            for k in range(100):
                feed.push({"x": "far"} if k in (30, 31, 77) else reading(k))
        assert feed.flush(60)
    assert (feed.acknowledged, feed.refused) == (97, 3)
    assert "'far'" in str(feed.refusal)
    assert caplog.text.count("'far'") == 1
    assert_learned(horde, [k for k in range(100) if k not in (30, 31, 77)])


def test_steps_and_feeds_take_turns_on_a_stream(horde):
    horde.step(reading(0))
    with horde.feed() as feed:
        push(feed, range(1, 200))
        horde.step(reading(200))
        push(feed, range(201, 300))
    with horde.feed() as feed:
        push(feed, range(300, 310))
    horde.step(reading(310))
    assert_learned(horde, range(311))


def test_two_feeds_cannot_reorder_a_stream(horde, link):
    with horde.feed() as first, horde.feed() as second, link.frozen():
        first.push(reading(0))
        with pytest.raises(gvf.Conflict, match="another feed"):
            second.push(reading(1))


def test_each_push_keeps_its_own_stream_and_learn(horde, link):
    answers = {}
    with horde.feed("left", on_answer=lambda answer: answers.update({answer.stream: answer})) as feed, link.frozen():
        push(feed, range(10))
        push(feed, range(10, 15), learn=False)
        push(feed, range(4), stream="right")
    assert horde.info()["steps"] == 9 + 3
    assert feed.latest == answers["left"].predictions == horde.predictions("left")
    assert answers["right"].predictions == horde.predictions("right")


def test_flush_raises_what_waiting_will_not_mend_and_keeps_the_backlog(client, horde):
    with horde.feed() as feed:
        client.delete(horde.name)
        push(feed, range(20))
        with pytest.raises(gvf.NotFound):
            feed.flush(60)
        client.horde(horde.name, SPEC)
        wait_for(lambda: not feed.pending, "the feed to go on")
    assert_learned(horde, range(20))


def test_closing_without_a_server_counts_what_is_lost(horde, link, caplog):
    feed = horde.feed()
    with link.blackholed():
        push(feed, range(7))
        feed.close(0.05)
    assert (feed.dropped, feed.pending) == (7, 0)
    assert "7 transitions unacknowledged" in caplog.text


def test_detail_for_a_feed_or_one_push(horde, link):
    with horde.feed(detail=True) as feed:
        push(feed, range(30))
    assert feed.latest == horde.predictions(detail=True)
    assert feed.latest["soon"]["value"] == pytest.approx(learned_in_process(range(30)).predictions()["soon"])
    answers = []
    with horde.feed(on_answer=lambda answer: answers.append(answer.predictions["soon"])) as feed, link.frozen():
        for k in range(3):
            feed.push(reading(k), detail=k == 1)
    assert [type(answer) for answer in answers] == [float, dict, float]


def test_a_batch_of_several_streams_waits_for_their_feeds(horde):
    with horde.feed("left") as feed:
        push(feed, range(200))
        horde.send([{"next_obs": reading(0)}, {"next_obs": reading(200), "stream": "left"}])
    assert_learned(horde, range(201))
