"""Giving up slow work whose client has gone, which uvicorn would carry through to the end."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.types import Message

_T = TypeVar("_T")


async def unless_hung_up(work: Awaitable[_T], coming: asyncio.Future[Message]) -> _T:
    """`coming` is the connection's next message. If that is its end, this cancels `work` and raises."""
    working = asyncio.ensure_future(work)
    either: list[asyncio.Future[Any]] = [working, coming]
    try:
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not working.done() and coming.result()["type"].endswith(".disconnect"):
            raise ClientDisconnect
        return await working
    finally:
        working.cancel()


async def while_connected(request: Request, work: Awaitable[_T]) -> _T:
    """For a request whose body has been read."""
    coming = asyncio.ensure_future(request.receive())
    try:
        return await unless_hung_up(work, coming)
    finally:
        coming.cancel()
