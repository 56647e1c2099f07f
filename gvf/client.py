"""A server's hordes, behind the same interface as `gvf.Horde`."""

import json
import os
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO, Self

import msgpack
import numpy as np
from numpy.typing import NDArray
from websockets.sync.client import ClientConnection

from gvf import wire
from gvf.errors import InvalidInput, Unavailable, from_problem
from gvf.interface import BaseHorde
from gvf.replies import Predictions, Reply
from gvf.spec.source import SpecSource, load_spec
from gvf.transport import Transport, segment

_PAGE = 1000


def connect(
    url: str = "http://127.0.0.1:8000",
    *,
    token: str | None = None,
    timeout: float = 60.0,
    retry_for: float = 30.0,
    ca_file: str | None = None,
) -> "Client":
    """Reach a server. A call that fails in passing is sent again for `retry_for` seconds."""
    return Client(Transport(url, token, timeout, retry_for, ca_file))


class Client:
    """What `gvf.connect` returns."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._opened: list[RemoteHorde] = []

    def horde(self, name: str, spec: SpecSource | None = None, *, replace: bool = False) -> "RemoteHorde":
        """Open a horde. A spec creates it or is merged into it, so a robot can send one at every boot."""
        horde = RemoteHorde(self._transport, name)
        if spec is None:
            horde.info()
        else:
            horde.update(spec, replace=replace)
        self._opened.append(horde)
        return horde

    def hordes(self) -> list[str]:
        return [horde["name"] for horde in self._transport.request("GET", "/v1/hordes")["hordes"]]

    def delete(self, name: str) -> None:
        self._transport.request("DELETE", _path(name))

    def restore(self, name: str, path: str | os.PathLike[str], *, replace: bool = False) -> "RemoteHorde":
        """Create a horde from a snapshot file. Discarding one that exists needs `replace`."""
        with Path(path).open("rb") as file:
            self._transport.upload(f"{_path(name)}/snapshot", file, replace=replace)
        return self.horde(name)

    def close(self) -> None:
        for horde in self._opened:
            horde.close()
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class RemoteHorde(BaseHorde):
    """What `Client.horde` returns. It is one run of one sender: a later one on a stream supersedes it."""

    def __init__(self, transport: Transport, name: str) -> None:
        super().__init__()
        self.name, self._transport, self._path = name, transport, _path(name)
        self._run = uuid.uuid4().hex
        self._socket: ClientConnection | None = None
        self._open = ExitStack()
        self._names: Sequence[str] = ()

    def predictions(self, stream: str = "default") -> Predictions:
        predictions: Predictions = self._request("GET", "/predictions", stream=stream)["predictions"]
        return predictions

    def info(self) -> dict[str, Any]:
        return {key: value for key, value in self._request("GET", "").items() if key != "name"}

    def update(self, spec: SpecSource, *, replace: bool = False) -> None:
        self._request("PUT", "", load_spec(spec), replace=replace)

    def gvf(self, name: str) -> dict[str, Any]:
        return dict(self._request("GET", _gvf_path(name)))

    def gvfs(self) -> list[dict[str, Any]]:
        gvfs: list[dict[str, Any]] = []
        while True:
            page = self._request("GET", "/gvfs", offset=len(gvfs), limit=_PAGE)
            gvfs += page["gvfs"]
            if len(gvfs) >= page["total"]:
                return gvfs

    def weights(self, name: str) -> NDArray[np.float64]:
        return np.array(self._request("GET", f"{_gvf_path(name)}/weights")["weights"], np.float64)

    def remove_gvf(self, name: str) -> None:
        self._request("DELETE", _gvf_path(name))

    def reset_gvf(self, name: str) -> None:
        self._request("POST", f"{_gvf_path(name)}/reset")

    def policy(self, name: str, *, version: int | None = None) -> dict[str, Any]:
        return dict(self._request("GET", _policy_path(name), **({} if version is None else {"version": version})))

    def improve(self, policy: str) -> dict[str, Any]:
        return dict(self._request("POST", f"{_policy_path(policy)}/improve", {"id": uuid.uuid4().hex}))

    def rollback(self, policy: str, version: int) -> None:
        self._request("POST", f"{_policy_path(policy)}/rollback", wire.plain({"version": version}))

    def pause(self) -> None:
        self._request("POST", "/pause")

    def resume(self) -> None:
        self._request("POST", "/resume")

    def drop_stream(self, stream: str) -> None:
        self._request("DELETE", f"/streams/{segment('stream', stream)}")

    def close(self) -> None:
        self._socket = None
        self._open.close()

    def _send(self, request: dict[str, Any]) -> Reply:
        frame = wire.pack(request | {"run": self._run, "precision": "float64"})
        return self._transport.retrying(lambda: self._exchange(frame))

    def _exchange(self, frame: bytes) -> Reply:
        try:
            self._socket = self._socket or self._transport.open_socket(f"{self._path}/stream", self._open)
            self._socket.send(frame)
            reply = msgpack.unpackb(self._socket.recv(self._transport.timeout))
        except BaseException as error:
            self.close()  # Its reply may still come, and must not be taken for the next request's.
            if isinstance(error, OSError):  # No route, or no such name: the network may yet come up.
                raise ConnectionError(str(error) or "timed out") from error
            raise
        if "error" in reply:
            if reply["error"]["status"] == Unavailable.status:
                self.close()  # Behind a load balancer, a new socket may reach the server that took over.
            raise from_problem(reply["error"])
        self._names = reply.get("names", self._names)
        return Reply.from_binary(reply, self._names)

    def _predict(self, request: dict[str, Any]) -> dict[str, Any]:
        return dict(self._request("POST", "/predict", wire.plain(request)))

    def _act(self, policy: str, request: dict[str, Any]) -> dict[str, Any]:
        return dict(self._request("POST", f"{_policy_path(policy)}/act", wire.plain(request)))

    def _analyse(self, analysis: str, name: str, request: dict[str, Any]) -> dict[str, Any]:
        return dict(self._request("POST", f"{_gvf_path(name)}/{analysis}", request))

    def _write_snapshot(self, file: BinaryIO) -> None:
        self._transport.download(f"{self._path}/snapshot", file)

    def _request(self, method: str, path: str, body: object = None, **query: Any) -> Any:
        try:
            encoded = None if body is None else json.dumps(body, default=repr, skipkeys=True).encode()
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"request: cannot be encoded: {error}") from error
        return self._transport.request(method, self._path + path, encoded, **query)


def _path(horde: str) -> str:
    return f"/v1/hordes/{segment('horde', horde)}"


def _policy_path(name: str) -> str:
    return f"/policies/{segment('policy', name)}"


def _gvf_path(name: str) -> str:
    return f"/gvfs/{segment('name', name)}"
