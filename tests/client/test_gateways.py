"""What stands between a robot and its server answers in its own words."""

import contextlib
import http.server
import threading

import pytest

import gvf

HORDES = (200, b'{"hordes": [{"name": "robot"}]}')
LOGIN_PAGE = (200, b"<html><body>Please log in</body></html>")


@contextlib.contextmanager
def gateway(*answers):
    """Gives each answer in turn, and then the last for ever."""
    waiting = list(answers)

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            status, body = waiting.pop(0) if len(waiting) > 1 else waiting[0]
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as fake:
        threading.Thread(target=fake.serve_forever, args=[0.01], daemon=True).start()
        with gvf.connect(f"http://127.0.0.1:{fake.server_port}") as client:
            yield client
        fake.shutdown()


@pytest.mark.parametrize("status", [429, 502, 503, 504])
@pytest.mark.parametrize(
    "body", [b'{"message": "no upstream"}', b'{"status": 502, "detail": "down"}', b'"down"', b"<h1>Down</h1>", b""]
)
def test_a_gateways_passing_failure_is_retried(status, body):
    with gateway((status, body), HORDES) as client:
        assert client.hordes() == ["robot"]


def test_a_gateway_that_wants_credentials():
    with gateway((401, b'{"message": "no key"}')) as client, pytest.raises(gvf.Unauthorized, match="no key"):
        client.hordes()


def test_a_login_page_is_named_and_never_saved_as_a_snapshot(tmp_path):
    (snapshot := tmp_path / "robot.gvf").write_bytes(b"learned")
    with gateway(HORDES, LOGIN_PAGE) as client:
        horde = client.horde("robot")
        for call in (client.hordes, lambda: horde.step({"x": 1}), lambda: horde.save(snapshot)):
            with pytest.raises(gvf.GvfError, match=r"expected a gvf server's reply, got HTTP 200.*Please log in"):
                call()
    assert snapshot.read_bytes() == b"learned"
