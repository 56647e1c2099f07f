import asyncio
import subprocess
import sys
import threading
import types

import pytest

from gvf.engine import needs, rehearsals, warm_up
from gvf.engine.engine import Engine
from gvf.engine.keeper import Keeper
from gvf.service.controlplane import ControlPlane
from gvf.service.dataplane import DataPlane
from tests.support.stores import hosting

SPEC = {"signals": {"x": {}}, "gvfs": [{"name": "x", "ask": {"value": "x", "in": 1}}]}
WAIT = {"name": "wait", "ask": {"time_until": "x > 0"}}
# It prints the kernels that the steps have needed, and that warming up had not loaded.
DEMO = """
import gc, itertools, random

import gvf.learners.kernel
from gvf.engine.warm_up import warm_up_common, warm_up_for
from gvf.simulators.room import Robot
from gvf.simulators.wanderer import SPEC, wander

def loaded():
    return {(one.__name__, types) for one in gc.get_objects() if type(one) is kind for types in one.signatures}

kind = type(gvf.learners.kernel.project)
warm_up_common()
before, horde = loaded(), gvf.Horde(SPEC)
late = loaded() - before
warm_up_for(horde._engine.state.compiled.plain_spec, horde._engine.state.compiled.banks)
before = loaded()
for transition in itertools.islice(wander(Robot(random.Random(0))), 300):
    horde.send([transition])
horde.predictions(detail=True)
print(sorted(name for name, _ in late | (loaded() - before)))
"""


def test_no_step_of_the_demo_needs_a_kernel_that_warming_up_has_not_loaded():
    assert subprocess.check_output([sys.executable, "-c", DEMO], text=True) == "[]\n"


@pytest.mark.parametrize(
    ("gvf", "waits"),
    [
        (WAIT, True),
        ({"name": "wait", "cumulant": 1, "gamma": "x < 1"}, True),
        ({"name": "sum", "cumulant": "x", "gamma": 0.5}, False),
        ({"name": "chance", "ask": {"chance": "x > 0", "within": 3}}, False),
    ],
)
def test_the_forest_is_compiled_only_for_a_spec_that_has_it(gvf, waits):
    compiled = Engine.create(SPEC | {"gvfs": [gvf]}, Keeper()).state.compiled
    assert (needs.WAITS in needs.kinds_of(compiled.plain_spec["gvfs"])) == (needs.WAITS in compiled.banks) == waits


def test_a_horde_goes_on_learning_while_a_new_gvfs_kernels_are_compiled(tmp_path, monkeypatch):
    has_begun, may_end = threading.Event(), threading.Event()

    async def use(registry):
        data = DataPlane(types.SimpleNamespace(is_starting=False, registry=registry))
        adding = asyncio.create_task(ControlPlane(data).put_gvf("robot", "wait", WAIT, False))
        await asyncio.to_thread(has_begun.wait, 60)
        step = {"transitions": [{"obs": {"x": 0}, "next_obs": {"x": 1}}]}
        assert (await data.run("robot", lambda engine: engine.learn(step))).names == ("x",)
        may_end.set()
        assert (await adding)[0]

    with hosting(f"sqlite:///{tmp_path}/gvf.db") as registry:
        registry.create("robot", SPEC)
        monkeypatch.setattr(warm_up, "_rehearsed", warm_up._rehearsed - {needs.learner(needs.WAITS, "float64")})
        monkeypatch.setattr(rehearsals, "learn", lambda *_: (has_begun.set(), may_end.wait(60)))
        asyncio.run(use(registry))


@pytest.mark.parametrize("horde", ["robot", "new"])
def test_a_fleet_that_waits_for_its_specs_kernels_holds_up_no_other_request(tmp_path, monkeypatch, horde):
    may_end = threading.Event()

    async def use(registry):
        control = ControlPlane(DataPlane(types.SimpleNamespace(is_starting=False, registry=registry)))
        fleet = asyncio.gather(*(control.put_horde(horde, SPEC | {"gvfs": [WAIT]}, False) for _ in range(50)))
        try:
            for _ in range(5):  # By the last, the whole fleet has been through the horde's queue.
                await asyncio.wait_for(control.checkpoint("robot"), 10)
        finally:
            may_end.set()
            await fleet

    with hosting(f"sqlite:///{tmp_path}/gvf.db") as registry:
        registry.create("robot", SPEC)
        monkeypatch.setattr(warm_up, "_rehearsed", warm_up._rehearsed - {needs.learner(needs.WAITS, "float64")})
        monkeypatch.setattr(rehearsals, "learn", lambda *_: may_end.wait(60))
        asyncio.run(use(registry))
