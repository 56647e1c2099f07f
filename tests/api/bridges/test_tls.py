"""Certificates each way, made as mosquitto-tls(7) says."""

import ssl
import subprocess
import threading

import pytest
from websockets.sync.server import serve

import gvf
from gvf.api.bridges.addresses import TlsFiles
from gvf.api.bridges.mqtt import MqttSource
from gvf.api.bridges.ros import RosSource
from gvf.errors import Unauthorized
from tests.api.bridges.programs import Bridge, Broker, Plant, Steps
from tests.support.processes import Server, free_port, require, wait_for

SPEC = {"time": {"rate": 10}, "signals": {"x": {"topic": "x"}}, "gvfs": []}


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """The CA has no key usage, and the others name their owner only in the CN."""
    folder = tmp_path_factory.mktemp("keys")

    def openssl(words):
        subprocess.run([require("openssl"), *words.split()], cwd=folder, check=True, capture_output=True)

    for ca, names in (("ca", ["localhost", "client"]), ("other", ["stranger"])):
        openssl(f"req -new -x509 -days 1 -extensions v3_ca -nodes -subj /CN={ca} -keyout {ca}.key -out {ca}.crt")
        for name in names:
            openssl(f"req -new -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}.csr")
            openssl(f"x509 -req -in {name}.csr -CA {ca}.crt -CAkey {ca}.key -CAcreateserial -days 1 -out {name}.crt")
    return folder


@pytest.fixture
def broker(tmp_path, owned, keys):
    port = free_port()
    files = [f"cafile {keys}/ca.crt", f"certfile {keys}/localhost.crt", f"keyfile {keys}/localhost.key"]
    broker = owned(Broker(tmp_path, f"listener {port} 127.0.0.1", *files, "require_certificate true")).start()
    broker.tls_port = port
    return broker


def files(keys, client):
    return TlsFiles(keys / "ca.crt", client and keys / f"{client}.crt", client and keys / f"{client}.key")


def failure_of(source):
    source.start(Steps(**SPEC).streams)
    try:
        return wait_for(lambda: source.failure, "the source to give up", 20)
    finally:
        source.stop()


def test_a_certificate_each_way(tmp_path, owned, server, name, keys, broker):
    arguments = tmp_path, "mqtt", f"mqtts://user:secret@localhost:{broker.tls_port}", SPEC, server.url, name
    assert "cannot trust" in owned(Bridge(*arguments)).refusal()
    arguments += "--source-ca-file", keys / "ca.crt"
    assert "--cert-file" in owned(Bridge(*arguments)).refusal()
    bridge = owned(Bridge(*arguments, "--cert-file", keys / "client.crt", "--key-file", keys / "client.key")).start()
    plant = owned(Plant(broker.port))
    plant.publish_until({"x": 1}, lambda: plant.latest(f"gvf/{name}/default"), "an answer")
    assert "secret" not in bridge.log


@pytest.fixture
def strict_by_default(monkeypatch):
    """As on Python 3.13."""

    def strict_context(cafile, create=ssl.create_default_context):
        context = create(cafile=cafile)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict_context)


def test_the_client_trusts_such_a_ca_too(tmp_path, owned, keys, strict_by_default):
    server = owned(Server(tmp_path, None, "--tls-cert", f"{keys}/localhost.crt", "--tls-key", f"{keys}/localhost.key"))
    with gvf.connect(f"https://localhost:{server.start().port}", ca_file=f"{keys}/ca.crt") as client:
        assert client.hordes() == []


def test_a_ca_with_no_key_usage_is_trusted_but_names_are_checked(keys, broker, strict_by_default):
    by_name, by_address = (
        failure_of(MqttSource(f"mqtts://{host}:{broker.tls_port}", "h", None, None, files(keys, None)))
        for host in ("localhost", "127.0.0.1")
    )
    assert "wants one" in str(by_name)  # It trusted the broker, and got as far as this.
    assert "cannot trust" in str(by_address)


@pytest.mark.parametrize("client", [None, "stranger"])
@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_broker_that_refuses_our_certificate_ends_the_bridge(keys, broker, client, version):
    source = MqttSource(f"mqtts://localhost:{broker.tls_port}", "h", None, None, files(keys, client))
    source._tls.maximum_version = version
    assert isinstance(failure_of(source), Unauthorized)


def test_so_does_a_robot(keys):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=keys / "ca.crt")
    context.load_cert_chain(keys / "localhost.crt", keys / "localhost.key")
    context.verify_mode = ssl.CERT_REQUIRED
    with serve(print, "127.0.0.1", port := free_port(), ssl=context) as robot:
        threading.Thread(target=robot.serve_forever, daemon=True).start()
        failure = failure_of(RosSource(f"wss://localhost:{port}", "h", files(keys, "stranger")))
    assert isinstance(failure, Unauthorized)
    assert "unknown ca" in str(failure)
