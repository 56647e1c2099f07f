"""Streams that come and go, as those of containers with random names do."""

import math

import pytest

from gvf import limits
from gvf.errors import TooLarge
from tests.support.hordes import counter, feed
from tests.support.stores import hosting


def send(runner, *streams):
    for stream in streams:
        runner.call(lambda engine, stream=stream: engine.learn({"stream": stream, "transitions": feed(1, 2)}))


def test_the_oldest_that_has_expired_gives_way_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "STREAMS", 3)
    with hosting(url := f"sqlite:///{tmp_path}/gvf.db") as registry:
        registry.create("robot", counter())
        send(runner := registry.horde("robot"), "a", "b", "c")
        runner.call(lambda engine: engine.expire_streams(math.inf))
        send(runner, "a", "d")
        assert list(runner.engine.state.streams) == ["a", "c", "d"]
        send(runner, "e")
        with pytest.raises(TooLarge, match="limit of 3 streams"):
            send(runner, "f")
    with hosting(url) as registry:
        assert list(registry.horde("robot").engine.state.streams) == ["a", "d", "e"]


def test_they_give_way_when_memory_is_short_too(tmp_path):
    with hosting(url := f"sqlite:///{tmp_path}/gvf.db") as registry:
        registry.create("robot", counter())
        send(registry.horde("robot"), "a", "b")
        size = registry.horde("robot").engine.bytes_needed()
    with hosting(url, memory=size) as registry:
        with pytest.raises(TooLarge, match="memory"):
            send(runner := registry.horde("robot"), "c")
        runner.call(lambda engine: engine.expire_streams(math.inf))
        send(runner, "c", "d")
        assert list(runner.engine.state.streams) == ["c", "d"]
