"""A worker lost at each call in turn, and workers short of room. The actors are real, and in this process."""

import asyncio
import functools
import io
import itertools
import threading
import time

import pytest

import gvf
from gvf import snapshot
from gvf.engine.answering.details import REASONS
from gvf.engine.answering.reports import describe_horde
from gvf.engine.engine import Engine
from gvf.engine.keeper import Keeper
from gvf.errors import TooLarge
from gvf.learners.scoring import doubts
from gvf.policy_search.reports import describe_policy
from gvf.service.cluster.actor import WorkerActor
from gvf.service.cluster.backend import ClusterBackend
from gvf.service.cluster.worker import OwnWorker, Worker
from gvf.service.maintenance import Maintenance
from gvf.service.settings import Settings
from tests.policy_search.balls import BALL, episodes
from tests.service.cluster.hordes import DEFAULTS, MIXED, OBS, assert_alike, cart_transitions
from tests.service.registries import POISON, failing_on_a_reading, numbers_in
from tests.support.hordes import ROBOT, robot_transitions
from tests.support.processes import wait_for
from tests.support.stores import hosting, raw_store

SMALL = ROBOT | {
    "features": [{"kind": "bias"}, {"kind": "raw", "signals": ["front"]}],
    "gvfs": [
        {
            "each": {"g": [0.2, 0.4, 0.6, 0.8]},
            "name": "q{g}",
            "cumulant": "front",
            "gamma": "{g}",
            "learner": {"kind": "retrace"},
        }
    ],
}


class MortalActor(WorkerActor):
    def __init__(self, pool):
        super().__init__()
        self._pool = pool

    async def run(self, job):
        is_fatal = next(self._pool.calls) in self._pool.fatal
        answer = await super().run(job)
        if is_fatal:
            raise OSError("killed")
        return answer


class Workers:
    """Stands in for the pool. The calls whose numbers are in `fatal` lose their worker, once it has done the work."""

    def __init__(self, loop, count, capacity=2**30, own_capacity=0):
        self.own, self.all, self.arrivals, self.arrived_at = OwnWorker(own_capacity, loop), [], 0, 0.0
        self.calls, self.fatal = itertools.count(), ()
        self.add(count, capacity)

    def add(self, count, capacity=2**30):
        self.all += [Worker("worker", MortalActor(self), capacity, self.own.loop) for _ in range(count)]
        self.arrivals += count

    def ready(self):
        return [worker for worker in self.all if not worker.loss.done()] or [self.own]

    def kill(self, worker):
        self.own.loop.call_soon_threadsafe(worker.lose, "killed")
        wait_for(worker.loss.done, "the loss")

    def shards(self):
        return [len(worker._actor._shards) for worker in self.ready()]


@pytest.fixture(scope="module")
def loop():
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/gvf.db"


def learn(engine, seed, **fields):
    request = {"transitions": robot_transitions(4, seed), "reply": "each", "detail": True}
    return engine.learn(request | fields).as_json()


def arrays_in(file):
    state = snapshot.from_chunks(snapshot.from_file(file), lambda _: None)
    return {"/".join(name): numbers_in(array).tolist() for name, array in sorted(state.learning.arrays().items())}


def life(registry):
    """Everything that calls a shard. Gives all that a user would have seen."""
    registry.create("robot", SMALL)
    call, seen = registry.horde("robot").call, []
    seen.append(call(lambda engine: learn(engine, 0)))
    registry.checkpoints.take(registry.horde("robot"))
    call(lambda engine: engine.reset_gvf("q0.4"))
    seen.append(call(lambda engine: learn(engine, 1)))
    call(lambda engine: engine.update({"behavior": {"kind": "greedy", "gvf": "q0.2", "epsilon": 0.5}}, False))
    call(lambda engine: engine.put_gvf("late", {"cumulant": "front", "gamma": 0.5}, False))
    seen.append(call(lambda engine: [learn(engine, 2), engine.predict({"obs": OBS})]))
    with registry.checkpoints.export(registry.horde("robot")) as file:
        registry.restore("robot", file, replace=True)
    seen.append(call(lambda engine: learn(engine, 3)))
    with registry.checkpoints.export(registry.horde("robot")) as file:
        return [*seen, arrays_in(file)]


# Most calls go to two shards at once, so every second is enough.
@pytest.mark.parametrize(("after", "step"), [(0, 2), (3, 17)], ids=["once", "and-again-in-the-rebuild"])
def test_a_worker_lost_at_any_call_changes_nothing_that_users_see(loop, url, after, step):
    with hosting(url) as registry:
        want = life(registry)
        registry.delete("robot")
    for fatal in itertools.count(step=step):
        workers = Workers(loop, 2 + bool(after))
        workers.fatal = {fatal, fatal + after}
        with hosting(url, ClusterBackend(workers)) as registry:
            assert_alike(life(registry), want, f"at call {fatal}")
            assert raw_store(url).unfinished("robot") == set()
            registry.delete("robot")
        wait_for(lambda: not any(workers.shards()), "every shard to be dropped", 5)  # noqa: B023
        assert not any(worker.reserved for worker in workers.all)
        if workers.ready() == workers.all:
            break
    assert fatal > 40


def test_a_step_that_raises_in_a_shard_is_set_aside_and_learned_later_as_on_one_server(loop, tmp_path):
    steps = robot_transitions(8)
    steps[3]["next_obs"]["front"] = POISON

    def seen(registry):
        def read(engine):
            return len(engine.state.set_aside), engine.state.counts.steps, engine.weights("q0.8")

        return registry.horde("robot").call(read)

    def story(url, backend):
        with hosting(url) as registry:
            registry.create("robot", SMALL)
            for step in steps:
                registry.horde("robot").call(lambda engine, step=step: engine.learn({"transitions": [step]}))
        with failing_on_a_reading(), hosting(url, backend()) as registry:
            before = seen(registry)
            registry.checkpoints.take(registry.horde("robot"))
        with hosting(url, backend()) as registry:
            return before, seen(registry)

    want = story(f"sqlite:///{tmp_path}/alone.db", lambda: None)
    assert [counts for *counts, _ in want] == [[1, 5], [0, 6]]
    assert_alike(story(f"sqlite:///{tmp_path}/sharded.db", lambda: ClusterBackend(Workers(loop, 2))), want)


def test_a_workers_fits_count_as_replay_time(loop, url, monkeypatch):
    monkeypatch.setattr(time, "thread_time", lambda: 1000.0)
    with hosting(url, ClusterBackend(Workers(loop, 2)), checkpoint_replay_seconds=1000) as registry:
        registry.create("cart", DEFAULTS)
        runner = registry.horde("cart")
        for count, is_due in ((50, False), (100, True)):
            runner.call(lambda engine, count=count: engine.learn({"transitions": cart_transitions(count, 0)}))
            assert runner.call(lambda _: registry.checkpoints.is_due(runner)) == is_due


def test_results_do_not_depend_on_the_number_of_workers(loop, url):
    alone = Engine.create(MIXED, Keeper())
    want = [learn(alone, seed, stream=f"{seed % 2}") for seed in range(6)]
    for count in (3, 20):
        workers = Workers(loop, count)
        with hosting(url, ClusterBackend(workers)) as registry:
            registry.create(f"{count}", MIXED)
            call = registry.horde(f"{count}").call
            got = call(lambda engine: [learn(engine, seed, stream=f"{seed % 2}") for seed in range(6)])
            assert_alike(got, want)
            # Three GVFs share a greedy policy, and two a buffer.
            assert sum(workers.shards()) == min(count, len(alone.state.compiled.names) - 3)
            registry.delete(f"{count}")


def test_the_default_learners_answer_as_alone_through_faults_a_loss_and_a_change(loop, url):
    sent = {stream: cart_transitions(240, seed) for seed, stream in enumerate("ab")}

    def go_on(engine, start):
        requests = [{"stream": s, "transitions": own[start : start + 60]} for s, own in sent.items()]
        replies = [engine.learn(request | {"reply": "each", "detail": True}).as_json() for request in requests]
        asked = engine.predict({"obs": sent["b"][0]["next_obs"], "stream": "a", "detail": True})
        return replies, asked, describe_horde(engine.state), engine.describe_gvfs(engine.state.compiled.names)

    def change(engine):
        engine.put_gvf("late", {"ask": {"average": "2 * speed", "over": "1s"}}, False)
        engine.remove_gvf("heading-mean")

    workers, alone = Workers(loop, 4), Engine.create(DEFAULTS, Keeper())
    with hosting(url, ClusterBackend(workers)) as registry:
        registry.create("cart", DEFAULTS)
        runner = registry.horde("cart")
        for start in range(0, 240, 60):
            assert_alike(runner.call(functools.partial(go_on, start=start)), want := go_on(alone, start), f"{start}")
            if start == 60:
                registry.checkpoints.take(runner), alone.settle()
            if start == 120:
                workers.kill(workers.all[0])
                runner.call(change), change(alone)
    assert want[2]["faults"]["a"] == {"clock_jumps": 1, "readings": {"speed": 6}}
    assert None not in [answer["value"] for answer in want[0][0]["predictions"].values()]


def test_shards_are_called_at_the_same_time_and_once_a_batch(loop, url, monkeypatch):
    workers, both_called, calls, run = Workers(loop, 2), asyncio.Barrier(2), [], MortalActor.run

    async def run_together(actor, job):
        calls.append(actor)
        await asyncio.wait_for(both_called.wait(), 10)
        return await run(actor, job)

    with hosting(url, ClusterBackend(workers)) as registry:
        registry.create("robot", ROBOT)
        monkeypatch.setattr(MortalActor, "run", run_together)
        assert registry.horde("robot").call(lambda engine: learn(engine, 0))["learned"] == 3
    assert len(calls) == len(set(calls)) == 2


def test_shards_change_precision_and_keep_it_across_a_loss(loop, url, monkeypatch):
    compiled = []
    monkeypatch.setattr("gvf.service.runner.warm_up_for", lambda layout, kinds: None)
    monkeypatch.setattr("gvf.service.cluster.shard.warm_up_learner", lambda kind, precision: compiled.append(kind))
    workers, alone = Workers(loop, 3), Engine.create(SMALL, Keeper())

    def go_on(engine, precision):
        engine.update({"precision": precision}, False)
        return learn(engine, 0)

    with hosting(url, ClusterBackend(workers)) as registry:
        registry.create("robot", SMALL)
        runner = registry.horde("robot")
        for precision in ("float64", "float32"):
            assert_alike(runner.call(functools.partial(go_on, precision=precision)), go_on(alone, precision))
        assert compiled == ["retrace"] * 3
        registry.checkpoints.take(runner)
        alone.settle()
        workers.kill(workers.all[0])
        for precision in ("float32", "float64"):
            assert_alike(runner.call(functools.partial(go_on, precision=precision)), go_on(alone, precision))


def test_a_learner_that_the_workers_lack_is_refused_before_the_journal(loop, url, monkeypatch):
    class ServersOwn(dict):
        def __contains__(self, kind):
            return not threading.current_thread().name.startswith("gvf-shard") and super().__contains__(kind)

    monkeypatch.setattr("gvf.registry._registered", ServersOwn())
    gvf.register_learner("lab.idle", lambda step, memory: None)
    mine, alone = {"cumulant": 1, "gamma": 0, "learner": {"kind": "lab.idle"}}, Engine.create(SMALL, Keeper())
    with hosting(url, ClusterBackend(Workers(loop, 2))) as registry:
        registry.create("robot", SMALL)
        runner = registry.horde("robot")
        with pytest.raises(gvf.InvalidInput, match=r"lab\.idle"):
            runner.call(lambda engine: engine.put_gvf("mine", mine, False))
        assert runner.journal.position.head == 1
        assert_alike(runner.call(lambda engine: learn(engine, 0)), learn(alone, 0))


def test_a_prediction_as_an_input_is_refused_by_name_before_the_journal(loop, url):
    reader = {"cumulant": 'prediction("q0.2")', "gamma": 0.5}
    refusal = r"prediction of 'q0\.2'.*without --cluster"
    with hosting(url, ClusterBackend(Workers(loop, 2))) as registry:
        with pytest.raises(gvf.InvalidInput, match=refusal):
            registry.create("robot", SMALL | {"gvfs": [*SMALL["gvfs"], {"name": "reader", **reader}]})
        registry.create("robot", SMALL)
        runner = registry.horde("robot")
        with pytest.raises(gvf.InvalidInput, match=refusal):
            runner.call(lambda engine: engine.put_gvf("reader", reader, False))
        assert runner.journal.position.head == 1


def size_of(spec):
    return Engine.create(spec, Keeper()).bytes_needed()


def test_room_is_checked_before_the_journal(loop, url):
    workers = Workers(loop, 2, capacity=int(0.8 * size_of(ROBOT)))
    with hosting(url, ClusterBackend(workers)) as registry:
        registry.create("robot", ROBOT)
        runner = registry.horde("robot")
        runner.call(lambda engine: learn(engine, 0))
        head = runner.journal.position.head
        many = {"gvfs": [{"each": {"k": list(range(20))}, "name": "{k}", "cumulant": 1, "gamma": 0.5}]}
        with pytest.raises(TooLarge, match="more or larger workers"):
            runner.call(lambda engine: engine.update(many, False))
        with pytest.raises(TooLarge, match="more or larger workers"):
            registry.create("second", ROBOT)
        assert runner.journal.position.head == head
        with pytest.raises(TooLarge, match="more or larger workers"):
            runner.call(lambda engine: [learn(engine, 0, stream=f"{k}") for k in range(5)])
        workers.add(1)
        runner.call(lambda engine: engine.update(many, False))
        assert len(runner.call(lambda engine: learn(engine, 1))["predictions"]) == 24


def test_a_horde_with_nowhere_to_go_waits_for_a_worker(loop, url, monkeypatch):
    monkeypatch.setattr("gvf.service.cluster.recovery._PATIENCE_SECONDS", 0.1)
    monkeypatch.setattr("gvf.service.cluster.recovery._RETRY_SECONDS", 0.0)
    workers, alone = Workers(loop, 1), Engine.create(ROBOT, Keeper())
    with hosting(url, ClusterBackend(workers)) as registry:
        registry.create("robot", ROBOT)
        call = registry.horde("robot").call
        workers.fatal = {next(workers.calls) + 1}
        # It is in the journal, so it is acknowledged. The next is not.
        reply = call(lambda engine: learn(engine, 0))
        assert reply["learned"] == learn(alone, 0)["learned"]
        answers = [answer for step in (*reply["each"], reply["predictions"]) for answer in step.values()]
        assert {(answer["value"], answer["reason"]) for answer in answers} == {(None, REASONS[doubts.WORKER_LOST])}
        with pytest.raises(gvf.Unavailable, match="no worker is ready"):
            call(lambda engine: learn(engine, 1))
        workers.add(2)
        call(lambda engine: registry.backend.rebalance(engine.state))
        assert_alike(call(lambda engine: engine.predictions("default")), alone.predictions("default"))
        assert_alike(call(lambda engine: learn(engine, 2)), learn(alone, 2))

    workers = Workers(loop, 0)
    with hosting(url, ClusterBackend(workers)) as registry:
        with pytest.raises(gvf.Unavailable, match="no worker is ready"):
            registry.horde("robot").live_engine()
        workers.add(1)
        registry.retry(registry.horde("robot"))
        assert_alike(registry.horde("robot").call(lambda engine: learn(engine, 3)), learn(alone, 3))


def test_an_idle_horde_follows_the_workers(loop, url):
    workers, alone = Workers(loop, 0, own_capacity=2**30), Engine.create(ROBOT, Keeper())
    with hosting(url, ClusterBackend(workers)) as registry:
        registry.create("robot", ROBOT)
        maintenance, runner = Maintenance(registry.checkpoints, Settings()), registry.horde("robot")

        def settle(shards, seed):
            wait_for(lambda: maintenance.begin([runner]) or workers.shards() == shards, "the horde to move", 10)
            assert_alike(runner.call(lambda engine: learn(engine, seed)), learn(alone, seed))

        settle([1], 0)
        workers.add(2)
        settle([1, 1], 1)
        wait_for(lambda: not workers.own._actor._shards, "the server to let go", 10)
        for worker in workers.all:
            workers.kill(worker)
        settle([1], 2)


def test_a_damaged_snapshot_leaves_nothing_on_the_workers(loop, url, tmp_path):
    gvf.Horde(ROBOT).save(tmp_path / "robot.gvf")
    workers, saved = Workers(loop, 2), (tmp_path / "robot.gvf").read_bytes()
    with hosting(url, ClusterBackend(workers)) as registry, pytest.raises(snapshot.Damaged, match="checksum"):
        registry.restore("robot", io.BytesIO(saved[:-1] + bytes([saved[-1] ^ 1])), replace=False)
    wait_for(lambda: not any(workers.shards()), "every shard to be dropped", 5)


def test_a_searched_policy_improves_and_is_followed_across_a_loss(loop, url):
    followers = [
        {"name": kind, "cumulant": "x", "gamma": 0.5, "policy": "control", "learner": {"kind": kind}}
        for kind in ("gtd", "lstd")
    ]
    spec = BALL.spec(std=0.5) | {"gvfs": followers, "features": [{"kind": "raw", "signals": ["x", "v"]}]}

    def practise(engine, seed):
        engine.learn({"transitions": episodes(describe_policy(engine.state, "control"), 5, seed)})
        fit = engine.begin_improving("control", {})
        fit.run()
        reply = engine.finish_improving(fit)
        return reply, describe_policy(engine.state, "control")["weights"], engine.describe_gvfs(["gtd", "lstd"])

    workers, alone = Workers(loop, 2, own_capacity=2**30), Engine.create(spec, Keeper())
    with hosting(url, ClusterBackend(workers)) as registry:
        registry.create("ball", spec)
        assert_alike(registry.horde("ball").call(lambda engine: practise(engine, 0)), practise(alone, 0))
        registry.checkpoints.take(registry.horde("ball"))
        workers.kill(workers.all[0])
        assert_alike(registry.horde("ball").call(lambda engine: practise(engine, 1)), practise(alone, 1))
    with hosting(url, ClusterBackend(workers)) as registry:
        assert_alike(registry.horde("ball").call(lambda engine: practise(engine, 2)), practise(alone, 2))
