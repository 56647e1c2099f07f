"""The what-if learner's fits run beside a horde's thread, and still count towards its recovery and its memory."""

import threading
import time
import tracemalloc

import pytest

from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.engine import Engine
from gvf.learners.model import model
from tests.learners.what_if.plants import switch, switch_spec
from tests.service.registries import checkpoint, learn
from tests.support.hordes import counter, feed
from tests.support.processes import wait_for
from tests.support.stores import hosting


@pytest.fixture
def url(tmp_path):
    with hosting(url := f"sqlite:///{tmp_path}/gvf.db") as registry:
        registry.create("robot", switch_spec())
    return url


def is_fitting(registry):
    return registry.horde("robot").call(Engine.is_fitting)


def test_the_time_of_a_fit_brings_a_checkpoint_that_spares_recovery_the_fit(url, monkeypatch):
    monkeypatch.setattr(time, "thread_time", lambda: 1000.0)
    with hosting(url, checkpoint_replay_seconds=1000) as registry:
        learn(registry, transitions=switch(50))
        assert not registry.checkpoints.is_due(registry.horde("robot"))
        learn(registry, transitions=switch(20))
        wait_for(lambda: not is_fitting(registry), "the fit")
        learn(registry, transitions=switch(1))
        assert registry.checkpoints.is_due(registry.horde("robot"))
        checkpoint(registry)
        learn(registry, transitions=switch(1))
        assert not registry.checkpoints.is_due(registry.horde("robot"))
    real, were_whole = model.fit, []
    monkeypatch.setattr(model, "fit", lambda *given: were_whole.append(given[-1]) or real(*given))
    with hosting(url) as registry:
        assert not is_fitting(registry)
        assert not any(were_whole)


@pytest.mark.parametrize(("limit", "fit_seconds", "is_done"), [(60, 0.3, True), (0.01, 60, False)])
def test_recovery_waits_for_a_fit_that_was_under_way_up_to_the_limit(url, monkeypatch, limit, fit_seconds, is_done):
    with hosting(url) as registry:
        learn(registry, transitions=switch(70))
    real, has_ended = model.fit, threading.Event()
    monkeypatch.setattr(model, "fit", lambda *given: (has_ended.wait(fit_seconds), real(*given))[1])
    with hosting(url, checkpoint_replay_seconds=limit) as registry:
        try:
            assert is_fitting(registry) != is_done
        finally:
            has_ended.set()


def test_a_checkpoints_copy_takes_no_room_for_a_fit(url):
    with hosting(url) as registry:
        # On Python 3.11, stopping tracemalloc can crash a kernel that allocates, such as an earlier test's fit.
        wait_for(lambda: all(thread.name != "gvf-fit" for thread in threading.enumerate()), "the end of all fits")
        tracemalloc.start()
        try:
            checkpoint(registry)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        size = sum(array.nbytes for array in registry.horde("robot").engine.state.learning.arrays().values())
    assert peak < size + 4 * 2**20  # Besides the copy, a few chunks are on their way.


def test_work_that_follows_a_reply_counts_as_replay_time(tmp_path, monkeypatch):
    skipped, clock = [], time.perf_counter
    monkeypatch.setattr(time, "perf_counter", lambda: clock() + sum(skipped))
    monkeypatch.setattr(CompiledSpec, "is_worth_catching_up", True)
    with hosting(f"sqlite:///{tmp_path}/gvf.db", checkpoint_replay_seconds=1000) as registry:
        registry.create("robot", counter())
        runner = registry.horde("robot")
        monkeypatch.setattr(runner.engine.state.learning, "catch_up", lambda: skipped.append(1000.0))
        runner.call(lambda engine: runner.learn(engine, {"transitions": feed(1, 2)}))
        assert runner.call(lambda _: registry.checkpoints.is_due(runner))
