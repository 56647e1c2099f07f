"""Real servers for tests: `gvf serve` and Redis, each on a free loopback port."""

import contextlib
import multiprocessing
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
import redis

GVF = str(Path(sys.executable).with_name("gvf"))
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.preloaded"])
_WORKER, _WORKERS = int(os.getenv("PYTEST_XDIST_WORKER", "gw0")[2:]), int(os.getenv("PYTEST_XDIST_WORKER_COUNT", "1"))
# Below those that the system picks. Each worker has its own, and another run starts elsewhere among them.
_PORTS = iter(range(20000 + _WORKER, 32768, _WORKERS)[os.getpid() * 97 % (6000 // _WORKERS) :])


def require(program):
    """The path of a system program. Without it the test is skipped, or fails where CI forbids that."""
    if path := shutil.which(program):
        return path
    reason = f"needs the program `{program}`"
    return pytest.fail(reason) if os.environ.get("GVF_TEST_REQUIRE_PROGRAMS") else pytest.skip(reason)


def free_port():
    """One that the system picked could go to any other socket before the server binds it, or while that restarts."""
    for port in _PORTS:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    pytest.fail("no port is free")


def wait_for(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def clean_environment(**extra):
    return {key: value for key, value in os.environ.items() if not key.startswith("GVF_")} | extra


class _ForkedGvf(_FORKS.Process):
    """`gvf ARGUMENTS`, forked from a process that has loaded the libraries and kernels. It is used like a `Popen`."""

    def __init__(self, arguments, log, environment):
        super().__init__(daemon=True)
        self.arguments, self.log, self.environment = arguments, log, environment
        self.start()

    def run(self):
        from gvf.api.cli.main import app

        with self.log.open("a") as log:
            os.dup2(log.fileno(), sys.stderr.fileno())
        os.environ.clear()
        os.environ.update(self.environment)
        app(self.arguments)

    def poll(self):
        return self.exitcode

    def send_signal(self, number):
        os.kill(self.pid, number)

    def wait(self, seconds=None):
        self.join(seconds)
        assert self.exitcode is not None, f"still running after {seconds} s"


class Process:
    process = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        self.process.wait(40)

    @contextlib.contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


class Server(Process):
    """Keeps its port across restarts, so that a client can find it again."""

    def __init__(self, folder, store=None, *flags, env=None):
        self.store, self.flags, self.env = store or f"sqlite:///{folder}/gvf.db", flags, env or {}
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._log = folder / f"server-{self.port}.log"
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)

    @property
    def log(self):
        """What the running process, or else the last one, has logged."""
        return self._log.read_text()

    def start(self, until="ready", *, forked=True):
        """A fork saves the seconds that a new interpreter spends on imports."""
        arguments = ["serve", "--port", str(self.port), "--store", self.store, *self.flags]
        environment = clean_environment(**self.env)
        with self._log.open("w") as log:
            if forked:
                self.process = _ForkedGvf(arguments, self._log, environment)
            else:
                self.process = subprocess.Popen([GVF, *arguments], stderr=log, env=environment)
        return self.wait_for_event("listening").wait_for_event(until) if until else self

    def wait_for_event(self, event):
        def logged():
            assert self.process.poll() is None, self.log
            return re.search(f'event="?{event}', self.log)

        wait_for(logged, f"the server to log {event!r}")
        return self

    def socket_url(self, horde):
        return f"ws://127.0.0.1:{self.port}/v1/hordes/{horde}/stream"


class Redis(Process):
    def __init__(self, folder, *options):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self._command = [require("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--dir", str(folder)]
        self._command += ["--save", "", "--appendonly", "yes", *options]
        self.client = redis.Redis(port=self.port, host="127.0.0.1", retry=None)

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        wait_for(self._answers, "Redis")
        return self

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False
