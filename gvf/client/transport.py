"""The way to one server: its address and credentials, HTTP, and the retries that carry a call through a restart."""

import logging
import math
import socket
import ssl
import time
import weakref
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import AbstractContextManager, closing, suppress
from numbers import Real
from typing import Any, BinaryIO, TypeVar
from urllib.parse import quote

import httpx

from gvf.client.deadlines import deadline_in, in_background, seconds_until
from gvf.client.forks import ForkAware, close_in_children
from gvf.client.refusals import json_object, refusal
from gvf.client.tls import tls_context
from gvf.errors import GvfError, InvalidInput, NotFound, Unavailable, expected
from gvf.limits import check_name

_T = TypeVar("_T")
CONNECT_SECONDS = 5.0
"""A connection that takes longer to open is better begun again."""
NETWORK_ERRORS = (httpx.RequestError, ConnectionError, TimeoutError)
LATE = "it did not answer in time"
_PATIENCE_SECONDS = 5.0
_STARTING_SECONDS = 60.0
"""How long a server that is starting holds a request."""
log = logging.getLogger("gvf")


class DeadLink(ConnectionError):
    """This connection leads nowhere, though the server may be well."""


def segment(field: str, name: str) -> str:
    return quote(check_name(field, name), safe="")


def check_seconds(field: str, seconds: Any) -> float:
    if not isinstance(seconds, Real) or not float(seconds) >= 0:
        raise expected(field, "a number of seconds, 0 or more", seconds)
    return float(seconds)


def longer(pause: float) -> float:
    """The next pause between attempts."""
    return min(max(2 * pause, 0.02), 0.5)


class Transport(ForkAware):
    def __init__(
        self, url: str, token: str | None, timeout: float | None, retry_for: float, ca_file: str | None
    ) -> None:
        if not _is_address(url):
            raise expected("url", "an address such as http://127.0.0.1:8000", url)
        if token and not (token.isascii() and token.isprintable()):
            raise InvalidInput("token: expected visible ASCII characters; does it end with a line break?")
        self.url, self.retry_for = url.rstrip("/"), check_seconds("retry_for", retry_for)
        self.timeout = _STARTING_SECONDS + retry_for if timeout is None else check_seconds("timeout", timeout)
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.tls = tls_context(ca_file) if url.startswith("https") else None
        self._shown_url = str(httpx.URL(self.url).copy_with(userinfo=b""))
        self._has_warned = False
        self._is_closed = False
        # Plain HTTP need not load any certificates.
        self._verify = self.tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._after_fork()
        self._watch_for_forks()

    def close(self) -> None:
        """It also ends the calls of other threads, which would otherwise hold up the program's exit."""
        self._is_closed = True
        with suppress(InvalidStateError):
            self._closing.set_result(None)
        for reference in self._sockets.valuerefs():
            with suppress(OSError):  # Only a shutdown wakes a thread that is reading.
                if connection := reference():
                    connection.shutdown(socket.SHUT_RDWR)
        self._http.close()

    def check_open(self) -> None:
        if self._is_closed:
            raise GvfError("this client is closed")

    def wait_until(self, deadline: float, future: "Future[Any]") -> None:
        if future not in wait([future, self._closing], seconds_until(deadline), FIRST_COMPLETED).done:
            self.check_open()
            raise TimeoutError

    def deadline(self) -> AbstractContextManager[float]:
        return deadline_in(self.timeout)

    def request(self, method: str, path: str, body: bytes | None = None, **query: Any) -> Any:
        may_be_done = False
        # A quick question that is not answered is asked again, on a new connection. Other work may take long.
        patience = _PATIENCE_SECONDS if method == "GET" or path.endswith(("/predict", "/act")) else math.inf

        def exchange(seconds: float) -> Any:
            with closing(self.open(method, path, body, query, seconds)) as response:
                return _decoded(response)

        def attempt(deadline: float) -> Any:
            nonlocal may_be_done, patience
            # httpx's timeouts are for each read, and leave out the look-up of a name.
            answer = in_background(lambda: exchange(min(seconds_until(deadline), patience)))
            self.wait_until(deadline, answer)
            try:
                return answer.result()
            except NotFound:
                if method == "DELETE" and may_be_done:  # An attempt whose reply was lost removed it.
                    return None
                raise
            except httpx.TransportError as error:
                may_be_done |= not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                if isinstance(error, httpx.TimeoutException):
                    patience *= 2
                    raise DeadLink(LATE) from None
                raise

        return self.retrying(attempt)

    # A snapshot takes as long as its size needs, so the timeout is for each silence.
    def upload(self, path: str, file: BinaryIO, **query: Any) -> None:
        def attempt(_: float) -> None:
            file.seek(0)
            with closing(self.open("PUT", path, file, query, self.timeout)) as response:
                _decoded(response)

        self.retrying(attempt)

    def download(self, path: str, file: BinaryIO) -> None:
        def attempt(_: float) -> None:
            file.seek(0)
            file.truncate()
            with closing(self.open_stream(path, "application/octet-stream", {}, self.timeout)) as response:
                file.writelines(response.iter_bytes())

        self.retrying(attempt)

    def open(
        self, method: str, path: str, body: bytes | BinaryIO | None, query: dict[str, Any], silence: float
    ) -> httpx.Response:
        """A response whose body is still to be read. It fails when the server is silent for `silence` seconds."""
        self.check_open()
        headers = {"Content-Type": "application/json"} if isinstance(body, bytes) else {}
        timeout = httpx.Timeout(min(silence, 1e6), connect=min(silence, CONNECT_SECONDS))
        request = self._http.build_request(
            method, self.url + path, content=body, params=query, headers=headers, timeout=timeout
        )
        request.extensions["trace"] = self._note_socket
        return self._http.send(request, stream=True)

    def open_stream(self, path: str, media_type: str, query: dict[str, Any], silence: float) -> httpx.Response:
        response = self.open("GET", path, None, query, silence)
        if not response.is_success or not response.headers.get("Content-Type", "").startswith(media_type):
            with closing(response):
                raise refusal(response.status_code, response.read())
        return response

    def retrying(self, attempt: Callable[[float], _T]) -> _T:
        """Try, with the call's deadline, until that passes or `retry_for` seconds after the first failure."""
        with self.deadline() as deadline:
            last_try, pause = math.inf, 0.0
            while True:
                try:
                    result = attempt(deadline)
                except (Unavailable, *NETWORK_ERRORS) as error:
                    failure = self.explain(error)
                    if "CERTIFICATE_VERIFY_FAILED" in str(error):  # Waiting will not mend it.
                        last_try = 0.0
                    elif not isinstance(error, DeadLink):
                        last_try = min(last_try, time.monotonic() + self.retry_for)
                except GvfError as error:
                    raise error.with_traceback(None) from None
                else:
                    self._has_warned = False
                    return result
                self.check_open()
                pause = longer(pause)
                if time.monotonic() + pause > min(last_try, deadline):
                    raise failure.with_traceback(None) from None
                if not self._has_warned:
                    log.warning("%s; trying again", failure)
                    self._has_warned = True
                time.sleep(pause)

    def explain(self, error: Exception) -> GvfError:
        if isinstance(error, GvfError):
            return error
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return Unavailable(f"cannot trust {self._shown_url}: {error}; `ca_file` names who signed it")
        is_late = isinstance(error, TimeoutError | httpx.TimeoutException)
        cause = LATE if is_late else str(error) or "the connection broke"
        return Unavailable(f"cannot reach {self._shown_url}: {cause}")

    def _note_socket(self, event: str, details: dict[str, Any]) -> None:
        """httpx shows a socket before its first response only to a request's `trace`."""
        if event in ("connection.connect_tcp.complete", "connection.start_tls.complete"):
            connection = details["return_value"].get_extra_info("socket")
            self._sockets[id(connection)] = connection
            close_in_children(connection)

    def _after_fork(self) -> None:
        self._closing: Future[None] = Future()
        self._sockets: weakref.WeakValueDictionary[int, socket.socket] = weakref.WeakValueDictionary()
        pool = httpx.Limits(max_connections=None)  # Each subscription keeps one.
        # A lab's proxy variables are meant for the internet, and would break the way to a robot's own server.
        self._http = httpx.Client(headers=self.headers, verify=self._verify, trust_env=False, limits=pool)


def _is_address(url: str) -> bool:
    try:
        parsed = httpx.URL(url)
    except (httpx.InvalidURL, TypeError):
        return False
    return url.startswith(("http://", "https://")) and bool(parsed.host) and (parsed.port or 0) < 2**16


def _decoded(response: httpx.Response) -> dict[str, Any] | None:
    content = json_object(response.read())
    if not response.is_success or (content is None and response.status_code != 204):
        raise refusal(response.status_code, response.content)
    return content
