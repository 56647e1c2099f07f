"""A horde's alarms: listing them, following them, and acknowledging one."""

from fastapi import APIRouter, Request, Response

from gvf.api import alarm_schemas
from gvf.api.bodies import json_response, read_json
from gvf.api.http.events import EVENTS, EventStream, Limit
from gvf.api.names import HordeName
from gvf.api.openapi import body
from gvf.api.planes import control_plane, data_plane

router = APIRouter(prefix="/v1/hordes/{horde}/alarms", tags=["alarms"])


@router.get("", response_model=alarm_schemas.Alarms)
async def list_alarms(request: Request, horde: HordeName, stream: str | None = None) -> Response:
    """Those that are on, and the latest 1,000 that have ended, oldest first."""
    return json_response({"alarms": await control_plane(request).alarms(horde, stream)})


@router.get("/events", response_class=Response, responses=EVENTS)
async def follow_alarms(request: Request, horde: HordeName, stream: str = "", limit: Limit = None) -> Response:
    """Events of `{"alarms"}`: first the whole list, and then those that begin, change or end, up to `limit` in all."""
    plane = data_plane(request)
    return EventStream(plane, plane.subscribe_alarms(horde, stream or None), limit)


@router.post("/acknowledge", status_code=204, openapi_extra=body(alarm_schemas.Acknowledgement))
async def acknowledge(request: Request, horde: HordeName) -> None:
    """Say that what an alarm saw is normal now. If it is on, it ends. Sending this again does no harm."""
    await control_plane(request).acknowledge(horde, await read_json(request))
