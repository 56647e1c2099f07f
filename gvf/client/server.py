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
    """Connect to a server, and return a `Client`.

    A call that fails for a reason that may pass is sent again for up to `retry_for` seconds. `timeout` is the longest
    that a call may take with all its retries. By default it is a minute more than `retry_for`.
    """
    return Client(Transport(url, token, timeout, retry_for, ca_file))


class Client:
    """A connection to a server, as `gvf.connect` returns it."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._opened: weakref.WeakSet[RemoteHorde | Feed | Subscription] = weakref.WeakSet()
        """Held weakly, or a program that opens a horde for each job would keep a socket for each."""

    @property
    def timeout(self) -> float:
        """The seconds that a call may take, with its retries. A robot can shorten this once its horde is set up."""
        return self._transport.timeout

    @timeout.setter
    def timeout(self, seconds: float) -> None:
        self._transport.timeout = check_seconds("timeout", seconds)

    def horde(self, name: str, spec: SpecSource | None = None, *, replace: bool = False) -> RemoteHorde:
        """Open the horde of this name.

        With a `spec`, the horde is created if it does not exist, and otherwise the spec is merged into it. So a robot
        can send its spec every time it starts.
        """
        horde = RemoteHorde(self._transport, name, self._opened.add)
        if spec is None:
            horde.info()
        else:
            horde.update(spec, replace=replace)
        self._opened.add(horde)
        return horde

    def hordes(self) -> list[str]:
        """List the names of the server's hordes."""
        return [horde["name"] for horde in self._transport.request("GET", "/v1/hordes")["hordes"]]

    def delete(self, name: str) -> None:
        """Delete a horde, with all that it has learned."""
        self._transport.request("DELETE", horde_path(name))

    def restore(self, name: str, path: str | os.PathLike[str], *, replace: bool = False) -> RemoteHorde:
        """Create a horde from a file that `save` wrote. To overwrite a horde that exists, give `replace=True`."""
        with Path(path).open("rb") as file:
            self._transport.upload(f"{horde_path(name)}/snapshot", file, replace=replace)
        return self.horde(name)

    def close(self) -> None:
        """Close the client, and the hordes that it opened. Calls that other threads are making end with an error."""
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
