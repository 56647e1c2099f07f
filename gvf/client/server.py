"""A server, as the place where hordes are opened."""

from __future__ import annotations

import os
import weakref
from pathlib import Path
from typing import TYPE_CHECKING

from gvf.client.closing import closing_since
from gvf.client.feed import Feed
from gvf.client.horde import RemoteHorde, horde_path
from gvf.client.subscription import Subscription
from gvf.client.transport import Transport, check_seconds
from gvf.spec.source import SpecSource

if TYPE_CHECKING:
    from typing import Self

DEFAULT_URL = "http://127.0.0.1:8000"


def connect(
    url: str = DEFAULT_URL,
    *,
    token: str | None = None,
    timeout: float | None = None,
    retry_for: float = 30.0,
    ca_file: str | None = None,
) -> Client:
    """Reach a server. A call that fails in passing is sent again for `retry_for` seconds.

    No call takes longer than `timeout` in all, which by default is a minute more than `retry_for`.
    """
    return Client(Transport(url, token, timeout, retry_for, ca_file))


class Client:
    """What `gvf.connect` returns."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._opened: weakref.WeakSet[RemoteHorde | Feed | Subscription] = weakref.WeakSet()
        """Held weakly, or a program that opens a horde for each job would keep a socket for each."""

    @property
    def timeout(self) -> float:
        """The seconds that a call may take in all. A robot can shorten it once its horde is set up."""
        return self._transport.timeout

    @timeout.setter
    def timeout(self, seconds: float) -> None:
        self._transport.timeout = check_seconds("timeout", seconds)

    def horde(self, name: str, spec: SpecSource | None = None, *, replace: bool = False) -> RemoteHorde:
        """Open a horde. A spec creates it or is merged into it, so a robot can send one at every boot."""
        horde = RemoteHorde(self._transport, name, self._opened.add)
        if spec is None:
            horde.info()
        else:
            horde.update(spec, replace=replace)
        self._opened.add(horde)
        return horde

    def hordes(self) -> list[str]:
        """Their names."""
        return [horde["name"] for horde in self._transport.request("GET", "/v1/hordes")["hordes"]]

    def delete(self, name: str) -> None:
        """Delete a horde, with all that it has learned."""
        self._transport.request("DELETE", horde_path(name))

    def restore(self, name: str, path: str | os.PathLike[str], *, replace: bool = False) -> RemoteHorde:
        """Create a horde from a snapshot file. Discarding one that exists needs `replace`."""
        with Path(path).open("rb") as file:
            self._transport.upload(f"{horde_path(name)}/snapshot", file, replace=replace)
        return self.horde(name)

    def close(self) -> None:
        """Close its connections, and the hordes that it opened. Other threads' calls end with an error."""
        try:
            with closing_since():
                for opened in list(self._opened):
                    opened.close()
        finally:
            self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
