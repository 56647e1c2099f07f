"""The server under a prefix, behind the shipped nginx.conf and behind the two lines that most people write."""

import subprocess
from contextlib import suppress
from urllib.parse import urljoin

import httpx
import pytest

import gvf
from tests.support import ROOT
from tests.support.hordes import counter
from tests.support.processes import Process, free_port, require, wait_for

SHIPPED = (ROOT / "deploy/nginx.conf").read_text()
USUAL = """server { listen 80; location /gvf/ {
    proxy_pass http://127.0.0.1:8000/; proxy_http_version 1.1;
    proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;
} }"""


class Nginx(Process):
    def __init__(self, folder, site, server):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}/gvf"
        site = site.replace("listen 80", f"listen 127.0.0.1:{port}").replace(":8000", f":{server.port}")
        paths = [f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")]
        (folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {folder}/pid; events {{}}"
            f"http {{ access_log off; {''.join(paths)}\n{site}\n}}"
        )
        self.process = subprocess.Popen([require("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"])
        self.http = httpx.Client(base_url=self.url, trust_env=False)

    def answers(self):
        assert self.process.poll() is None
        with suppress(httpx.ConnectError):
            return self.http.get("/readyz").is_success


@pytest.mark.parametrize(
    ("site", "names"),
    [(USUAL, ["imu/x", "a/b/c %2F"]), (SHIPPED, ["imu/x", "/imu//x", "imu/weights", "a/../b"])],
    ids=["usual", "shipped"],
)
def test_names_with_slashes_and_the_docs(tmp_path, owned, server, name, site, names):
    nginx = owned(Nginx(tmp_path, site, server))
    wait_for(nginx.answers, "nginx")
    with gvf.connect(nginx.url) as client:
        horde = client.horde(name, counter())
        for each in names:
            horde.put_gvf(counter(name=each)["gvfs"][0])
            horde.step({"x": 1}, stream=each)
            assert horde.step({"x": 2}, stream=each)[each] == 2
            assert (horde.gvf(each)["name"], list(horde.weights(each))) == (each, [2])
            horde.reset_gvf(each)
            horde.remove_gvf(each)
            horde.drop_stream(each)
        horde.step({"x": 7})
        with nginx.http.stream("GET", f"/v1/hordes/{name}/events") as events:
            assert '"stream":"default"' in next(line for line in events.iter_lines() if line.startswith("data:"))
    document = nginx.http.get("/openapi.json")
    assert urljoin(str(document.url), document.json()["servers"][0]["url"]) == f"{nginx.url}/"
