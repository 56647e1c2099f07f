import asyncio
import json
import ssl

import httpx
import pytest
from typer.testing import CliRunner
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import gvf
from gvf.api.access import AccessControl
from gvf.api.cli.main import app
from gvf.service.settings import Settings
from tests.support.certificates import self_signed
from tests.support.hordes import counter, feed
from tests.support.plans import FILTER, ROOM, calm, room_transitions
from tests.support.problems import assert_problem
from tests.support.processes import Server

TOKEN, READ_TOKEN = "full-3f9a", "read-77c1"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A server with TLS, both tokens, a proxy's name, and a horde."""
    folder = tmp_path_factory.mktemp("guarded")
    cert, key = self_signed(folder)
    flags = ["--tls-cert", cert, "--tls-key", key, "--read-token", READ_TOKEN, "--allowed-hosts", "GVF.example, b.test"]
    server = Server(folder, None, *flags, env={"GVF_TOKEN": TOKEN})
    server.url, server.cert = server.url.replace("http", "https"), cert
    server.tls = ssl.create_default_context(cafile=cert)
    server.http = httpx.Client(base_url=server.url, verify=server.tls, timeout=60, trust_env=False)
    with server:
        server.http.put("/v1/hordes/robot", json=counter(), headers=bearer(TOKEN)).raise_for_status()
        yield server


def handshake(server, headers):
    """The status of an attempt to open a websocket."""
    tls = getattr(server, "tls", None)
    url = server.socket_url("robot").replace("ws:", "wss:" if tls else "ws:")
    try:
        with connect(url, additional_headers=headers, ssl=tls, proxy=None):
            return 101
    except InvalidStatus as refusal:
        assert json.loads(refusal.response.body)["status"] == refusal.response.status_code
        return refusal.response.status_code


def test_a_client_learns_over_tls_with_the_token(guarded):
    with gvf.connect(guarded.url, token=TOKEN, ca_file=guarded.cert) as client:
        assert client.horde("robot").send(feed(1, 2))["predictions"] == {"y": 2}
    with pytest.raises(gvf.Unauthorized):
        gvf.connect(guarded.url, token="wrong", ca_file=guarded.cert).hordes()
    with pytest.raises(gvf.Unavailable, match="cannot trust"):
        gvf.connect(guarded.url, token=TOKEN).hordes()
    with pytest.raises(httpx.TransportError):
        httpx.get(f"http://127.0.0.1:{guarded.port}/healthz", trust_env=False)


def test_every_route_wants_a_token_and_the_read_token_changes_nothing(guarded):
    paths, checked = guarded.http.get("/openapi.json").json()["paths"], 0
    for template, methods in paths.items():
        path = template.replace("{horde}", "robot").replace("{gvf}", "y")
        for method in methods if path not in ("/", "/healthz", "/readyz") else ():
            assert_problem(guarded.http.request(method, path), 401, "Bearer")
            with guarded.http.stream(method, path, headers=bearer(READ_TOKEN)) as response:
                status = response.status_code
            is_allowed = (method == "get" and not path.endswith("/snapshot")) or path.endswith(
                ("/predict", "/simulate", "/choose")
            )
            assert (status != 403) == is_allowed, (method, path)
            checked += 1
    assert checked >= 20
    assert [handshake(guarded, h) for h in ({}, bearer(READ_TOKEN), bearer(TOKEN))] == [401, 101, 101]


def test_over_the_websocket_the_read_token_can_ask_and_cannot_teach(guarded, name):
    with gvf.connect(guarded.url, token=TOKEN, ca_file=guarded.cert) as client:
        owner = client.horde(name, ROOM)
        owner.send(room_transitions(3))
        with gvf.connect(guarded.url, token=READ_TOKEN, ca_file=guarded.cert) as reading:
            reader, before = reading.horde(name), owner.info()
            assert reader.choose(**FILTER) == owner.choose(**FILTER)
            assert reader.simulate([["on"]], future=calm(1)) == owner.simulate([["on"]], future=calm(1))
            for transitions in (room_transitions(1), []):  # Even with none, a new `run` could supersede the robot's.
                with pytest.raises(gvf.Unauthorized, match="only read"):
                    reader.send(transitions)
        assert owner.info() == before


def test_a_snapshot_needs_the_full_token(guarded, tmp_path):
    refused = pytest.raises(gvf.Unauthorized, match=r"raw readings.*full token")
    with gvf.connect(guarded.url, token=READ_TOKEN, ca_file=guarded.cert) as client, refused:
        client.horde("robot").save(tmp_path / "robot.gvf")
    assert list(tmp_path.iterdir()) == []
    with gvf.connect(guarded.url, token=TOKEN, ca_file=guarded.cert) as client:
        client.horde("robot").save(tmp_path / "robot.gvf")
    assert gvf.Horde.load(tmp_path / "robot.gvf").gvf("y")["status"] == "learning"


@pytest.mark.parametrize("sent", ["", "Bearer", TOKEN, f"Basic {TOKEN}", f"Bearer {TOKEN[:-1]}", b"Bearer \xff\xfe"])
def test_nearly_the_token_is_refused_and_none_is_logged(guarded, sent):
    response = guarded.http.get("/v1/hordes", headers={"Authorization": sent}, params={"token": TOKEN})
    assert_problem(response, 401)
    assert response.headers["www-authenticate"] == "Bearer"
    assert [secret for secret in (TOKEN[:-1], READ_TOKEN) if secret in guarded.log + response.text] == []


def test_probes_and_pages_need_no_token(guarded):
    assert all(guarded.http.get(path, headers={"Host": "10.0.0.7"}).is_success for path in ("/healthz", "/readyz"))
    assert all(guarded.http.get(path).status_code in (200, 404) for path in ("/", "/docs", "/static/none.js"))
    assert guarded.http.post("/").status_code == 401
    assert guarded.http.get("/static/%2e%2e/v1/hordes").status_code == 404


def test_a_proxys_name_must_be_listed(guarded):
    def status(**headers):
        return guarded.http.get("/v1/hordes", headers=bearer(TOKEN) | headers).status_code

    assert [status(Host=host) for host in ("gvf.example", "b.test:443", "localhost", "c.test")] == [200] * 3 + [403]
    assert [status(Origin=origin) for origin in ("https://gvf.example", "https://gvf.example.c.test")] == [200, 403]


@pytest.mark.parametrize("host", ["localhost:1", "LOCALHOST", "127.0.0.1", "[::1]:8000"])
def test_loopback_names_are_answered(server, host):
    assert server.http.get("/v1/hordes", headers={"Host": host, "Origin": f"http://{host}"}).is_success


@pytest.mark.parametrize("host", ["site.test", "localhost.site.test", "127.0.0.1.site.test", "localhost:1@a.test", ""])
def test_other_names_are_not(server, host):
    assert_problem(server.http.get("/v1/hordes", headers={"Host": host}), 403, "Host", "--allowed-hosts")


@pytest.mark.parametrize("origin", ["http://site.test", "null", "http://127.0.0.1:1", "http://", ""])
def test_another_sites_page_is_refused(server, name, origin):
    assert_problem(server.http.put(f"/v1/hordes/{name}", json=counter(), headers={"Origin": origin}), 403, "Origin")
    assert [handshake(server, {"Origin": sent}) for sent in (origin, server.url)] == [403, 101]


def test_off_loopback_any_name_will_do_unless_some_are_listed():
    async def status(**settings):
        async def inner(scope, receive, send):
            await send({"type": "http.response.start", "status": 204})
            await send({"type": "http.response.body"})

        guard = AccessControl(inner, Settings(host="0.0.0.0", token=TOKEN, **settings))
        async with httpx.AsyncClient(transport=httpx.ASGITransport(guard)) as client:
            return (await client.get("http://robot.test/v1/hordes", headers=bearer(TOKEN))).status_code

    assert [asyncio.run(status()), asyncio.run(status(allowed_hosts="gvf.example"))] == [204, 403]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--host", "0.0.0.0"], "needs --token"),
        (["--allowed-hosts", "gvf.example"], "needs --token"),
        (["--token", TOKEN, "--allowed-hosts", "https://gvf.example"], "no scheme"),
        (["--token", f"{TOKEN} "], "no spaces"),
        (["--token", ""], "--token"),
        (["--token", TOKEN, "--read-token", TOKEN], "differs"),
        (["--tls-key", __file__], "needs --tls-cert"),
        (["--memory", "plenty"], "--memory"),
    ],
)
def test_unsafe_settings_are_refused(flags, words, monkeypatch):
    monkeypatch.setattr("gvf.api.server.serve", lambda _: pytest.fail("the server started"))
    result = CliRunner().invoke(app, ["serve", *flags])
    assert (result.exit_code, words in result.output, TOKEN in result.output) == (2, True, False), result.output
