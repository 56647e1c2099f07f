"""The model is on one shard, with the what-ifs, and the horde answers as one on a single machine does."""

import functools

import pytest

from gvf.engine.answering.choice import Choice
from gvf.engine.answering.simulation import Simulation
from gvf.engine.engine import Engine
from gvf.engine.intake.choices import CHOOSE_KEYS
from gvf.engine.intake.plans import SIMULATE_KEYS
from gvf.engine.keeper import Keeper
from gvf.engine.refitting import Refit
from gvf.service.cluster.backend import ClusterBackend
from gvf.service.cluster.placement import MODEL
from tests.service.cluster.hordes import assert_alike
from tests.service.cluster.test_losses import Workers, loop, url  # noqa: F401 (fixtures)
from tests.support.plans import FILTER, HEATED, ROOM, calm, course, room_transitions
from tests.support.processes import wait_for
from tests.support.stores import hosting, local_horde

PLANS = {"plans": [["on", "on"], ["off"]]}
OTHERS = [{"each": {"g": [0.2, 0.5]}, "name": "x{g}", "cumulant": "x", "gamma": "{g}", "learner": {"kind": "td"}}]


@pytest.mark.parametrize("gvfs", [[], OTHERS], ids=["no GVF", "other GVFs"])
def test_plans_and_new_what_ifs_are_answered_as_on_one_machine(loop, url, tmp_path, gvfs):  # noqa: F811
    spec, transitions = ROOM | {"gvfs": gvfs}, room_transitions()
    transitions[-2]["future"] = calm(3)
    workers, alone = Workers(loop, 3), Engine.create(spec, Keeper())

    def compare():
        want = list(Simulation(alone.origin(PLANS, SIMULATE_KEYS), PLANS).answers())
        assert want[0]["signals"]["x"]["value"] == pytest.approx(course(["on", "on"]), abs=0.03)
        origin = runner.call(lambda engine: engine.origin(PLANS, SIMULATE_KEYS))
        assert_alike(list(Simulation(origin, PLANS).answers()), want)
        assert_alike(Choice(origin, FILTER).answer(), Choice(alone.origin(FILTER, CHOOSE_KEYS), FILTER).answer())
        assert_alike(runner.call(lambda engine: engine.predictions("default")), alone.predictions("default"))
        return want

    with hosting(url, ClusterBackend(workers)) as registry:
        registry.create("room", spec)
        runner = registry.horde("room")
        both = runner.call, lambda job: job(alone)
        for call in both:
            call(lambda engine: engine.learn({"transitions": transitions}))
            wait_for(functools.partial(call, Refit().advance), "the refit")
        compare()
        registry.checkpoints.take(runner)
        for call in both:
            call(lambda engine: engine.update(HEATED, False))
            wait_for(functools.partial(call, lambda engine: engine.serve_awaited()), "the fit")
        compare()
        assert alone.predictions("default")["predictions"]["heated"] is not None
        workers.kill(runner.engine.state.shards.group.owners[MODEL])
        compare()
        for call in both:
            call(lambda engine: engine.remove_gvf("heated"))
            wait_for(functools.partial(call, lambda engine: engine.serve_awaited()), "the fit")
        assert_alike(local_horde(registry, "room", tmp_path).simulate(**PLANS), compare())
        shards = [shard for worker in workers.ready() for shard, _ in worker._actor._shards.values()]
        assert sum(shard.state.learning.model is not None for shard in shards) == 1
        wait_for(lambda: not any(shard._outlooks for shard in shards), "the outlooks to be let go")
