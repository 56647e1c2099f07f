"""Installs the project with the lowest version of each dependency that it allows, and uses it as a newcomer would.

Usage: check_lowest.py [FOLDER]. A folder that is given is kept, so that a second run is quick.
"""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
import tomllib
import urllib.request
import venv
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SPEC = {"signals": {"x": {}}, "gvfs": [{"name": "imu/x", "ask": {"average": "x", "over": 5}}]}


def install(folder: Path) -> None:
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    venv.create(folder, with_pip=True)
    lowest = [re.sub(r">=([\d.]+)", r"==\1", requirement) for requirement in wanted]
    subprocess.run([folder / "bin/pip", "install", "--quiet", *lowest, ROOT], check=True)


def use() -> None:
    """Runs in the new environment."""
    command = Path(sys.executable).with_name("gvf")
    rows = [f"{k},{k % 7}" for k in range(300)]
    Path("log.csv").write_text("\n".join(["time,x", *rows]))
    for arguments in (["--help"], ["serve", "--help"], ["replay", "--help"], ["replay", "log.csv"]):
        subprocess.run([command, *arguments], check=True, stdout=subprocess.DEVNULL)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with subprocess.Popen([command, "serve", "--port", str(port)], env=os.environ | {"GVF_TOKEN": "right"}) as server:
        try:
            use_server(f"http://127.0.0.1:{port}")
        finally:
            server.terminate()


def use_server(url: str) -> None:
    import gvf

    with gvf.connect(url, token="right", retry_for=300) as client:
        horde = client.horde("robot", SPEC)
        answer = [horde.step({"x": 3.0}) for _ in range(200)][-1]["imu/x"]
        assert abs(answer - 3) < 0.5, answer
        horde.save("robot.gvf")
        assert gvf.Horde.load("robot.gvf").info()["steps"] == 199
    for path in ("/metrics", "/openapi.json", "/docs"):
        request = urllib.request.Request(url + path, headers={"Authorization": "Bearer right"})
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
    check_websocket(url.replace("http", "ws") + "/v1/hordes/robot/stream")


def check_websocket(url: str) -> None:
    """Old uvicorns garble a refusal, and send no pings, so that a dead robot's socket stays open."""
    from websockets.client import ClientProtocol
    from websockets.exceptions import InvalidStatus
    from websockets.frames import Opcode
    from websockets.sync.client import connect
    from websockets.uri import parse_uri

    try:
        connect(url, additional_headers={"Authorization": "Bearer wrong"}, proxy=None)
    except InvalidStatus as refusal:
        assert refusal.response.status_code == 401, refusal
    else:
        raise AssertionError("a wrong token was accepted")

    protocol = ClientProtocol(address := parse_uri(url))
    request = protocol.connect()
    request.headers["Authorization"] = "Bearer right"
    protocol.send_request(request)
    with socket.create_connection((address.host, address.port), timeout=1) as connection:
        connection.sendall(b"".join(protocol.data_to_send()))
        deadline = time.monotonic() + 60
        while not any(getattr(event, "opcode", None) is Opcode.PING for event in protocol.events_received()):
            assert time.monotonic() < deadline, "the server sent no ping"
            with suppress(TimeoutError):
                protocol.receive_data(connection.recv(4096))


if __name__ == "__main__":
    if sys.argv[1:] == ["--inside"]:
        use()
    else:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(sys.argv[1] if sys.argv[1:] else f"{scratch}/venv").resolve()
            install(folder)
            script = Path(__file__).resolve()
            environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
            subprocess.run([folder / "bin/python", script, "--inside"], check=True, cwd=scratch, env=environment)
        print("The lowest versions work.")
