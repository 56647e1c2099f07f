"""A horde in this process goes on in a forked child, whatever its threads were doing."""

import multiprocessing
import threading

import pytest

import gvf
from gvf.learners.linear.kernels import threads
from gvf.learners.model import jobs, model
from tests.learners.what_if.plants import switch, switch_spec, taught
from tests.support.hordes import counter, feed

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
FORK = multiprocessing.get_context("fork")


def in_child(work):
    results = FORK.SimpleQueue()
    child = FORK.Process(target=lambda: results.put(work()))
    child.start()
    try:
        child.join(60)
        assert child.exitcode == 0
        return results.get()
    finally:
        child.kill()


def test_parent_and_child_both_go_on_from_a_fit_that_holds_a_lock(monkeypatch):
    """The lock stands for those of Python, numpy and the compiler, which a fit takes now and then."""
    moves = switch(200)
    expected = taught(switch_spec(), moves).predictions()
    real, lock, has_lock, has_forked = model.fit, threading.Lock(), threading.Event(), FORK.Event()

    def fit(*arguments):
        while not has_forked.is_set():
            with lock:
                has_lock.set()
                has_forked.wait(0.1)
            jobs.safe_point()
        with lock:
            return real(*arguments)

    def go_on():
        has_forked.set()
        return horde.send(moves[70:])["predictions"]

    monkeypatch.setattr(model, "fit", fit)
    horde = taught(switch_spec(), moves[:70])
    assert has_lock.wait(60)
    assert in_child(go_on) == go_on() == expected
    assert expected["q"] is not None


def test_a_child_inherits_no_half_taken_step(monkeypatch):
    horde, is_inside = gvf.Horde(counter()), threading.Event()
    real = horde._engine.state.step

    def slow_step(*arguments):
        is_inside.set()
        threading.Event().wait(0.2)
        return real(*arguments)

    monkeypatch.setattr(horde._engine.state, "step", slow_step)
    (robot := threading.Thread(target=horde.send, args=[feed(1, 2)])).start()
    assert is_inside.wait(60)
    assert in_child(lambda: (horde.step({"x": 3}), horde.info()["steps"])) == ({"y": 3}, 2)
    robot.join()


def test_a_child_has_threads_for_a_large_step():
    def both():
        return threads.each(abs, [[-1], [-2]], ())

    threads.use(2)
    try:
        assert both() == in_child(both) == 1
    finally:
        threads.use(1)
