"""GVFs that share a rhythm stay together, and it travels with them."""

from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.engine import Engine
from gvf.engine.keeper import Keeper
from gvf.service.cluster.backend import ClusterBackend
from gvf.service.cluster.placement import groups
from gvf.spec.merge import merge
from gvf.spec.validation import validate_spec
from tests.formats.curve import moves
from tests.service.cluster.hordes import assert_alike
from tests.service.cluster.test_losses import Workers, loop, url  # noqa: F401 (fixtures)
from tests.support.stores import hosting, local_horde

GVFS = [
    {"name": f"{signal} {hours}", "ask": {"value": signal, "in": f"{hours}h"}}
    for signal, hours in (("load", 1), ("air", 2), ("load", 3), ("air", 4))
] + [{"each": {"s": ["load", "air"], "k": [2, 5]}, "name": "mean {s} {k}", "ask": {"average": "{s}", "over": "{k}"}}]
SPEC = {"signals": {"t": {}, "load": {}, "air": {}}, "time": "t", "gvfs": GVFS}


def test_only_those_with_a_subject_or_a_horizon_in_common_are_tied():
    assert sorted(map(sorted, groups(CompiledSpec(merge(None, validate_spec(SPEC)))))) == [
        ["air 2", "air 4"],
        ["load 1", "load 3"],
        ["mean air 2", "mean air 5"],
        ["mean load 2", "mean load 5"],
    ]


def test_a_sharded_horde_answers_as_on_one_machine_through_a_loss_and_a_new_horizon(loop, url, tmp_path):  # noqa: F811
    workers, alone = Workers(loop, 4), Engine.create(SPEC, Keeper())
    with hosting(url, ClusterBackend(workers)) as registry:
        registry.create("site", SPEC)
        runner = registry.horde("site")

        def learn(first, stop):
            request = {"transitions": list(moves(first, stop)), "reply": "each", "detail": True}
            assert_alike(runner.call(lambda engine: engine.learn(request)).as_json(), alone.learn(request).as_json())

        learn(0, 300)
        assert runner.call(lambda engine: engine.bytes_needed()) > 1.2 * alone.state.compiled.bytes_needed(2, 2)
        registry.checkpoints.take(runner)
        workers.kill(runner.engine.state.shards.group.owners["air 2"])
        learn(300, 350)
        for call in (runner.call, lambda job: job(alone)):
            call(lambda engine: engine.put_gvf("both", {"ask": {"value": "load", "in": "2h"}}, False))
        learn(350, 400)
        going_on = list(moves(400, 410))
        found = local_horde(registry, "site", tmp_path).send(going_on, reply="each")["each"]
        assert_alike(found, alone.learn({"transitions": going_on, "reply": "each"}).as_json()["each"])
