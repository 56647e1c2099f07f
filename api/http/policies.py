"""A horde's policies."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from gvf.api import schemas
from gvf.api.bodies import decode_json, json_response, read_body, read_json
from gvf.api.calls import answer, hosted_horde, ready_host, run
from gvf.api.concurrency import ConcurrencyLimit
from gvf.api.names import HordeName, PolicyName
from gvf.api.openapi import body
from gvf.engine.engine import Engine
from gvf.errors import TooLarge
from gvf.policy_search.fitting import Fit
from gvf.policy_search.reports import describe_policy
from gvf.policy_search.requests import earlier_reply
from gvf.service.memory import MemoryBudget, readable

router = APIRouter(prefix="/v1/hordes/{horde}/policies/{policy}", tags=["policies"])

# One at a time, so that memory stays bounded. A fit is a few large array operations, which let other threads run.
_fitter = ThreadPoolExecutor(1, thread_name_prefix="gvf-search")
_places = ConcurrencyLimit(16, "policies improving or waiting to")
_IMPROVE_BODY = {"requestBody": body(schemas.Improve)["requestBody"] | {"required": False}}


@router.get("", response_model=schemas.NamedPolicy)
async def get_policy(request: Request, horde: HordeName, policy: PolicyName, version: int | None = None) -> Response:
    """For a searched policy, also the parameters of `version`, or of the current one, to act by locally."""
    return await answer(request, horde, lambda engine: describe_policy(engine.state, policy, version))


@router.post("/act", response_model=schemas.Action, openapi_extra=body(schemas.Choice))
async def act(request: Request, horde: HordeName, policy: PolicyName) -> Response:
    """Draw an action. Send it back, with its `behavior_prob`, in the transition that follows. Changes nothing."""
    situation = await read_json(request)
    return await answer(request, horde, lambda engine: engine.act(policy, situation))


@router.post("/improve", response_model=schemas.Improved, openapi_extra=_IMPROVE_BODY)
async def improve(request: Request, horde: HordeName, policy: PolicyName) -> Response:
    """Refit a searched policy to its episodes, and make that its current version. Streams go on meanwhile."""
    options = await run_in_threadpool(decode_json, await read_body(request) or b"{}")

    def begin(engine: Engine) -> Fit | object:
        return earlier_reply(engine.state, policy, options) or engine.begin_improving(policy, options)

    with _places:
        fit = await run(await hosted_horde(request, horde), begin)
        if not isinstance(fit, Fit):
            return json_response(fit)
        await asyncio.wrap_future(_fitter.submit(_run_within, (await ready_host(request)).budget, fit))
        return await answer(request, horde, lambda engine: engine.finish_improving(fit))


@router.post("/rollback", response_model=schemas.NamedPolicy, openapi_extra=body(schemas.Rollback))
async def rollback(request: Request, horde: HordeName, policy: PolicyName) -> Response:
    """Make a kept version the current one. No version or episode is lost."""
    wanted = await read_json(request)

    def roll_back(engine: Engine) -> object:
        engine.roll_back(policy, wanted)
        return describe_policy(engine.state, policy)

    return await answer(request, horde, roll_back)


def _run_within(budget: MemoryBudget, fit: Fit) -> None:
    try:
        budget.reserve(fit, fit.bytes_needed)
    except TooLarge:
        raise TooLarge(
            f"memory: this fit would need an estimated {readable(fit.bytes_needed)}, which the budget of "
            f"{readable(budget.total)} does not leave. Lower the policy's `memory` or `folds`, or raise --memory"
        ) from None
    try:
        fit.run()
    finally:
        budget.release(fit)
