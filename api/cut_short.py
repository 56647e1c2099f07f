"""Answers a request that a stopping server has given up on. uvicorn would send 500, which no client sends again."""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gvf.api.problems import problem_response
from gvf.errors import Unavailable


class CutShort:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def send_noted(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        try:
            await self._app(scope, receive, send_noted if scope["type"] == "http" else send)
        except asyncio.CancelledError:
            if has_begun or scope["type"] != "http":
                raise
            refusal = Unavailable("the server stopped before it had finished with this request; send it again")
            await problem_response(refusal)(scope, receive, send)
