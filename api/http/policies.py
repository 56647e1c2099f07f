"""A horde's policies."""

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from gvf.api import schemas
from gvf.api.bodies import decode_json, json_response, read_body, read_json
from gvf.api.names import HordeName, PolicyName
from gvf.api.openapi import body
from gvf.api.planes import control_plane, data_plane

router = APIRouter(prefix="/v1/hordes/{horde}/policies/{policy}", tags=["policies"])
_IMPROVE_BODY = {"requestBody": body(schemas.Improve)["requestBody"] | {"required": False}}


@router.get("", response_model=schemas.NamedPolicy)
async def get_policy(request: Request, horde: HordeName, policy: PolicyName, version: int | None = None) -> Response:
    """For a searched policy, also the parameters of `version`, or of the current one, to act by locally."""
    return json_response(await control_plane(request).policy(horde, policy, version))


@router.post("/act", response_model=schemas.Action, openapi_extra=body(schemas.Choice))
async def act(request: Request, horde: HordeName, policy: PolicyName) -> Response:
    """Draw an action. Send it back, with its `behavior_prob`, in the transition that follows. Changes nothing."""
    return json_response(await data_plane(request).act(horde, policy, await read_json(request)))


@router.post("/improve", response_model=schemas.Improved, openapi_extra=_IMPROVE_BODY)
async def improve(request: Request, horde: HordeName, policy: PolicyName) -> Response:
    """Refit a searched policy to its episodes, and make that its current version. Streams go on meanwhile."""
    options = await run_in_threadpool(decode_json, await read_body(request) or b"{}")
    return json_response(await control_plane(request).improve(horde, policy, options))


@router.post("/rollback", response_model=schemas.NamedPolicy, openapi_extra=body(schemas.Rollback))
async def rollback(request: Request, horde: HordeName, policy: PolicyName) -> Response:
    """Make a kept version the current one. No version or episode is lost."""
    return json_response(await control_plane(request).roll_back(horde, policy, await read_json(request)))
