"""Requests over one websocket, which is opened again when it breaks or leads nowhere."""

import time
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

import msgpack

from gvf.client.deadlines import check_wanted, close_when_open, in_background
from gvf.client.transport import CONNECT_SECONDS, LATE, DeadLink, Transport
from gvf.client.websocket import WebSocket
from gvf.errors import Unavailable, from_problem
from gvf.replies import Reply

_PING_SECONDS = 0.5
_PATIENCE_SECONDS = 2.0


class Channel:
    """For one thread at a time, though any may close it."""

    def __init__(self, transport: Transport, path: str) -> None:
        self._transport, self._url = transport, "ws" + transport.url.removeprefix("http") + path
        self._socket: WebSocket | None = None
        # Opening outlives a call's deadline, so that calls shorter than a handshake connect in the end.
        self._opening: Future[WebSocket] | None = None
        self._patience = _PATIENCE_SECONDS
        self._names: Sequence[str] = ()
        self.unanswered = 0
        """How many requests have gone out of which it is not known whether they were learned."""

    def open(self, deadline: float) -> WebSocket:
        if (socket := self._socket) is None:
            self._transport.check_open()
            self._transport.wait_until(deadline, opening := self._begin_opening())
            self._opening = None
            socket = self._socket = opening.result()
        return socket

    def exchange(self, frame: bytes, deadline: float) -> Reply:
        """The frame's transitions must be numbered, since it may be sent twice."""
        reply = self.ask(frame, deadline)
        self._names = reply.get("names", self._names)
        return Reply.from_binary(reply, self._names)

    def ask(self, frame: bytes, deadline: float) -> dict[str, Any]:
        """The reply to any frame that can safely be sent twice."""
        if self._socket is None and self._opening is None:
            packed = self._ask_once(frame, deadline)
        else:
            try:
                packed = self._ask_once(frame, deadline)
            except ConnectionError:  # It may have broken long ago, which says nothing about the server now.
                packed = self._ask_once(frame, deadline)
        reply: dict[str, Any] = msgpack.unpackb(packed)
        if "error" in reply:
            if reply["error"]["status"] == Unavailable.status:
                self.unanswered += 1
                self.close()  # Behind a load balancer, a new socket may reach the server that took over.
            raise from_problem(reply["error"])
        return reply

    def close(self) -> None:
        self._close_socket()
        self._abandon_opening()

    def _ask_once(self, frame: bytes, deadline: float) -> bytes:
        is_sent = False
        try:
            socket = self.open(deadline)
            socket.send(frame)
            is_sent = True
            return self._await_reply(socket, deadline)
        except BaseException as error:
            self.unanswered += is_sent
            self._close_socket()  # Its reply may still come, and must not be taken for the next request's.
            if isinstance(error, OSError) and not isinstance(error, ConnectionError | TimeoutError):
                raise ConnectionError(str(error)) from None
            raise

    def _await_reply(self, socket: WebSocket, deadline: float) -> bytes:
        """A stalled server is waited for. The link is dead only if it answers no ping while a new one opens."""
        has_spare = False
        while (reply := socket.poll(min(deadline, time.monotonic() + _PING_SECONDS))) is None:
            if time.monotonic() >= deadline:
                raise TimeoutError
            self._transport.check_open()
            check_wanted()
            socket.ping()
            if time.monotonic() - socket.active_at < self._patience:
                has_spare = False
            elif has_spare:
                self._patience *= 2  # On a slow link, the ping may only be queued behind a long request.
                raise DeadLink("the connection fell silent")
            elif (spare := self._begin_opening()).done():
                has_spare = spare.exception() is None
                if not has_spare:
                    self._opening = None
        self._patience = _PATIENCE_SECONDS
        self._abandon_opening()
        return reply

    def _begin_opening(self) -> "Future[WebSocket]":
        if (opening := self._opening) is None:
            opening = self._opening = in_background(self._connect)
        return opening

    def _connect(self) -> WebSocket:
        try:
            return WebSocket(self._url, self._transport.headers, self._transport.tls, CONNECT_SECONDS)
        except TimeoutError:
            raise DeadLink(LATE) from None
        except OSError as error:  # No route, or no such name: the network may yet come up.
            raise ConnectionError(str(error)) from None

    def _close_socket(self) -> None:
        socket, self._socket = self._socket, None
        if socket:
            socket.close()

    def _abandon_opening(self) -> None:
        opening, self._opening = self._opening, None
        if opening:
            close_when_open(opening)
