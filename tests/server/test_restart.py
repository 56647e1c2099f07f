import concurrent.futures

import pytest

import gvf
from tests.support.hordes import ROBOT, assert_same_weights, robot_transitions
from tests.support.processes import Server, free_port


def test_a_client_carries_on_through_a_kill_and_a_stop(tmp_path, store_url, owned):
    server = owned(Server(tmp_path, store_url)).start()
    transitions, local = robot_transitions(90), gvf.Horde(ROBOT)
    with gvf.connect(server.url, retry_for=120) as client, concurrent.futures.ThreadPoolExecutor(1) as background:
        remote = client.horde("robot", ROBOT)
        for part, interrupt in enumerate([None, server.kill, server.stop]):
            if interrupt:
                interrupt()
                background.submit(server.start)
            for transition in transitions[30 * part : 30 * part + 30]:
                assert remote.step(**transition) == pytest.approx(local.step(**transition), abs=1e-9)
        assert_same_weights(remote, local)
        assert (remote.info()["steps"], client.hordes()) == (89, ["robot"])
    assert "replayed=0" in server.log


def test_a_client_gives_up_in_the_end():
    with pytest.raises(gvf.Unavailable, match="cannot reach"):
        gvf.connect(f"http://127.0.0.1:{free_port()}", retry_for=0.1).hordes()


def test_a_second_sender_supersedes_the_first(server, name):
    with gvf.connect(server.url) as client:
        first, second = client.horde(name, ROBOT), client.horde(name)
        first.send(robot_transitions(5))
        assert second.send(robot_transitions(5))["learned"] == 4
        with pytest.raises(gvf.Conflict, match="superseded"):
            first.send(robot_transitions(1))
        client.delete(name)
        with pytest.raises(gvf.NotFound):
            client.horde(name)
