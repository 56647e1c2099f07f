"""TLS that a fork cannot catch halfway.

OpenSSL has locks for the whole process, and a child that inherits one held hangs at its first connection. So each call
into OpenSSL is made without blocking while forks are held off, and the waiting is done between the calls.
"""

import os
import select
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from gvf.client.deadlines import seconds_until
from gvf.client.forks import close_in_children, no_fork
from gvf.errors import expected

_T = TypeVar("_T")


def trusting(ca_file: str | Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=ca_file)
    # Python 3.13 turns this on. It refuses a CA with no key usage, which is what `openssl req -x509` makes.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def tls_context(ca_file: str | None) -> ssl.SSLContext:
    try:
        with no_fork():
            context = trusting(ca_file)
    except OSError:
        raise expected("ca_file", "a file of PEM certificates", ca_file) from None
    if hasattr(os, "fork"):
        context.__class__ = _Context  # A new context of that class would lack this Python's default settings.
    return context


class _Socket(ssl.SSLSocket):
    def do_handshake(self, block: bool = False) -> None:
        self._in_steps(super().do_handshake)

    def read(self, len: int = 1024, buffer: Any = None) -> bytes:
        """`recv` calls this."""
        return self._in_steps(super().read, len, buffer)

    def send(self, data: Any, flags: int = 0) -> int:
        return self._in_steps(super().send, data, flags)

    def shutdown(self, how: int) -> None:
        """`SSLSocket`'s own first turns TLS off, so another thread's next step could send plain text."""
        socket.socket.shutdown(self, how)

    def _in_steps(self, call: Callable[..., _T], *arguments: Any) -> _T:
        timeout = self.gettimeout()
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        self.setblocking(False)
        try:
            while True:
                try:
                    with no_fork():
                        return call(*arguments)
                except (ssl.SSLWantReadError, ssl.SSLWantWriteError) as error:
                    if timeout == 0:
                        raise
                    event = select.POLLIN if isinstance(error, ssl.SSLWantReadError) else select.POLLOUT
                (ready := select.poll()).register(self, event)
                if not ready.poll(1000 * seconds_until(deadline)):
                    raise TimeoutError("timed out")
        except ValueError:
            if self.fileno() < 0:  # Another thread closed it between two steps.
                raise ConnectionError("the connection was closed") from None
            raise
        finally:
            with suppress(OSError):
                self.settimeout(timeout)


class _Context(ssl.SSLContext):
    sslsocket_class = _Socket

    def wrap_socket(self, sock: socket.socket, *arguments: Any, **options: Any) -> ssl.SSLSocket:
        options["do_handshake_on_connect"] = False
        with no_fork():
            close_in_children(wrapped := super().wrap_socket(sock, *arguments, **options))
        try:
            wrapped.do_handshake()
        except BaseException:
            wrapped.close()
            raise
        return wrapped
