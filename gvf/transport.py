"""The client's HTTP and websocket connections, with the retries that carry it through a restart."""

import json
import logging
import ssl
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, BinaryIO, TypeVar
from urllib.parse import quote

import httpx
from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from gvf.errors import (
    Busy,
    Forbidden,
    GvfError,
    InvalidInput,
    NotFound,
    TooLarge,
    Unauthorized,
    Unavailable,
    expected,
    from_problem,
    shown,
)
from gvf.limits import check_name

_T = TypeVar("_T")
# A handshake that stalls, as it can on a proxy's TLS tickets, is better begun again.
_HANDSHAKE_SECONDS = 5.0
_GATEWAY_ERRORS: dict[int, type[GvfError]] = {kind.status: kind for kind in (Unauthorized, Forbidden, TooLarge, Busy)}
_GATEWAY_ERRORS |= dict.fromkeys((502, 503, 504), Unavailable)
_log = logging.getLogger("gvf")


def segment(field: str, name: str) -> str:
    return quote(check_name(field, name), safe="")


class Transport:
    def __init__(self, url: str, token: str | None, timeout: float, retry_for: float, ca_file: str | None) -> None:
        if not _is_address(url):
            raise expected("url", "an address such as http://127.0.0.1:8000", url)
        if token and not (token.isascii() and token.isprintable()):
            raise InvalidInput("token: expected visible ASCII characters; does it end with a line break?")
        self._url, self.timeout, self._retry_for = url.rstrip("/"), timeout, retry_for
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._tls = ssl.create_default_context(cafile=ca_file) if url.startswith("https") else None
        verify = self._tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Plain HTTP need not load any certificates.
        # A lab's proxy variables are meant for the internet, and would break the way to a robot's own server.
        self._http = httpx.Client(headers=self._headers, timeout=timeout, verify=verify, trust_env=False)

    def close(self) -> None:
        self._http.close()

    def request(self, method: str, path: str, body: bytes | None = None, **query: Any) -> Any:
        may_be_done = False

        def attempt() -> Any:
            nonlocal may_be_done
            url, headers = self._url + path, {"Content-Type": "application/json"}
            try:
                return _decoded(self._http.request(method, url, content=body, params=query, headers=headers))
            except NotFound:
                if method == "DELETE" and may_be_done:  # An attempt whose reply was lost removed it.
                    return None
                raise
            except httpx.TransportError as error:
                may_be_done |= not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                raise

        return self.retrying(attempt)

    def upload(self, path: str, file: BinaryIO, **query: Any) -> None:
        def attempt() -> None:
            file.seek(0)
            _decoded(self._http.put(self._url + path, content=file, params=query))

        self.retrying(attempt)

    def download(self, path: str, file: BinaryIO) -> None:
        def attempt() -> None:
            file.seek(0)
            file.truncate()
            with self._http.stream("GET", self._url + path) as response:
                if not response.is_success or response.headers.get("Content-Type") != "application/octet-stream":
                    raise _refusal(response.status_code, response.read())
                file.writelines(response.iter_bytes())

        self.retrying(attempt)

    def open_socket(self, path: str, owner: ExitStack) -> ClientConnection:
        try:
            opening = connect(
                "ws" + self._url.removeprefix("http") + path,
                additional_headers=self._headers,
                ssl=self._tls,
                proxy=None,
                compression=None,
                max_size=None,
                open_timeout=min(self.timeout, _HANDSHAKE_SECONDS),
                close_timeout=1,
            )
            return owner.enter_context(opening)
        except InvalidStatus as error:
            raise _refusal(error.response.status_code, bytes(error.response.body)) from None

    def retrying(self, attempt: Callable[[], _T]) -> _T:
        deadline, pause = None, 0.02
        while True:
            try:
                return attempt()
            except (Unavailable, httpx.TransportError, WebSocketException, ConnectionError) as error:
                if "CERTIFICATE_VERIFY_FAILED" in str(error):  # Waiting will not mend it.
                    raise Unavailable(f"cannot trust {self._url}: {error}; `ca_file` names who signed it") from error
                if deadline is None:
                    deadline = time.monotonic() + self._retry_for
                    _log.warning("%s: %s; trying again for up to %g s", self._url, error, self._retry_for)
                if time.monotonic() + pause > deadline:
                    if isinstance(error, Unavailable):
                        raise
                    raise Unavailable(f"cannot reach {self._url}: {error}") from error
            time.sleep(pause)
            pause = min(2 * pause, 0.5)


def _is_address(url: str) -> bool:
    try:
        parsed = httpx.URL(url)
    except (httpx.InvalidURL, TypeError):
        return False
    return url.startswith(("http://", "https://")) and bool(parsed.host)


def _decoded(response: httpx.Response) -> Any:
    if not response.is_success:
        raise _refusal(response.status_code, response.content)
    if response.status_code == 204:
        return None
    if (content := _json_object(response.content)) is None:
        raise _refusal(response.status_code, response.content)
    return content


def _refusal(status: int, body: bytes) -> GvfError:
    """The server's own error, or else what a gateway's status means, whatever its body."""
    problem = _json_object(body) or {}
    if problem.get("status") == status and "detail" in problem and status not in (502, 504):
        return from_problem(problem)
    answer = f"HTTP {status} {shown(body[:200].decode(errors='replace'))}"
    if status in _GATEWAY_ERRORS:
        return _GATEWAY_ERRORS[status](answer)
    return GvfError(f"expected a gvf server's reply, got {answer}; is the url right, or a login page in the way?")


def _json_object(body: bytes) -> dict[str, Any] | None:
    try:
        content = json.loads(body)
    except ValueError:
        return None
    return content if isinstance(content, dict) else None
