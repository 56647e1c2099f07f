"""Carries out the Dockerfile with no container engine: its steps in an empty folder, then its command.

    python .ci/check_image.py /usr/bin/python3

The given Python stands in for the base image's. Run by root, the command runs as the image's user; run by anyone
else, as them. Layers, the base image and .dockerignore are not exercised.
"""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[1]
IMAGE_PATH = re.compile(r"(?<![\w/.:])/(?=(?:opt|src|data)\b)")
TOKEN = "only-for-this-check"


class Image:
    """Every stage is built at one place, since a virtual environment cannot move. A finished one is set aside."""

    def __init__(self, folder, python):
        self.folder, self.root, self.stage = folder, folder / "root", None
        (folder / "bin").mkdir()
        (folder / "bin/python").symlink_to(python)
        self.commands = {}

    def follow(self, word, text):
        text = IMAGE_PATH.sub(f"{self.root}/", text)
        match word:
            case "FROM":
                if self.stage:
                    self.root.rename(self.folder / self.stage)
                self.root.mkdir()
                self.stage, self.workdir, self.user = text.split()[-1], self.root, None
                self.environment = {"PATH": f"{self.folder}/bin:/usr/bin:/bin"}
            case "WORKDIR":
                self.workdir = Path(text)
                self.workdir.mkdir(parents=True, exist_ok=True)
            case "ENV":
                pairs = shlex.split(text.replace("$PATH", self.environment["PATH"]))
                self.environment |= dict(pair.split("=", 1) for pair in pairs)
            case "COPY":
                self._copy(text.split())
            case "RUN":  # It keeps this machine's variables, which say how to reach a package index.
                subprocess.run(text, shell=True, check=True, cwd=self.workdir, env=os.environ | self.environment)
            case "USER":
                self.user = int(text.split(":")[0])
            case "HEALTHCHECK" | "ENTRYPOINT" | "CMD":
                self.commands[word] = json.loads(text[text.index("[") :])
            case _ if word not in ("VOLUME", "EXPOSE"):
                raise SystemExit(f"this check does not know the instruction {word}")

    def start(self, command, log, **variables):
        as_user = {"user": self.user, "group": self.user, "extra_groups": []} if os.geteuid() == 0 else {}
        environment = self.environment | variables
        return subprocess.Popen(command, cwd=self.workdir, env=environment, stdout=log, stderr=log, **as_user)

    def _copy(self, words):
        flags = dict(word[2:].split("=") for word in words if word.startswith("--"))
        *sources, target = (word for word in words if not word.startswith("--"))
        target = self.workdir / target
        for name in sources:
            source = self.folder / flags["from"] / Path(name).relative_to(self.root) if "from" in flags else ROOT / name
            if source.is_dir():
                ignore = None if "from" in flags else shutil.ignore_patterns("__pycache__")
                shutil.copytree(source, target, symlinks=True, ignore=ignore)
            else:
                shutil.copy2(source, target)
        if "chown" in flags and os.geteuid() == 0:
            subprocess.run(["chown", "-R", flags["chown"], target], check=True)


def instructions():
    lines = (ROOT / "Dockerfile").read_text().replace("\\\n", "").splitlines()
    return [line.split(" ", 1) for line in lines if line and not line.startswith("#")]


def wait_for(condition, what):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def start_cluster(image, log, port):
    """Left to itself, Dask would listen on every address."""
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    scheduler = image.start(["dask", "scheduler", "--port", str(port), *loopback], log)
    worker = ["dask", "worker", f"tcp://127.0.0.1:{port}", "--nthreads", "1", "--memory-limit", str(3 * 2**30)]
    return [scheduler, image.start([*worker, "--no-nanny", *loopback], log)]


def check(image, log, on_a_cluster):
    assert image.user, "the image runs as root"
    entrypoint, health = image.commands["ENTRYPOINT"], image.commands["HEALTHCHECK"]
    command, kernels = entrypoint + image.commands["CMD"], Path(image.environment["NUMBA_CACHE_DIR"])
    compiled = {file: file.stat().st_mtime_ns for file in kernels.rglob("*.nb?")}
    assert compiled, "no kernel was compiled ahead"
    port, dask_port = free_port(), free_port()
    # A container's own network is stood in for by loopback.
    variables = {"GVF_HOST": "127.0.0.1", "GVF_PORT": str(port), "GVF_TOKEN": TOKEN}
    if on_a_cluster:  # With no memory of its own, the server can hold nothing without the worker.
        variables |= {
            "GVF_CLUSTER": f"tcp://127.0.0.1:{dask_port}",
            "GVF_MEMORY": "0",
            "GVF_STORE": "sqlite:///dask.db",
        }
    url = f"http://127.0.0.1:{port}"
    http = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False, timeout=120)

    def is_healthy():
        return image.start(health, subprocess.DEVNULL, **variables).wait() == 0

    started = start_cluster(image, log, dask_port) if on_a_cluster else []
    started.append(image.start(command, log, **variables))
    try:
        wait_for(is_healthy, "the health check to pass")
        wait_for(lambda: "\ngvf_memory_budget_bytes 0.0" not in http.get("/metrics").text, "room for a horde")
        started.append(image.start([*entrypoint, "demo", "--url", url], log, GVF_TOKEN=TOKEN))
        wait_for(lambda: http.get("/v1/hordes/demo").json().get("steps", 0) > 100, "the robot to learn")
        for path in ("/", "/static/vendor/uPlot.iife.min.js", "/metrics", "/readyz"):
            http.get(path).raise_for_status()
    finally:
        for process in reversed(started):
            process.terminate()
            process.wait(40)
    assert not is_healthy(), "the health check passes with no server"
    assert (image.workdir / "gvf.db").stat().st_uid != 0, "the server ran as root"
    now = {file: file.stat().st_mtime_ns for file in kernels.rglob("*.nb?")}
    late = sorted(file.name for file in now if now[file] != compiled.get(file))
    assert not late, f"compiled at run time, so missing from gvf/engine/rehearsals.py: {late}"


def main():
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        image = Image(Path(name), sys.argv[1])
        for word, text in instructions():
            image.follow(word, text)
        for on_a_cluster in (False, True):
            check(image, sys.stderr, on_a_cluster)
    print("The Dockerfile's steps, command and health check work.")


if __name__ == "__main__":
    main()
