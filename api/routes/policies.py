"""A horde's policies."""

from fastapi import APIRouter, Request, Response

from api import schemas
from api.bodies import read_json
from api.calls import answer
from api.names import HordeName, PolicyName
from api.openapi import body
from gvf.engine.acting import policy_named

router = APIRouter(prefix="/v1/hordes/{horde}/policies/{policy}", tags=["policies"])


@router.get("", response_model=schemas.NamedPolicy)
async def get_policy(request: Request, horde: HordeName, policy: PolicyName) -> Response:
    return await answer(
        request, horde, lambda engine: {"name": policy, "spec": policy_named(engine.state.plan.spec, policy).plain()}
    )


@router.post("/act", response_model=schemas.Action, openapi_extra=body(schemas.Situation))
async def act(request: Request, horde: HordeName, policy: PolicyName) -> Response:
    """Draw an action. Send it back, with its `behavior_prob`, in the transition that follows. Changes nothing."""
    situation = await read_json(request)
    return await answer(request, horde, lambda engine: engine.act(policy, situation))
