"""A user's learner that raises."""

import math

import gvf
from tests.support.hordes import counter, feed
from tests.support.stores import hosting


def root(step, memory):
    memory.weights[:] = math.sqrt(step.cumulant)


def test_it_stops_its_own_gvf_alone_through_a_replay_and_a_checkpoint_until_that_is_reset(tmp_path):
    gvf.register_learner("lab.root", root)
    own = [
        {"name": name, "cumulant": cumulant, "gamma": 0, "learner": {"kind": "lab.root"}}
        for name, cumulant in (("fails", "x"), ("sound", "abs(x)"))
    ]
    url = f"sqlite:///{tmp_path}/gvf.db"

    def send(registry, *readings):
        reply = registry.horde("robot").call(lambda engine: engine.learn({"transitions": feed(*readings)}))
        return reply.as_json()["predictions"]

    with hosting(url) as registry:
        registry.create("robot", counter() | {"gvfs": counter()["gvfs"] + own})
        assert send(registry, 1, 4) == {"y": 4, "fails": 2, "sound": 2}
        assert send(registry, -1, 9) == {"y": 9, "fails": None, "sound": 3}
    for _ in ("from the journal", "from a checkpoint"):
        with hosting(url) as registry:
            assert send(registry, 16) == {"y": 16, "fails": None, "sound": 4}
            [failed] = registry.horde("robot").call(lambda engine: engine.describe_gvfs(["fails"]))
            assert "'lab.root' raised ValueError" in failed["hint"]
            registry.checkpoints.take(registry.horde("robot"))
    with hosting(url) as registry:
        registry.horde("robot").call(lambda engine: engine.reset_gvf("fails"))
        assert send(registry, 25) == {"y": 25, "fails": 5, "sound": 5}
