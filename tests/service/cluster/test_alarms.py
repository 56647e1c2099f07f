"""The server and every shard run the detector, and the horde answers as one on a single machine does."""

import pytest

from gvf.engine.engine import Engine
from gvf.engine.keeper import Keeper
from gvf.errors import TooLarge
from gvf.service.cluster.backend import ClusterBackend
from tests.service.cluster.hordes import assert_alike
from tests.service.cluster.test_losses import Workers, loop, url  # noqa: F401 (fixtures)
from tests.service.registries import snapshot_of
from tests.support.faulty_pump import PUMP, Pump, endings
from tests.support.stores import hosting, local_horde

SOON = [{"each": {"s": ["flow", "head"]}, "name": "{s}-mean", "ask": {"average": "{s}", "over": 5}}]
NEEDED = Engine.create(PUMP, Keeper()).state.compiled.alarms.bytes_needed


def learn(transitions, stream="default"):
    return lambda engine: engine.learn({"transitions": transitions, "stream": stream, "detail": True}).as_json()


@pytest.mark.parametrize("gvfs", [[], SOON], ids=["no GVF", "two shards"])
def test_alarms_are_as_on_one_machine_through_a_loss_a_restore_and_a_restart(loop, url, tmp_path, gvfs):  # noqa: F811
    spec, pump, workers = PUMP | {"gvfs": gvfs}, Pump(), Workers(loop, 4, own_capacity=2**30)
    alone = Engine.create(spec, Keeper())

    def both(job):
        runner = registry.horde("pump")
        assert_alike(runner.call(job), result := job(alone))
        assert runner.call(lambda engine: engine.alarms()) == alone.alarms()
        return result

    def lose_a_worker():
        workers.kill(registry.horde("pump").engine.state.shards.group.workers[0])

    with hosting(url, ClusterBackend(workers)) as registry:
        registry.create("pump", spec)
        answers = both(learn(pump.sound() + pump.faulty()))["predictions"]
        assert len(registry.horde("pump").engine.state.shards.group.workers) == max(len(gvfs) * 2, 1)
        assert all("alarm" in answer["reason"] for name, answer in answers.items() if "flow" in name)
        assert list(registry.horde("pump").unlogged_alarms.began) == alone.alarms()
        registry.checkpoints.take(registry.horde("pump"))
        alone.settle()
        lose_a_worker()
        both(learn(pump.faulty(5)))
        both(lambda engine: engine.acknowledge(1))
        both(lambda engine: engine.predictions("default", detail=True))
        lose_a_worker()
        both(learn(pump.faulty(600) + pump.faulty(shift=-50)))
        registry.restore("pump", snapshot_of(registry, "pump"), replace=True)
        alone.settle()
        both(learn(pump.faulty(200)))
    with hosting(url, ClusterBackend(Workers(loop, 2, own_capacity=2**30))) as registry:
        both(learn(pump.faulty(shift=500)))
        assert endings(alone.alarms()) == [(1, "acknowledged"), (2, "recovered"), (3, None)]
        assert local_horde(registry, "pump", tmp_path).alarms() == alone.alarms()


def test_alarms_are_added_to_a_horde_on_a_cluster_and_removed(loop, url):  # noqa: F811
    workers, pump = Workers(loop, 2, own_capacity=2**30), Pump()
    with hosting(url, ClusterBackend(workers)) as registry:
        registry.create("pump", {"signals": PUMP["signals"], "time": "t", "gvfs": SOON})
        runner = registry.horde("pump")
        runner.call(learn(pump.sound(10)))
        runner.call(lambda engine: engine.update({"alarms": {}}, False))
        runner.call(learn(pump.sound() + pump.faulty()))
        assert workers.own.capacity - workers.own.room() == NEEDED(1)
        runner.call(lambda engine: engine.update({"remove": {"alarms": True}}, True))
        assert endings(runner.unlogged_alarms.ended) == [(1, "dropped")]
        assert workers.own.room() == workers.own.capacity


def test_the_detector_is_counted_on_the_server_and_on_each_worker_with_a_shard(loop, url):  # noqa: F811
    def taken(spec):
        workers = Workers(loop, 3, own_capacity=2**30)
        with hosting(url, ClusterBackend(workers)) as registry:
            registry.create("pump", spec)
            for stream in range(20):
                registry.horde("pump").call(learn(Pump().sound(2), f"s{stream}"))
            sizes = [worker.capacity - worker.room() for worker in (workers.own, *workers.all)]
            registry.delete("pump")
        assert workers.own.reserved == {}
        return sizes

    sizes = zip(taken(PUMP | {"gvfs": SOON}), taken(PUMP | {"gvfs": SOON, "alarms": None}), strict=True)
    assert [watched - plain for watched, plain in sizes] == pytest.approx([NEEDED(20)] * 3 + [0], rel=0.01)


@pytest.mark.parametrize(("short", "words"), [("own_capacity", "the server has"), ("capacity", "worker")])
def test_streams_whose_detectors_do_not_fit_are_refused(loop, url, short, words):  # noqa: F811
    def with_only(size):
        room = {"capacity": 2**30, "own_capacity": 2**30, short: size}
        return hosting(url, ClusterBackend(Workers(loop, 2, **room)))

    with with_only(NEEDED(1) - 1) as registry, pytest.raises(TooLarge, match=words):
        registry.create("pump", PUMP)
    with with_only(NEEDED(3) - 100) as registry:
        registry.create("pump", PUMP)
        for stream in "ab":
            registry.horde("pump").call(learn(Pump().sound(2), stream))
        with pytest.raises(TooLarge, match=words):
            registry.horde("pump").call(learn(Pump().sound(2), "c"))


def test_a_worker_with_no_room_for_the_detector_gets_no_shard(loop, url):  # noqa: F811
    workers = Workers(loop, 1, NEEDED(1) // 2, own_capacity=2**30)
    workers.add(1)
    with hosting(url, ClusterBackend(workers)) as registry:
        registry.create("none", PUMP)
        registry.create("some", PUMP | {"gvfs": SOON})
        assert workers.shards() == [0, 2]
