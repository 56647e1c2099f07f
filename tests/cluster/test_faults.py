"""Real workers that die, hang, come late or run other code, and a scheduler that comes and goes."""

import contextlib
import signal
from concurrent.futures import ThreadPoolExecutor

import structlog

import gvf
from service.cluster.home import ClusterHome
from service.cluster.roster import Roster
from tests.cluster.hordes import MIXED, assert_alike
from tests.support.cluster import worker_process
from tests.support.hordes import ROBOT, all_weights, assert_same_weights, robot_transitions
from tests.support.processes import free_port, wait_for
from tests.support.stores import hosting, local_horde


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


def test_a_killed_worker_loses_nothing_and_its_successor_gets_a_share(gateway, cluster, name):
    local = stream_through(lambda address: worker_process(cluster, address).kill(), gateway, name)
    wait_for(lambda: len(gateway.workers_of(name)) == 2, "the horde to be spread again")
    with gvf.connect(gateway.url) as client:
        horde = client.horde(name)
        assert_alike(all_weights(horde), all_weights(local))
        client.delete(name)


def test_a_hung_worker_is_given_up(gateway, cluster, name):
    stopped = []

    def hang(address):
        stopped.append(worker_process(cluster, address))
        stopped[0].send_signal(signal.SIGSTOP)

    try:
        stream_through(hang, gateway, name)
        assert "it did not answer in 2 s" in gateway.log
    finally:
        stopped[0].send_signal(signal.SIGCONT)
    gateway.http.delete(f"/v1/hordes/{name}").raise_for_status()


@contextlib.contextmanager
def roster_of(scheduler, timeout=30):
    with contextlib.closing(Roster(scheduler, timeout, 2**30)) as roster:
        roster.wait_for_first_workers()
        yield roster


def test_a_stored_horde_opens_on_two_workers_with_no_scheduler_and_alone(gateway, cluster, tmp_path):
    url, local = f"sqlite:///{tmp_path}/gvf.db", gvf.Horde(ROBOT)

    def go_on(home, seed):
        with hosting(url, home) as host:
            host.create("robot", ROBOT)
            for checkpoint in (True, False):
                request = {"transitions": robot_transitions(10, seed), "stream": f"{seed}"}
                host.horde("robot").call(lambda engine: engine.learn(request))  # noqa: B023
                local.send(request["transitions"], stream=request["stream"])
                if checkpoint:
                    host.checkpoints.take(host.horde("robot"))
            assert_same_weights(local_horde(host, "robot", tmp_path), local)

    def actors():
        return sum(len(worker.actors) for worker in cluster.scheduler.workers.values())

    go_on(None, 0)
    with roster_of(cluster.scheduler_address) as roster:
        go_on(ClusterHome(roster), 1)
        assert (len(roster.ready()), actors()) == (2, 4)
    wait_for(lambda: actors() == 2, "a departed server's actors to end")
    with roster_of(f"tcp://127.0.0.1:{free_port()}", timeout=0.1) as roster:
        go_on(ClusterHome(roster), 2)
    go_on(None, 3)


def test_a_worker_with_other_code_gets_no_shard(gateway, cluster, monkeypatch):
    monkeypatch.setattr("service.cluster.roster.code_version", lambda: "another")
    with structlog.testing.capture_logs() as logs, roster_of(cluster.scheduler_address) as roster:
        assert roster.ready() == [roster.own]
    reasons = [log["reason"] for log in logs if log["event"] == "worker refused"]
    assert [reason.endswith("and the server's is another") for reason in reasons] == [True, True]
