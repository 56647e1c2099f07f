"""Names in paths. A GVF may be called `imu/x`, so routes match the path as sent and decode each name after."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import Path
from pydantic import AfterValidator
from starlette.types import ASGIApp, Receive, Scope, Send

HordeName = Annotated[str, Path(examples=["robot"]), AfterValidator(unquote)]
GvfName = Annotated[str, Path(examples=["front_soon"]), AfterValidator(unquote)]
PolicyName = Annotated[str, Path(examples=["straight"]), AfterValidator(unquote)]
StreamName = Annotated[str, Path(examples=["default"]), AfterValidator(unquote)]


class KeepPathEncoded:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            scope["path"] = scope["raw_path"].decode(errors="replace")
        await self._app(scope, receive, send)
