"""A websocket that never waits longer than it is told.

The `websockets` library speaks the protocol, and the waiting is done here: its own client has no timeout on sending,
and passes each message through a second thread.
"""

import logging
import socket
import ssl
import time
from contextlib import suppress

from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.http11 import Response
from websockets.protocol import State
from websockets.uri import parse_uri

from gvf.client.deadlines import seconds_until
from gvf.client.forks import close_in_children
from gvf.client.refusals import refusal

_PIECE_BYTES = 2**16
_IDLE_SECONDS = 1.0
"""A socket that was used more lately is taken to be open, which spares a fast loop a system call at each step."""
_unheard = logging.Logger("gvf.websocket", logging.CRITICAL + 1)  # Whatever fails is raised, so it is not logged too.


class WebSocket:
    """It reads only while it is used. Left idle, it misses the server's pings and is closed."""

    def __init__(self, url: str, headers: dict[str, str], tls: ssl.SSLContext | None, seconds: float) -> None:
        uri, deadline = parse_uri(url), time.monotonic() + seconds
        self._protocol = ClientProtocol(uri, max_size=None, logger=_unheard)
        self._unsent, self._fragments = bytearray(), list[bytes]()
        self.active_at = time.monotonic()
        """When bytes last came, or a request's went."""
        self._socket = socket.create_connection((uri.host, uri.port), seconds)
        try:
            close_in_children(self._socket)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if tls:
                self._socket = tls.wrap_socket(self._socket, server_hostname=uri.host)
            self._shake_hands(headers, deadline)
        except BaseException:
            self._socket.close()
            raise

    def send(self, message: bytes) -> None:
        """Queue a message, for `poll` to send. It raises if the other side is known to have closed."""
        if time.monotonic() - self.active_at > _IDLE_SECONDS:
            self._socket.settimeout(0)
            with suppress(BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
                while self._protocol.state is State.OPEN:
                    self._receive()
        self._check_open()
        self._protocol.send_binary(message)
        self.active_at = time.monotonic()

    def ping(self) -> None:
        self._check_open()
        self._protocol.send_ping(b"")

    def poll(self, until: float) -> bytes | None:
        """Send what is queued, and wait for a message. None if there is none by `until`."""
        with suppress(TimeoutError):
            while time.monotonic() < until:
                self._check_open()
                self._transfer(until)
                message = None
                for frame in self._protocol.events_received():
                    if isinstance(frame, Frame) and frame.opcode in (Opcode.BINARY, Opcode.CONT):
                        self._fragments.append(bytes(frame.data))
                        if frame.fin:
                            message, self._fragments = b"".join(self._fragments), []
                if message is not None:
                    return message
        return None

    def close(self) -> None:
        """Does not wait for the other side. It also ends another thread's `poll`."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def __del__(self) -> None:
        """A horde that is no longer used need not be closed."""
        with suppress(AttributeError):  # It never connected.
            self._socket.close()

    def _shake_hands(self, headers: dict[str, str], deadline: float) -> None:
        request = self._protocol.connect()
        request.headers.update(headers)
        self._protocol.send_request(request)
        while self._protocol.state is State.CONNECTING and not self._protocol.handshake_exc:
            self._transfer(deadline)
        response = next(iter(self._protocol.events_received()), None)
        if isinstance(response, Response) and response.status_code != 101:
            raise refusal(response.status_code, bytes(response.body))
        self._check_open()

    def _transfer(self, deadline: float) -> None:
        """Send all that is unsent, and receive once."""
        self._unsent += b"".join(self._protocol.data_to_send())
        while self._unsent:
            self._socket.settimeout(seconds_until(deadline))
            del self._unsent[: self._socket.send(self._unsent[:_PIECE_BYTES])]
            if self._unsent:
                self.active_at = time.monotonic()
        self._socket.settimeout(seconds_until(deadline))
        self._receive()

    def _receive(self) -> None:
        if received := self._socket.recv(_PIECE_BYTES):
            self._protocol.receive_data(received)
        else:
            self._protocol.receive_eof()
        self.active_at = time.monotonic()

    def _check_open(self) -> None:
        if self._protocol.state is not State.OPEN:
            raise ConnectionError("the connection was closed")
