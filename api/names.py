"""Names in paths. A GVF may be called `imu/x`, so routes match the path as sent and decode each name after."""

import re
from typing import Annotated
from urllib.parse import unquote

from fastapi import Path
from pydantic import AfterValidator
from starlette.types import ASGIApp, Receive, Scope, Send

# The examples of `/docs` teach this horde made-up steps and then delete it, so it has a name that no real one would.
HordeName = Annotated[str, Path(examples=["api-docs-scratch"]), AfterValidator(unquote)]
GvfName = Annotated[str, Path(examples=["reward_if_slow"]), AfterValidator(unquote)]
PolicyName = Annotated[str, Path(examples=["driver"]), AfterValidator(unquote)]
StreamName = Annotated[str, Path(examples=["default"]), AfterValidator(unquote)]

# nginx decodes a path when it takes a prefix off, so the name's own slashes arrive bare.
_SPLIT_NAME = re.compile(
    r"(/v1/hordes/[^/]+/(?:gvfs|policies|streams)/)(.*?[^/])(/(?:reset|weights|evaluate|stability|act|improve|rollback))?"
)


class KeepPathEncoded:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            path = scope["raw_path"].decode(errors="replace")
            if parts := _SPLIT_NAME.fullmatch(path):
                path = parts[1] + parts[2].replace("/", "%2F") + (parts[3] or "")
            scope["path"] = path
        await self._app(scope, receive, send)
