"""Hordes: creating, reading and pausing them."""

from typing import Any

from fastapi import APIRouter, Request, Response

from gvf.api import schemas
from gvf.api.bodies import json_response, read_spec
from gvf.api.names import HordeName
from gvf.api.openapi import body
from gvf.api.planes import control_plane

router = APIRouter(prefix="/v1/hordes", tags=["hordes"])
CREATED: dict[int | str, dict[str, Any]] = {201: {"model": schemas.Horde, "description": "Created"}}


async def horde_response(request: Request, horde: str, is_new: bool = False) -> Response:
    return json_response(await control_plane(request).horde(horde), 201 if is_new else 200)


@router.put(
    "/{horde}", response_model=schemas.Horde, responses=CREATED, openapi_extra=body(schemas.Spec, "application/yaml")
)
async def put_horde(request: Request, horde: HordeName, replace: bool = False) -> Response:
    """Create a horde, or merge the spec into it. A change that would discard learning needs `replace`."""
    is_new = await control_plane(request).put_horde(horde, await read_spec(request), replace)
    return await horde_response(request, horde, is_new)


@router.get("", response_model=schemas.Hordes)
async def list_hordes(request: Request) -> Response:
    return json_response({"hordes": await control_plane(request).hordes()})


@router.get("/{horde}", response_model=schemas.Horde)
async def get_horde(request: Request, horde: HordeName) -> Response:
    return await horde_response(request, horde)


@router.post("/{horde}/pause", response_model=schemas.Paused)
async def pause(request: Request, horde: HordeName) -> Response:
    """Keep predicting, and stop learning."""
    await control_plane(request).set_paused(horde, True)
    return json_response({"paused": True})


@router.post("/{horde}/resume", response_model=schemas.Paused)
async def resume(request: Request, horde: HordeName) -> Response:
    await control_plane(request).set_paused(horde, False)
    return json_response({"paused": False})
