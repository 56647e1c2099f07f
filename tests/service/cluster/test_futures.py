"""Each shard keeps the streams' futures, also one that is rebuilt from a checkpoint and the journal."""

from gvf.service.cluster.backend import ClusterBackend
from tests.engine.test_futures import SPEC, at, price
from tests.service.cluster.test_losses import Workers, loop, url  # noqa: F401 (fixtures)
from tests.support.futures import listen
from tests.support.stores import hosting


def test_a_probe_is_told_the_future_on_a_shard(loop, url, monkeypatch):  # noqa: F811
    heard, workers = listen(monkeypatch), Workers(loop, 2)

    def send(stream, future):
        transitions = [{"next_obs": at(0), "future": future}, {"next_obs": at(1)}]
        runner.call(lambda engine: engine.learn({"stream": stream, "transitions": transitions}))

    def probed(stream, time):
        runner.call(lambda engine: engine.predict({"stream": stream, "obs": at(time)}))
        return heard[-1].coming(2)

    with hosting(url, ClusterBackend(workers)) as registry:
        registry.create("room", SPEC)
        runner = registry.horde("room")
        send("saved", price([1, 2, 3, 4], [1, 2, 3, 4]))
        registry.checkpoints.take(runner)
        send("journalled", price([1, 2, 3, 4], [1, 2, 3, 4]))
        send("listed", {"price": [1, 2, 3, 4]})
        for is_rebuilt in (False, True):
            if is_rebuilt:
                workers.kill(next(iter(runner.engine.state.shards.group.owners.values())))
            for stream in ("saved", "journalled", "listed"):
                assert (probed(stream, 1), probed(stream, 2)) == ([2, 3], [3, 4])
            assert probed("nobody", 2) == [None, None]
