"""One horde's GVFs, which can all be changed while a stream runs."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from gvf.api import schemas
from gvf.api.bodies import json_response, read_spec
from gvf.api.calls import answer, hosted_horde, run
from gvf.api.names import GvfName, HordeName
from gvf.api.openapi import body
from gvf.engine.engine import Engine

router = APIRouter(prefix="/v1/hordes/{horde}/gvfs", tags=["gvfs"])


@router.get("", response_model=schemas.GvfPage)
async def list_gvfs(
    request: Request,
    horde: HordeName,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
) -> Response:
    def page(engine: Engine) -> dict[str, Any]:
        names = engine.state.plan.names
        gvfs = engine.describe_gvfs(names[offset : offset + limit])
        return {"gvfs": gvfs, "total": len(names), "offset": offset, "limit": limit}

    return await answer(request, horde, page)


@router.put(
    "/{gvf}",
    response_model=schemas.Gvf,
    responses={201: {"model": schemas.Gvf, "description": "Created"}},
    openapi_extra=body(schemas.NewGvf, "application/yaml"),
)
async def put_gvf(request: Request, horde: HordeName, gvf: GvfName, replace: bool = False) -> Response:
    """Add a GVF, or change one. A change that would discard its learning needs `replace`."""
    spec = await read_spec(request)

    def put(engine: Engine) -> Response:
        is_new = engine.put_gvf(gvf, spec, replace)
        return json_response(_describe(engine, gvf), 201 if is_new else 200)

    return await run(await hosted_horde(request, horde), put)


@router.get("/{gvf}", response_model=schemas.Gvf)
async def get_gvf(request: Request, horde: HordeName, gvf: GvfName) -> Response:
    return await answer(request, horde, lambda engine: _describe(engine, gvf))


@router.delete("/{gvf}", status_code=204)
async def delete_gvf(request: Request, horde: HordeName, gvf: GvfName) -> Response:
    return await answer(request, horde, lambda engine: engine.remove_gvf(gvf))


@router.post("/{gvf}/reset", response_model=schemas.Gvf)
async def reset_gvf(request: Request, horde: HordeName, gvf: GvfName) -> Response:
    """Forget all that the GVF has learned."""

    def reset(engine: Engine) -> dict[str, Any]:
        engine.reset_gvf(gvf)
        return _describe(engine, gvf)

    return await answer(request, horde, reset)


@router.get("/{gvf}/weights", response_model=schemas.Weights)
async def get_weights(request: Request, horde: HordeName, gvf: GvfName) -> Response:
    return await answer(request, horde, lambda engine: {"weights": engine.state.learning.weights(gvf)})


def _describe(engine: Engine, gvf: str) -> dict[str, Any]:
    return engine.describe_gvfs([gvf])[0]
