"""The horde's model: simulating plans, choosing one, and fitting it now."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from gvf.api import schemas
from gvf.api.bodies import JSON, json_response, read_json
from gvf.api.hanging_up import while_connected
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
    simulating = control_plane(request).simulate(horde, await read_json(request), JSON.dump_plans)
    return Response(await while_connected(request, simulating), media_type="application/json")


@router.post("/choose", response_model=schemas.Chosen, openapi_extra=body(schemas.Goal))
async def choose(request: Request, horde: HordeName) -> Response:
    """The plan of least expected cost among those that are safe enough, from the stream's latest reading.

    It only advises, and changes nothing. The websocket at `/v1/hordes/{horde}/stream` takes `{"choose": request}`.
    """
    choosing = control_plane(request).choose(horde, await read_json(request))
    return json_response(await while_connected(request, choosing))
