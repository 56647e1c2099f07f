"""Starts what a benchmark measures, and reports figures beside their targets."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import msgpack
import psutil
from websockets.sync.client import ClientConnection, connect


@dataclass
class Server:
    url: str
    process: psutil.Process
    folder: Path

    def create(self, horde: str, spec: dict[str, Any]) -> AbstractContextManager[ClientConnection]:
        httpx.put(f"{self.url}/v1/hordes/{horde}", json=spec, timeout=120).raise_for_status()
        return connect(f"ws{self.url[4:]}/v1/hordes/{horde}/stream", compression=None, max_size=None, proxy=None)

    @property
    def megabytes(self) -> float:
        return self.process.memory_info().rss / 1e6


@contextmanager
def serving(*flags: str, store: str | None = None) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = [str(Path(sys.executable).with_name("gvf")), "serve", "--port", "0", *flags]
        with (folder / "log").open("w") as log:
            process = subprocess.Popen([*command, "--store", store or f"sqlite:///{folder}/gvf.db"], stderr=log)
        try:
            while "event=ready" not in (text := (folder / "log").read_text()):
                if process.poll() is not None:
                    raise SystemExit(text)
                time.sleep(0.05)
            yield Server(re.findall(r"url=(\S+)", text)[0], psutil.Process(process.pid), folder)
        finally:
            process.terminate()
            process.wait()


def round_trip(socket: ClientConnection, transitions: list[dict[str, Any]]) -> float:
    """Seconds to encode a request, send it, and decode its reply."""
    started = time.perf_counter()
    socket.send(msgpack.packb({"transitions": transitions}))
    reply = msgpack.unpackb(socket.recv())
    if "error" in reply:
        raise SystemExit(reply["error"]["detail"])
    return time.perf_counter() - started


def report(what: str, figure: str, target: str, is_met: bool) -> bool:
    print(f"{what:<44}{figure:<44}{target:<18}{'met' if is_met else 'MISSED'}")
    return is_met
