"""Every shard has the horde's time zone, also after a change of it and the loss of a worker."""

import math

from gvf.engine.engine import Engine
from gvf.engine.keeper import Keeper
from gvf.service.cluster.backend import ClusterBackend
from tests.service.cluster.hordes import assert_alike
from tests.service.cluster.test_losses import Workers, loop, url  # noqa: F401 (fixtures)
from tests.support.stores import hosting, local_horde

GVFS = [{"each": {"s": ["x", "y"]}, "name": "{s}", "ask": {"value": "{s}", "in": "2h"}}]
SPEC = {"signals": {"t": {}, "x": {}, "y": {}}, "time": "t", "time_zone": "Asia/Tokyo", "gvfs": GVFS}
HOURS = [{"next_obs": {"t": 1.7e9 + 3600 * k, "x": float(k % 24 > 8), "y": math.sin(k / 3)}} for k in range(300)]


def test_a_sharded_horde_keeps_its_zone_and_answers_as_on_one_machine(loop, url, tmp_path):  # noqa: F811
    workers, alone = Workers(loop, 3), Engine.create(SPEC, Keeper())
    with hosting(url, ClusterBackend(workers)) as registry:
        registry.create("site", SPEC)
        runner = registry.horde("site")
        for call in (runner.call, lambda job: job(alone)):
            call(lambda engine: engine.learn({"transitions": HOURS[:200]}))
            call(lambda engine: engine.update({"time_zone": "America/Santiago"}, False))
        workers.kill(next(iter(runner.engine.state.shards.group.owners.values())))
        for call in (runner.call, lambda job: job(alone)):
            call(lambda engine: engine.learn({"transitions": HOURS[200:]}))
        assert_alike(runner.call(lambda engine: engine.predictions("default")), alone.predictions("default"))
        shards = [shard for worker in workers.ready() for shard, _ in worker._actor._shards.values()]
        assert {shard.state.compiled.spec.time_zone for shard in shards} == {"America/Santiago"}
        assert local_horde(registry, "site", tmp_path).info()["spec"]["time_zone"] == "America/Santiago"
