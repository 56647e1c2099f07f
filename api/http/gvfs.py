"""One horde's GVFs, which can all be changed while a stream runs."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from gvf.api import schemas
from gvf.api.bodies import json_response, read_spec
from gvf.api.names import GvfName, HordeName
from gvf.api.openapi import body
from gvf.api.planes import control_plane

router = APIRouter(prefix="/v1/hordes/{horde}/gvfs", tags=["gvfs"])


@router.get("", response_model=schemas.GvfPage)
async def list_gvfs(
    request: Request,
    horde: HordeName,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
) -> Response:
    return json_response(await control_plane(request).gvfs(horde, offset, limit))


@router.put(
    "/{gvf}",
    response_model=schemas.Gvf,
    responses={201: {"model": schemas.Gvf, "description": "Created"}},
    openapi_extra=body(schemas.NewGvf, "application/yaml"),
)
async def put_gvf(request: Request, horde: HordeName, gvf: GvfName, replace: bool = False) -> Response:
    """Add a GVF, or change one. A change that would discard its learning needs `replace`."""
    is_new, described = await control_plane(request).put_gvf(horde, gvf, await read_spec(request), replace)
    return json_response(described, 201 if is_new else 200)


@router.get("/{gvf}", response_model=schemas.Gvf)
async def get_gvf(request: Request, horde: HordeName, gvf: GvfName) -> Response:
    return json_response(await control_plane(request).gvf(horde, gvf))


@router.post("/{gvf}/reset", response_model=schemas.Gvf)
async def reset_gvf(request: Request, horde: HordeName, gvf: GvfName) -> Response:
    """Forget all that the GVF has learned."""
    return json_response(await control_plane(request).reset_gvf(horde, gvf))


@router.get("/{gvf}/weights", response_model=schemas.Weights)
async def get_weights(request: Request, horde: HordeName, gvf: GvfName) -> Response:
    return json_response(await control_plane(request).weights(horde, gvf))
