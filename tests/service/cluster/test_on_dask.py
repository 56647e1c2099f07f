"""A server on two real Dask workers: against one on its own, and with workers that die, hang or run other code.

These share a file so that a parallel run starts one cluster.
"""

import contextlib
import itertools
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import structlog
from prometheus_client.parser import text_string_to_metric_families

import gvf
from gvf.service.cluster.backend import ClusterBackend
from gvf.service.cluster.worker_pool import WorkerPool
from tests.conformance.test_conformance import CASES
from tests.service.cluster.hordes import MIXED, OBS, assert_alike
from tests.support.cluster import Gateway, local_cluster, worker_process
from tests.support.faulty_pump import PUMP, Pump
from tests.support.hordes import ROBOT, all_weights, assert_same_weights, counter, robot_transitions
from tests.support.plans import FILTER, ROOM, SEARCH, room_transitions
from tests.support.problems import assert_problem
from tests.support.processes import free_port, wait_for
from tests.support.specs import with_a_runaway
from tests.support.stores import hosting, local_horde


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(0) as cluster:
        cluster.scale(2)  # They start while the server does.
        yield cluster


@pytest.fixture(scope="module")
def _gateway(cluster, tmp_path_factory):
    gateway = Gateway(tmp_path_factory.mktemp("gateway"), cluster.scheduler_address, "--cluster-timeout-seconds", "2")
    try:
        yield gateway.start()
    finally:
        gateway.kill()


@pytest.fixture
def gateway(_gateway):
    """A server with two workers, whatever the test before did to them."""
    return _gateway.wait_for_workers(2)


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_the_conformance_cases_pass_on_two_workers(gateway, name, path):
    case = json.loads(path.read_text())
    with gvf.connect(gateway.url) as client:
        horde = client.horde(name, case["spec"])
        for stream, requests in itertools.groupby(case["requests"], lambda request: request["stream"]):
            horde.send([transition for request in requests for transition in request["transitions"]], stream=stream)
        assert len(gateway.workers_of(name)) == 2
        for known, want in case["weights"].items():
            np.testing.assert_allclose(horde.weights(known), want, rtol=0, atol=1e-9 * np.abs(want).max())
        client.delete(name)


def test_a_worker_chooses_as_a_horde_in_process_does(gateway, name):
    with gvf.connect(gateway.url) as client:
        local, remote = gvf.Horde(ROOM), client.horde(name, ROOM)
        for horde in (local, remote):
            horde.send(room_transitions())
            horde.refit()
        for goal in (FILTER, SEARCH):
            want = local.choose(**goal)
            assert want["plan"]
            assert_alike(remote.choose(**goal), want)
        client.delete(name)


def test_alarms_are_pushed_from_a_horde_with_no_gvf(gateway, name):
    pump, local = Pump(), gvf.Horde(PUMP)
    transitions = pump.sound() + pump.faulty()
    local.send(transitions)
    with gvf.connect(gateway.url) as client, (horde := client.horde(name, PUMP)).subscribe_alarms() as alarms:
        horde.send(transitions)
        assert [alarms.get(60)] == local.alarms()
        client.delete(name)


def test_every_route_answers_as_on_one_machine(gateway, server, name):
    def both(method, path, body=None, **query):
        url = path if path.startswith("/dashboard") else f"/v1/hordes/{name}{path}"
        got, want = (each.http.request(method, url, json=body, params=query) for each in (gateway, server))
        assert got.status_code == want.status_code, got.text
        assert_alike(got.content and got.json(), want.content and want.json(), f"{method} {path}")
        return got

    def learn(seed, **fields):
        request = {"transitions": robot_transitions(40, seed), "reply": "each", "detail": seed % 2 == 1}
        return both("POST", "/transitions", request | fields).json()

    def look():
        for listed in both("GET", "/gvfs").json()["gvfs"]:
            both("GET", f"/gvfs/{listed['name']}/weights")
        for stream in both("GET", "").json()["streams"]:
            both("GET", "/predictions", stream=stream, detail=True)
            both("POST", "/predict", {"obs": OBS, "stream": stream, "detail": True})
        both("POST", "/predict", {"obs": robot_transitions(40, 0)[-1]["next_obs"]})

    assert both("PUT", "", MIXED).status_code == 201
    assert learn(0)["predictions"]["diverges"] is None
    look()
    learn(1, stream="second", run="a")
    learn(2, learn=False)
    both("POST", "/gvfs/diverges/reset")
    both("PUT", "/gvfs/late", {"cumulant": "left", "gamma": 0.5, "learner": {"kind": "etd"}})
    both("PUT", "/gvfs/bump-soon", {"ask": {"value": "bump", "in": 3}})
    both("DELETE", "/gvfs/td@0.5")
    look()
    both("POST", "/pause")
    learn(3)
    both("POST", "/resume")
    both("POST", "/policies/straight/act", {"obs": OBS})
    assert both("PUT", "", {"policies": {"sure": {"kind": "greedy", "gvf": "straight-q"}}}).status_code == 200
    learn(4)
    assert both("POST", "/policies/sure/act", {"obs": OBS}).status_code == 200
    assert both("POST", "/gvfs/greedy-steps/stability", {"transitions": robot_transitions(50)}).status_code == 200
    # This ties GVFs that have learned on different workers.
    assert both("PUT", "", {"behavior": {"kind": "greedy", "gvf": "q", "epsilon": 0.5}}).status_code == 200
    learn(5, stream="second")
    both("DELETE", "/streams/second")
    look()
    for refused in (
        both("GET", "/gvfs/tdd/weights"),
        both("GET", "/gvfs/tdd"),
        both("POST", "/policies/bets/act", {"obs": OBS}),
        both("POST", "/policies/best/act", {"obs": {"front": "far"}}),
        both("POST", "/predict", {"obs": OBS, "gvfs": ["tdd"]}),
        both("PUT", "", {"features": [{"kind": "bias"}]}),
    ):
        assert refused.is_client_error
    both("PUT", "", {"features": [{"kind": "bias"}, {"kind": "raw", "signals": ["front"]}]}, replace=True)
    learn(6)
    both("DELETE", "")


def test_metrics_and_the_dashboard_are_as_on_one_machine(gateway, server, name):
    def live(each, known):
        return timeless(each.http.get("/dashboard/live", params={"horde": name, "gvf": known}).json())

    def timeless(view):
        return {key: value for key, value in view.items() if key not in ("now", "updated_at")}

    def samples(each):
        families = text_string_to_metric_families(each.http.get("/metrics").text)
        own = (s for family in families for s in family.samples if s.labels.get("horde") == name)
        return {f"{s.name}{s.labels}": s.value for s in own if "seconds" not in s.name}

    def seen(each):
        page = each.http.get("/dashboard/gvfs", params={"horde": name, "order": "name"}).json()
        return [samples(each), timeless(page), live(each, "gtd@0.9"), live(each, "front-soon")]

    for each in (gateway, server):
        each.http.put(f"/v1/hordes/{name}", json=MIXED).raise_for_status()
        seen(each)
        for seed in range(2):
            each.http.post(f"/v1/hordes/{name}/transitions", json={"transitions": robot_transitions(30, seed)})
    want = seen(server)
    assert len(want[2]["rows"]) == 60
    diverged = f"gvf_diverged_gvfs{ {'horde': name} }"
    wait_for(
        lambda: samples(gateway)[diverged] == 1 and live(gateway, "td@0.9")["answers"][0]["steps"] == 59,
        "the statistics",
    )
    assert_alike(seen(gateway), want)


def test_a_snapshot_goes_to_workers_and_comes_back(gateway, name, tmp_path):
    # Its largest arrays take several rounds, which end in the middle of a row and of a GVF's matrix.
    wide = MIXED | {"features": [{"kind": "tiles", "signals": ["front", "left"], "tilings": 7, "tiles": 8}]}
    local, path = gvf.Horde(wide), tmp_path / "horde.gvf"
    local.send(robot_transitions(8))
    local.save(path)
    with gvf.connect(gateway.url) as client:
        sharded = client.restore(name, path)
        assert len(gateway.workers_of(name)) == 2
        sharded.save(tmp_path / "again.gvf")
        client.delete(name)
    again = gvf.Horde.load(tmp_path / "again.gvf")
    got, want = (horde._engine.state.learning.arrays() for horde in (again, local))
    assert got.keys() == want.keys()
    assert max(array.nbytes for array in want.values()) > 4 * 2**20
    for key, array in want.items():
        assert got[key].tobytes() == array.tobytes(), key
    for horde in (again, local):
        horde.send(robot_transitions(2, seed=1))
    assert_same_weights(again, local)


def test_a_horde_past_the_workers_memory_is_refused(gateway, name):
    tiles = {"kind": "tiles", "signals": ["x"], "tilings": 8, "tiles": 1000}
    spec = {"signals": {"x": {"range": [0, 1]}}, "features": [tiles]}
    spec["gvfs"] = [{"name": "y", "cumulant": "x", "gamma": 0.5, "learner": {"kind": "wis2-ls"}}]
    assert_problem(gateway.http.put(f"/v1/hordes/{name}", json=spec), 413, "larger workers")


def test_a_feature_search_is_refused_by_name(gateway, name):
    searching = {"features": [{"kind": "ltu", "signals": ["front"], "search": {"tester": "magnitude"}}]}
    for spec in (ROBOT | searching, ROBOT, searching):
        reply = gateway.http.put(f"/v1/hordes/{name}", json=spec, params={"replace": True})
        if spec is not ROBOT:
            assert_problem(reply, 422, "features[0].search: the 'ltu' feature's search")
    assert gateway.http.get(f"/v1/hordes/{name}").json()["spec"]["features"][0] == {"kind": "bias"}


def test_nothing_listens_beyond_loopback(gateway, cluster):
    processes = [psutil.Process(pid) for pid in (None, gateway.process.pid, *(n.pid for n in cluster.workers.values()))]
    listening = {c.laddr.ip for process in processes for c in process.net_connections() if c.status == "LISTEN"}
    assert listening == {"127.0.0.1"}


def test_without_dask_a_server_imports_and_says_what_to_install(tmp_path):
    program = (
        "import sys; sys.modules['distributed'] = sys.modules['dask'] = None; from gvf.api.cli.main import app; app()"
    )
    command = [sys.executable, "-c", program, "serve", "--port", "0", "--cluster", "tcp://127.0.0.1:8786"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (
        2,
        "gvf: --cluster needs Dask: pip install 'PATH_OF_THE_CLONE[cluster]'\n",
    )


@contextlib.contextmanager
def pool_of(scheduler, timeout=30):
    with contextlib.closing(WorkerPool(scheduler, timeout, 2**30)) as pool:
        pool.wait_for_first_workers()
        yield pool


def test_a_stored_horde_opens_on_two_workers_with_no_scheduler_and_alone(gateway, cluster, tmp_path):
    url, local = f"sqlite:///{tmp_path}/gvf.db", gvf.Horde(ROBOT)

    def go_on(backend, seed):
        with hosting(url, backend) as registry:
            registry.create("robot", ROBOT)
            for checkpoint in (True, False):
                request = {"transitions": robot_transitions(10, seed), "stream": f"{seed}"}
                registry.horde("robot").call(lambda engine: engine.learn(request))  # noqa: B023
                local.send(request["transitions"], stream=request["stream"])
                if checkpoint:
                    registry.checkpoints.take(registry.horde("robot"))
            assert_same_weights(local_horde(registry, "robot", tmp_path), local)

    def actors():
        return sum(len(worker.actors) for worker in cluster.scheduler.workers.values())

    go_on(None, 0)
    with pool_of(cluster.scheduler_address) as pool:
        go_on(ClusterBackend(pool), 1)
        assert (len(pool.ready()), actors()) == (2, 4)
    wait_for(lambda: actors() == 2, "a departed server's actors to end")
    with pool_of(f"tcp://127.0.0.1:{free_port()}", timeout=0.1) as pool:
        go_on(ClusterBackend(pool), 2)
    go_on(None, 3)


def test_a_worker_with_other_code_gets_no_shard(gateway, cluster, monkeypatch):
    monkeypatch.setattr("gvf.service.cluster.worker_pool.code_version", lambda: "another")
    with structlog.testing.capture_logs() as logs, pool_of(cluster.scheduler_address) as pool:
        assert pool.ready() == [pool.own]
    reasons = [log["reason"] for log in logs if log["event"] == "worker refused"]
    assert [reason.endswith("and the server's is another") for reason in reasons] == [True, True]


def stream_through(fault, gateway, name):
    """Over plain HTTP and without `seq`, so that nothing hides a request that fails or is learned twice."""
    local, sent, replies = gvf.Horde(MIXED), robot_transitions(50), []
    gateway.http.put(f"/v1/hordes/{name}", json=MIXED).raise_for_status()
    victim, survivor = gateway.workers_of(name)

    def send(some):
        for transition in some:
            reply = gateway.http.post(f"/v1/hordes/{name}/transitions", json={"transitions": [transition]})
            replies.append(reply.raise_for_status().json()["predictions"])

    send(sent[:10])
    gateway.http.post(f"/v1/hordes/{name}/checkpoint").raise_for_status()
    with ThreadPoolExecutor(1) as robot:
        sending = robot.submit(send, sent[10:])
        wait_for(lambda: len(replies) > 15, "the stream")
        fault(victim)
        sending.result()
    assert f'event="horde rebuilt" horde={name} workers={survivor} ' in gateway.log
    assert_alike(replies, [local.step(**transition) for transition in sent])
    with gvf.connect(gateway.url) as client:
        assert_alike(all_weights(client.horde(name)), all_weights(local))
    return local


def test_a_hung_worker_is_given_up_and_gets_a_share_when_it_is_back(gateway, cluster, name):
    with contextlib.ExitStack() as hanging:

        def hang(address):
            process = worker_process(cluster, address)
            process.suspend()
            hanging.callback(process.resume)

        local = stream_through(hang, gateway, name)
        assert "it did not answer in 2 s" in gateway.log
    wait_for(lambda: len(gateway.workers_of(name)) == 2, "the horde to be spread again")
    with gvf.connect(gateway.url) as client:
        assert_alike(all_weights(client.horde(name)), all_weights(local))
        client.delete(name)


# Last, so that no test waits for its successor to start.
def test_a_killed_worker_loses_nothing(gateway, cluster, name):
    stream_through(lambda address: worker_process(cluster, address).kill(), gateway, name)


def test_the_dashboard_tries_a_plan_and_cures_a_gvf_as_on_one_machine(gateway, server, name):
    spec = with_a_runaway(counter()) | {"actions": ["stay", "go"], "model": {}}
    steps = [{"action": ["stay", "go"][k % 3 > 0], "next_obs": {"x": 1 + (k % 3 > 0)}} for k in range(300)]
    query, tried = {"horde": name, "gvf": "runaway"}, []
    for each in (gateway, server):
        each.http.put(f"/v1/hordes/{name}", json=spec).raise_for_status()
        each.http.post(f"/v1/hordes/{name}/transitions", json={"transitions": steps}).raise_for_status()
        each.http.post(f"/v1/hordes/{name}/refit").raise_for_status()
        plan = {"stages": [{"action": "stay", "span": "3"}]}
        tried.append(each.http.post("/dashboard/plan", params=query, json=plan).json())
        each.http.post("/dashboard/cure", params=query).raise_for_status()
        each.http.post(f"/v1/hordes/{name}/transitions", json={"transitions": steps}).raise_for_status()
        assert each.http.get(f"/v1/hordes/{name}/gvfs/runaway").json()["status"] == "learning"
    assert tried[0] == tried[1]
    assert tried[0]["plan"]["value"] + tried[0]["holding"]["value"] == pytest.approx([1] * 3 + [2] * 3, abs=0.2)
