"""Questions about logged transitions, which learn nothing."""

from fastapi import APIRouter, Request, Response

from gvf.api import analysis_schemas as schemas
from gvf.api.bodies import json_response, read_json
from gvf.api.names import GvfName, HordeName
from gvf.api.openapi import body
from gvf.api.planes import control_plane

router = APIRouter(prefix="/v1/hordes/{horde}/gvfs/{gvf}", tags=["analysis"])


@router.post("/evaluate", response_model=schemas.Evaluation, openapi_extra=body(schemas.Logged))
async def evaluate(request: Request, horde: HordeName, gvf: GvfName) -> Response:
    """Importance-sampling estimates of the GVF's value at the episodes' first states. Learns nothing."""
    return json_response(await control_plane(request).evaluate(horde, gvf, await read_json(request)))


@router.post("/stability", response_model=schemas.Stability, openapi_extra=body(schemas.Logged))
async def stability(request: Request, horde: HordeName, gvf: GvfName) -> Response:
    """Whether the GVF's learner diverges, from its key matrix as an average per step. Learns nothing."""
    return json_response(await control_plane(request).stability(horde, gvf, await read_json(request)))
