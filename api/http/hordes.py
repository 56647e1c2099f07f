"""Hordes: creating, reading, pausing and deleting them."""

from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from gvf.api import schemas
from gvf.api.bodies import json_response, read_spec
from gvf.api.calls import answer, ready_host
from gvf.api.names import HordeName, StreamName
from gvf.api.openapi import body
from gvf.engine.engine import Engine
from gvf.engine.reports import describe_horde
from gvf.service.runner import HordeRunner

router = APIRouter(prefix="/v1/hordes", tags=["hordes"])
CREATED: dict[int | str, dict[str, Any]] = {201: {"model": schemas.Horde, "description": "Created"}}


async def horde_response(request: Request, horde: str, is_new: bool = False) -> Response:
    response = await answer(request, horde, lambda engine: {"name": horde, **describe_horde(engine.state)})
    response.status_code = 201 if is_new else 200
    return response


@router.put(
    "/{horde}", response_model=schemas.Horde, responses=CREATED, openapi_extra=body(schemas.Spec, "application/yaml")
)
async def put_horde(request: Request, horde: HordeName, replace: bool = False) -> Response:
    """Create a horde, or merge the spec into it. A change that would discard learning needs `replace`."""
    spec, host = await read_spec(request), await ready_host(request)
    is_new = await run_in_threadpool(host.create, horde, spec)
    if not is_new:
        await answer(request, horde, lambda engine: engine.update(spec, replace))
    return await horde_response(request, horde, is_new)


@router.get("", response_model=schemas.Hordes)
async def list_hordes(request: Request) -> Response:
    hordes = sorted((await ready_host(request)).hordes(), key=lambda hosted: hosted.name)
    return json_response({"hordes": [_summary(hosted) for hosted in hordes]})


@router.get("/{horde}", response_model=schemas.Horde)
async def get_horde(request: Request, horde: HordeName) -> Response:
    return await horde_response(request, horde)


@router.delete("/{horde}", status_code=204)
async def delete_horde(request: Request, horde: HordeName) -> None:
    await run_in_threadpool((await ready_host(request)).delete, horde)


@router.post("/{horde}/pause", response_model=schemas.Paused)
async def pause(request: Request, horde: HordeName) -> Response:
    """Keep predicting, and stop learning."""
    return await answer(request, horde, lambda engine: _set_paused(engine, True))


@router.post("/{horde}/resume", response_model=schemas.Paused)
async def resume(request: Request, horde: HordeName) -> Response:
    return await answer(request, horde, lambda engine: _set_paused(engine, False))


@router.delete("/{horde}/streams/{stream}", status_code=204)
async def drop_stream(request: Request, horde: HordeName, stream: StreamName) -> Response:
    """Forget a stream and free its traces."""
    return await answer(request, horde, lambda engine: engine.drop_stream(stream))


def _set_paused(engine: Engine, paused: bool) -> dict[str, bool]:
    engine.set_paused(paused)
    return {"paused": paused}


def _summary(hosted: HordeRunner) -> dict[str, Any]:
    if (engine := hosted.engine) is None:
        return {"name": hosted.name, "status": "unavailable", "detail": str(hosted.refusal)}
    state = engine.state
    status = "paused" if state.paused else "learning"
    return {"name": hosted.name, "status": status, "steps": state.counts.steps, "gvfs": len(state.plan.names)}
