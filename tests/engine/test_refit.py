"""`refit`, and the fit that a new what-if is given without one."""

import gc
import subprocess
import sys
import threading
import weakref

import pytest

import gvf
from gvf.engine.engine import Engine
from gvf.engine.keeper import Keeper
from gvf.engine.refitting import Refit
from gvf.learners.model import jobs, model
from tests.engine.test_forks import FORK, in_child
from tests.support import ROOT
from tests.support.hordes import counter, feed
from tests.support.plans import HEATED, ROOM, course, room_transitions
from tests.support.processes import wait_for

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
TRUTH = pytest.approx(course(["on", "on"])[-1], abs=0.03)


def taught(horde):
    horde.send(room_transitions(), reply="none")
    return horde


def hold_fits(monkeypatch, until):
    real = model.fit

    def fit(*arguments):
        while not until.wait(0.005):
            jobs.safe_point()
        return real(*arguments)

    monkeypatch.setattr(model, "fit", fit)


def first_answer(horde):
    wait_for(lambda: horde.predictions()["heated"] is not None, "the answer")
    return horde.predictions()["heated"]


def test_a_new_what_if_answers_with_no_further_data(make_horde):
    horde = taught(make_horde(ROOM))
    horde.update(HEATED)
    assert first_answer(horde) == TRUTH


def test_refit_returns_once_the_latest_answers_have_followed(make_horde):
    horde = taught(make_horde(ROOM))
    horde.update(HEATED)
    horde.refit()
    assert horde.predictions()["heated"] == TRUTH


def test_refit_changes_nothing_where_there_is_nothing_to_fit(make_horde):
    plain, empty = make_horde(counter()), make_horde(ROOM | HEATED)
    plain.send(feed(1, 2))
    plain.refit()
    empty.refit()
    assert (plain.predictions(), empty.predictions()) == ({"y": 2}, {"heated": None})
    assert taught(empty).predictions()["heated"] == TRUTH


def test_callers_let_an_awaited_fit_be_served_and_then_share_the_next(monkeypatch):
    class Journal(Keeper):
        def record(self, entry):
            ops.append(entry["op"])

    ops, may_end = [], threading.Event()
    engine = Engine.create(ROOM, Journal())
    engine.learn({"transitions": room_transitions()})
    hold_fits(monkeypatch, may_end)
    first, second, third = Refit(), Refit(), Refit()
    assert [refit.advance(engine) for refit in (first, second, third)] == [False] * 3
    assert engine.is_fitting()
    may_end.set()
    wait_for(lambda: Refit(second.ticket).advance(engine), "the second fit")
    assert (first.advance(engine), third.advance(engine)) == (True, True)
    assert ops == ["spec", "batch", "refit", "serve", "refit", "serve"]


def test_an_awaited_fit_is_served_after_a_fork_and_after_loading(monkeypatch, tmp_path):
    horde, may_end = taught(gvf.Horde(ROOM)), FORK.Event()
    hold_fits(monkeypatch, may_end)
    horde.update(HEATED)
    horde.save(tmp_path / "room.gvf")
    assert horde.predictions() == {"heated": None}
    assert in_child(lambda: (may_end.set(), first_answer(horde))[1]) == first_answer(horde) == TRUTH
    assert gvf.Horde.load(tmp_path / "room.gvf").predictions() == horde.predictions()


def test_waiting_for_a_fit_does_not_keep_a_horde_alive(monkeypatch):
    horde = taught(gvf.Horde(ROOM))
    hold_fits(monkeypatch, threading.Event())
    horde.update(HEATED)
    engine, thread = weakref.ref(horde._engine), horde._waiter._thread
    del horde
    wait_for(lambda: (gc.collect(), engine())[1] is None, "the horde to go")
    thread.join(60)
    assert not thread.is_alive()


def test_a_fit_that_fails_is_raised_by_refit_and_spoils_nothing(monkeypatch):
    horde = taught(gvf.Horde(ROOM | HEATED))
    wait_for(lambda: not horde._engine.is_fitting(), "the fit")
    with monkeypatch.context() as patch:
        patch.setattr(threading, "excepthook", lambda _: None)
        patch.setattr(model, "fit", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            horde.refit()
    assert horde.predictions()["heated"] == TRUTH


def test_a_program_ends_cleanly_while_a_fit_is_awaited():
    program = """
import gvf, time
from gvf.learners.model import jobs, model
from tests.support.plans import HEATED, ROOM, room_transitions

def fit(*_):
    while True:
        jobs.safe_point()
        time.sleep(0.001)

model.fit = fit
horde = gvf.Horde(ROOM)
horde.send(room_transitions(70))
horde.update(HEATED)
print(horde._waiter._thread.is_alive())
"""
    run = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert (run.returncode, run.stdout, run.stderr) == (0, "True\n", "")
