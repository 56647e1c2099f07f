"""Subscriptions, as Server-Sent Events."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from gvf.api.names import HordeName
from gvf.api.planes import data_plane
from gvf.service.alarm_subscriptions import AlarmSubscription
from gvf.service.dataplane import DataPlane
from gvf.service.subscriptions import Subscription

router = APIRouter(prefix="/v1/hordes/{horde}", tags=["learning"])
SCOPE_KEY = "gvf.subscription"
"""Where a request's scope holds its subscription, so that a server that stops can end it."""
_MEDIA_TYPE = "text/event-stream"
_HEADERS = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}  # nginx would hold events back.
_HEARTBEAT_SECONDS = 4.0
_Either = Subscription | AlarmSubscription
EVENTS: dict[int | str, dict[str, Any]] = {200: {"content": {_MEDIA_TYPE: {}}}}
Limit = Annotated[int | None, Query(ge=1, le=10**9, examples=[1])]  # `/docs` waits for the end.


@router.get("/events", response_class=Response, responses=EVENTS)
async def subscribe(
    request: Request,
    horde: HordeName,
    gvfs: Annotated[list[str] | None, Query()] = None,
    stream: str = "",
    detail: bool = False,
    limit: Limit = None,
) -> Response:
    """Each stream's latest `{"stream", "predictions", "updated_at"}`, and then its new ones, up to `limit` in all."""
    plane = data_plane(request)
    return EventStream(plane, plane.subscribe(horde, gvfs or (), stream or None, detail), limit)


class EventStream(Response):
    """Holds the subscription for exactly as long as the response lasts."""

    def __init__(self, plane: DataPlane, subscribing: AbstractAsyncContextManager[_Either], limit: int | None) -> None:
        super().__init__()
        self._plane, self._subscribing, self._limit = plane, subscribing, limit

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._subscribing as subscription:
            scope[SCOPE_KEY] = subscription
            lines = _lines(self._plane, subscription, self._limit)
            await StreamingResponse(lines, 200, _HEADERS, _MEDIA_TYPE)(scope, receive, send)


async def _lines(plane: DataPlane, subscription: _Either, left: int | None) -> AsyncIterator[bytes]:
    yield b": subscribed\n\n"  # Some proxies send no headers before the first byte of the body.
    while not subscription.has_ended and left != 0:
        events = (await subscription.next_events(_HEARTBEAT_SECONDS))[:left]
        if left is not None:
            left -= len(events)
        yield b"".join(b"data: %b\n\n" % event for event in events) or b":\n\n"
        if not events and plane.may_be_stale:  # Subscribing again may reach the server that has taken over.
            return
