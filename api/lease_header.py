"""Marks the replies of a server that may have been replaced by its standby, whose predictions would then be stale."""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gvf.service.supervisor import Supervisor


class LeaseHeader:
    def __init__(self, app: ASGIApp, supervisor: Supervisor) -> None:
        self._app, self._supervisor = app, supervisor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start" and self._supervisor.lease_has_lapsed:
                # Behind a load balancer, a new connection may reach the server that took over.
                message["headers"] = [*message["headers"], (b"gvf-lease", b"lapsed"), (b"connection", b"close")]
            await send(message)

        await self._app(scope, receive, send_marked if scope["type"] == "http" else send)
