"""Transitions in and predictions out, over HTTP."""

from fastapi import APIRouter, Request, Response

from gvf.api import schemas
from gvf.api.bodies import decode_json, json_response, read_body
from gvf.api.calls import answer, hosted_horde, run
from gvf.api.names import HordeName
from gvf.api.openapi import body

router = APIRouter(prefix="/v1/hordes/{horde}", tags=["learning"])


@router.post("/transitions", response_model=schemas.Learned, openapi_extra=body(schemas.Transitions))
async def post_transitions(request: Request, horde: HordeName) -> Response:
    """Learn from a batch, in order. The websocket at `/v1/hordes/{horde}/stream` takes the same request."""
    batch = await read_body(request)  # It is parsed in the horde's thread, where a long one holds up no other.
    hosted = await hosted_horde(request, horde)
    return await run(hosted, lambda engine: json_response(hosted.learn(engine, decode_json(batch)).as_json()))


@router.post("/predict", response_model=schemas.Answer, openapi_extra=body(schemas.Question))
async def predict(request: Request, horde: HordeName) -> Response:
    """The predictions for any observation. Changes nothing."""
    question = await read_body(request)
    return await answer(request, horde, lambda engine: engine.predict(decode_json(question)))


@router.get("/predictions", response_model=schemas.Latest)
async def latest_predictions(request: Request, horde: HordeName, stream: str = "default") -> Response:
    """The latest predictions given to a stream."""
    return await answer(request, horde, lambda engine: engine.predictions(stream))
