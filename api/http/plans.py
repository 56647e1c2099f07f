"""The horde's model: simulating plans, and fitting it now."""

from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from gvf.api import schemas
from gvf.api.bodies import JSON, json_response, read_json
from gvf.api.names import HordeName
from gvf.api.openapi import body
from gvf.api.planes import control_plane

router = APIRouter(prefix="/v1/hordes/{horde}", tags=["plans"])
_Wait = Annotated[float | None, Query(ge=0, description="Reply after this many seconds, even if it is not `done`.")]
_Ticket = Annotated[str | None, Query(description="From a reply that was not `done`, to go on waiting for that fit.")]


@router.post("/refit", response_model=schemas.Refitted)
async def refit(request: Request, horde: HordeName, wait: _Wait = None, ticket: _Ticket = None) -> Response:
    """Fit the model and the what-ifs to all that is stored, and reply when they are in use. Streams go on meanwhile."""
    return json_response(await control_plane(request).refit(horde, wait, ticket))


@router.post("/simulate", response_model=schemas.Simulated, openapi_extra=body(schemas.Plans))
async def simulate(request: Request, horde: HordeName) -> Response:
    """What the signals would do under each plan, from the stream's latest reading. Changes nothing."""
    reply = await control_plane(request).simulate(horde, await read_json(request), _encode)
    return Response(reply, media_type="application/json")


def _encode(answers: Iterable[dict[str, Any]]) -> bytes:
    """Plan by plan, since no other thread runs while one is encoded."""
    return b'{"plans":[%b]}' % b",".join(map(JSON.dump, answers))
