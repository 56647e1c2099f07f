"""A robot that sends `seq` and no `run`: what it sends again is skipped, and what it sends after a reboot is not."""

import pytest

from gvf import limits
from tests.support.hordes import counter
from tests.support.stores import hosting


def send(registry, readings, first=0):
    """Returns how many were learned and skipped, and the prediction, which is the last reading learned."""
    transitions = [{"seq": seq, "next_obs": {"x": x}} for seq, x in enumerate(readings, first)]
    reply = registry.horde("robot").call(lambda engine: engine.learn({"transitions": transitions})).as_json()
    return reply["learned"], reply["duplicates"], reply["predictions"]["y"]


@pytest.fixture(params=["running", "replayed", "checkpointed"])
def registry(request, tmp_path, monkeypatch):
    """It has been sent the readings 0 to 9 under the same numbers, and remembers six."""
    url = f"sqlite:///{tmp_path}/gvf.db"
    with hosting(url) as registry:
        registry.create("robot", counter())
        monkeypatch.setattr(limits, "TRANSITIONS", 6)  # Not before: a first horde's warm-up sends more.
        assert [send(registry, range(k, k + 5), k) for k in (0, 5)] == [(4, 0, 4), (5, 0, 9)]
        if request.param == "running":
            yield registry
            return
        if request.param == "checkpointed":
            registry.checkpoints.take(registry.horde("robot"))
    with hosting(url) as registry:
        yield registry


def test_a_whole_request_that_comes_again_is_skipped(registry):
    assert send(registry, range(4, 10), 4) == (0, 6, 9)
    assert send(registry, [8.0, 9.0, 10.0], 8) == (1, 2, 10)


def test_other_readings_under_an_old_number_begin_a_run(registry):
    # No step is learned from the last reading before the reboot to the first after it.
    assert send(registry, [50], 7) == (0, 0, 9)
    assert send(registry, [51, 52], 8) == (2, 0, 52)
    assert send(registry, [51, 52], 8) == (0, 2, 52)


def test_a_number_that_is_too_old_to_check_begins_a_run(registry):
    assert send(registry, range(5)) == (4, 0, 4)
