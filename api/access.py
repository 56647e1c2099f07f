"""Who may send a request, decided before any route sees it.

Any web page can make a browser reach a server on loopback, and CORS does not cover websockets. So `Origin`
must be the server's own, and a server on loopback answers only to loopback names, which defeats DNS
rebinding. A proxy's public name must be listed. On any other address there is a token, which a page cannot know.
"""

import hashlib
import hmac
import re

from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from gvf.api.problems import problem_response
from gvf.errors import Forbidden, Unauthorized, shown
from gvf.service.settings import Settings, is_loopback

READ_ONLY = "gvf.read_only"
"""In the scope of a request that came with the read-only token."""
_PROBES = ("/healthz", "/readyz")
# These hold no data, and a browser cannot put a token on the request that opens a page.
_PAGES = re.compile(r"/|/docs|/openapi\.json|/static/.*")
_CHANGES_NOTHING = re.compile(r"/v1/hordes/[^/]+/(predict|simulate|choose)|/dashboard/(plan|asked)")
_HOST = re.compile(r"(?:\[(?P<v6>[^\]]+)\]|(?P<name>[^:]+))(?::\d+)?")


class AccessControl:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._token, self._read_token = app, _digest(settings.token), _digest(settings.read_token)
        self._names = settings.host_names
        self._takes_any_host = not self._names and not is_loopback(settings.host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan" and scope["path"] not in _PROBES:
            try:
                self._check(scope)
            except Unauthorized as refusal:
                await problem_response(refusal)(scope, receive, send)
                return
        await self._app(scope, receive, send)

    def _check(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not (self._takes_any_host or is_loopback(_name(host)) or _name(host) in self._names):
            raise Forbidden(f"Host: expected a loopback name or one of --allowed-hosts, got {shown(host)}")
        if origin is not None:
            scheme, _, site = origin.lower().partition("://")
            # A proxy may put the server's address in `Host`, and leave its own in `Origin`.
            if scheme not in ("http", "https") or (site != host and _name(site) not in self._names):
                raise Forbidden(f"Origin: expected this server's own, got {shown(origin)}")
        if self._token and not (scope.get("method") in ("GET", "HEAD") and _PAGES.fullmatch(scope["path"])):
            self._check_token(scope, headers.get("authorization", ""), self._token)

    def _check_token(self, scope: Scope, authorization: str, token: bytes) -> None:
        scheme, _, credentials = authorization.partition(" ")
        sent = _digest(SecretStr(credentials.strip() if scheme.lower() == "bearer" else "")) or b""
        if hmac.compare_digest(sent, token):
            return
        if self._read_token is None or not hmac.compare_digest(sent, self._read_token):
            raise Unauthorized("Authorization: expected `Bearer TOKEN` with this server's token")
        method = scope.get("method", "GET")  # A websocket's has none. Its route refuses the frames that would learn.
        if method not in ("GET", "HEAD") and not (method == "POST" and _CHANGES_NOTHING.fullmatch(scope["path"])):
            raise Forbidden("Authorization: this token can only read")
        scope[READ_ONLY] = True


def _name(host: str) -> str:
    parts = _HOST.fullmatch(host)
    return (parts["v6"] or parts["name"]) if parts else ""


def _digest(token: SecretStr | None) -> bytes | None:
    """Digests have one length, so comparing them does not give away the token's."""
    return None if token is None else hashlib.sha256(token.get_secret_value().encode()).digest()
