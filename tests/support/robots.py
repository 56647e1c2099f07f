"""A robot that keeps going through whatever a test does to its server."""

import concurrent.futures
import itertools

import pytest

import gvf
from tests.support.hordes import ROBOT, assert_same_weights, robot_transitions
from tests.support.processes import wait_for

_EXTRA = {"name": "extra", "cumulant": "left", "gamma": 0.5}
_CHANGES = {
    7: lambda horde: horde.put_gvf(_EXTRA),
    17: lambda horde: horde.reset_gvf("bump-etd"),
    23: lambda horde: horde.pause(),
    25: lambda horde: horde.resume(),
    31: lambda horde: horde.remove_gvf("extra"),
}
_ROUND = 40


def _act(horde, turn):
    """Two streams take turns, with spec changes, resets and pauses among them."""
    if change := _CHANGES.get(turn % _ROUND):
        change(horde)
    return horde.send(robot_transitions(1 + turn % 3, seed=turn), stream=("default", "twin")[turn % 2])


class Robot:
    """Runs in the background inside a `with`. Its end checks each reply against an uninterrupted run."""

    def __init__(self, url, spec=ROBOT):
        self._client = gvf.connect(url, retry_for=120)
        self.horde, self.twin = self._client.horde("robot", spec), gvf.Horde(spec)
        self._replies, self._is_stopping = [], False
        self._background = concurrent.futures.ThreadPoolExecutor(1)

    def __enter__(self):
        self._running = self._background.submit(self._run)
        return self.goes_on()

    def goes_on(self, turns=_ROUND):
        goal = len(self._replies) + turns
        wait_for(lambda: len(self._replies) >= goal or (self._running.done() and self._running.result()), "the robot")
        return self

    def __exit__(self, kind, *_):
        self._is_stopping = True
        self._background.shutdown(wait=kind is None)
        if kind is None:
            self._running.result()
            self._check()
        self._client.close()

    def _run(self):
        for turn in itertools.takewhile(lambda _: not self._is_stopping, itertools.count()):
            self._replies.append(_act(self.horde, turn))

    def _check(self):
        for turn, reply in enumerate(self._replies):
            expected = _act(self.twin, turn)
            assert (reply["steps"], reply["seq"]) == (expected["steps"], expected["seq"]), turn
            assert reply["predictions"] == pytest.approx(expected["predictions"], rel=1e-9, abs=1e-9), turn
        assert_same_weights(self.horde, self.twin)
