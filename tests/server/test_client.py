import http.server
import threading

import pytest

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
