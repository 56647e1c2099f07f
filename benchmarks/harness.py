"""Starts what a benchmark measures, and lays out its figures."""

import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from socket import create_server
from typing import Any, TypeVar

import httpx
import msgpack
import psutil
import redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry
from websockets.sync.client import ClientConnection, connect

_Name = TypeVar("_Name")
GVF = (str(Path(sys.executable).with_name("gvf")),)
CACHE_VARIABLE = "BENCHMARKS_CACHE"


@dataclass
class Server:
    url: str
    process: psutil.Process
    folder: Path

    def create(self, horde: str, spec: dict[str, Any]) -> AbstractContextManager[ClientConnection]:
        httpx.put(f"{self.url}/v1/hordes/{horde}", json=spec, timeout=120).raise_for_status()
        return self.open(horde)

    def open(self, horde: str) -> AbstractContextManager[ClientConnection]:
        return connect(f"ws{self.url[4:]}/v1/hordes/{horde}/stream", compression=None, max_size=None, proxy=None)

    @property
    def log(self) -> str:
        return (self.folder / "log").read_text()

    def wait_for(self, event: str) -> None:
        while not re.search(f'event="?{event}', self.log):
            if self.process.status() == psutil.STATUS_ZOMBIE:
                raise SystemExit(self.log)
            time.sleep(0.02)

    @property
    def megabytes(self) -> float:
        return self.process.memory_info().rss / 1e6


@contextmanager
def serving(*flags: str, store: str | None = None, until: str = "ready") -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = [*GVF, "serve", "--port", "0", *flags]
        with (folder / "log").open("w") as log:
            process = subprocess.Popen([*command, "--store", store or f"sqlite:///{folder}/gvf.db"], stderr=log)
        try:
            server = Server("", psutil.Process(process.pid), folder)
            server.wait_for("listening")
            server.url = re.findall(r"url=(\S+)", server.log)[0]
            server.wait_for(until)
            yield server
        finally:
            process.terminate()
            process.wait()


@dataclass
class Store:
    url: str
    megabytes: Callable[[], float]
    """What it takes up: SQLite's files, or Redis's memory."""


@contextmanager
def temporary_store(kind: str) -> Iterator[Store]:
    """An empty `sqlite` file, or a `redis` of its own that is set up as in deploy/redis.conf."""
    with tempfile.TemporaryDirectory() as name:
        if kind == "sqlite":
            yield Store(f"sqlite:///{name}/gvf.db", lambda: sum(f.stat().st_size for f in Path(name).iterdir()) / 1e6)
            return
        with create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        settings = Path(__file__).parents[1] / "deploy/redis.conf"
        command = ["redis-server", str(settings), "--bind", "127.0.0.1", "--port", str(port), "--dir", name]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            try:
                client: Any = redis.Redis("127.0.0.1", port, retry=Retry(ConstantBackoff(0.05), 200))
                client.ping()
                yield Store(f"redis://127.0.0.1:{port}/0", lambda: client.info("memory")["used_memory"] / 1e6)
            finally:
                process.terminate()


def round_trip(socket: ClientConnection, transitions: list[dict[str, Any]]) -> float:
    """Seconds to encode a request, send it, and decode its reply."""
    started = time.perf_counter()
    socket.send(msgpack.packb({"transitions": transitions}))
    reply = msgpack.unpackb(socket.recv())
    if "error" in reply:
        raise SystemExit(reply["error"]["detail"])
    return time.perf_counter() - started


def in_turns(contenders: Mapping[_Name, Iterator[float]], rounds: int) -> dict[_Name, float]:
    """Each one's median over the rounds, after one to warm up. They take turns, so that drift cancels."""
    results = [[next(timings) for timings in contenders.values()] for _ in range(1 + rounds)]
    return dict(zip(contenders, map(statistics.median, zip(*results[1:], strict=True)), strict=True))


def cache_folder() -> Path | None:
    """That of `--cache`, which reaches a section's process by its environment."""
    return Path(folder) if (folder := os.environ.get(CACHE_VARIABLE)) else None


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in (heads, *rows))
    return "\n".join([head, "|" + "---|" * len(heads), *body])


def prose(text: str) -> str:
    """Wrapped afresh. A blank line ends a paragraph, and a line that begins with "- " begins an item of a list."""

    def wrapped(part: str) -> str:
        line = " ".join(part.split())
        indent = "  " if line.startswith("- ") else ""
        return textwrap.fill(line, 120, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False)

    return "\n\n".join("\n".join(map(wrapped, re.split(r"\n *(?=- )", block))) for block in text.split("\n\n"))


def section(heading: str, method: str, *parts: str) -> str:
    """What a `measure` returns. `method` is `prose`, and the parts stand as they are."""
    return "\n\n".join([f"## {heading}", prose(method), *parts])


def machine() -> str:
    details = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", details.read_text()) if details.exists() else []
    memory = psutil.virtual_memory().total / 2**30
    return f"{os.cpu_count()} cores of {models[0] if models else platform.machine()}, {memory:.0f} GiB"
