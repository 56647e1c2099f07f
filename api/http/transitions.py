"""Transitions in and predictions out, over HTTP."""

from fastapi import APIRouter, Request, Response

from gvf.api import schemas
from gvf.api.bodies import JSON, json_response, read_body
from gvf.api.names import HordeName
from gvf.api.openapi import body
from gvf.api.planes import address_of, data_plane

router = APIRouter(prefix="/v1/hordes/{horde}", tags=["learning"])


@router.post("/transitions", response_model=schemas.Learned, openapi_extra=body(schemas.Transitions))
async def post_transitions(request: Request, horde: HordeName) -> Response:
    """Learn from a batch, in order. The websocket at `/v1/hordes/{horde}/stream` takes the same request."""
    reply = await data_plane(request).learn(horde, await read_body(request), JSON, address_of(request))
    return Response(reply, media_type="application/json")


@router.post("/predict", response_model=schemas.Answer, openapi_extra=body(schemas.Question))
async def predict(request: Request, horde: HordeName) -> Response:
    """The predictions for any observation. Changes nothing."""
    return json_response(await data_plane(request).predict(horde, await read_body(request), JSON))


@router.get("/predictions", response_model=schemas.Latest)
async def latest_predictions(
    request: Request, horde: HordeName, stream: str = "default", detail: bool = False
) -> Response:
    """The latest predictions given to a stream."""
    return json_response(await data_plane(request).predictions(horde, stream, detail))
