import gc
import http.server
import itertools
import threading

import msgpack
import psutil
import pytest
from websockets.sync.server import serve

import gvf
from tests.support.hordes import ROBOT, robot_transitions
from tests.support.processes import free_port


def test_a_deletion_whose_reply_was_lost_is_no_error():
    class DiesAfterDeleting(http.server.BaseHTTPRequestHandler):
        is_gone = False

        def do_DELETE(self):
            if DiesAfterDeleting.is_gone:
                self.send_response(404)
                self.end_headers()
                self.wfile.write(b'{"status": 404, "detail": "unknown horde"}')
            DiesAfterDeleting.is_gone = True

    with http.server.HTTPServer(("127.0.0.1", 0), DiesAfterDeleting) as fake:
        threading.Thread(target=fake.serve_forever, args=[0.01], daemon=True).start()
        with gvf.connect(f"http://127.0.0.1:{fake.server_port}") as client:
            client.delete("robot")
            with pytest.raises(gvf.NotFound):
                client.delete("robot")
        fake.shutdown()


def test_a_client_leaves_a_standby_for_the_owner_behind_the_same_address():
    standby = {"error": gvf.Unavailable("standing by").problem()}
    owner = {"steps": 7, "seq": 0, "learned": 0, "duplicates": 0, "names": ["y"], "values": bytes(8)}
    replies = itertools.chain([standby], itertools.repeat(owner))

    def converse(socket):
        reply = msgpack.packb(next(replies))
        for _ in socket:
            socket.send(reply)

    def describe_the_horde(connection, request):
        return None if request.path.endswith("/stream") else connection.respond(200, "{}")

    with serve(converse, "127.0.0.1", 0, process_request=describe_the_horde) as balancer:
        threading.Thread(target=balancer.serve_forever, daemon=True).start()
        with gvf.connect(f"http://127.0.0.1:{balancer.socket.getsockname()[1]}", retry_for=5) as client:
            assert client.horde("robot").step({"x": 1}) == {"y": 0}


def test_hordes_that_are_no_longer_used_keep_no_socket(server, direct):
    def open_and_step(count):
        for _ in range(count):
            client.horde(direct.name).step({"x": 0})
        gc.collect()
        return psutil.Process().num_fds()

    with gvf.connect(server.url) as client:
        assert -open_and_step(1) + open_and_step(20) < 10


def test_closing_a_client_sends_the_backlog_of_a_feed_that_nobody_holds(link, direct):
    with gvf.connect(link.url) as client:
        feed = client.horde(direct.name).feed()
        with link.frozen():
            feed.push({"x": 1}, obs={"x": 0})
            del feed
            gc.collect()
    assert direct.info()["steps"] == 1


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
