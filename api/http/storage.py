"""Checkpoints on request, and snapshots out and in."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Annotated, BinaryIO

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from gvf.api import schemas
from gvf.api.access import READ_ONLY
from gvf.api.bodies import bounded_stream, json_response
from gvf.api.http.hordes import CREATED, horde_response
from gvf.api.names import HordeName
from gvf.api.planes import control_plane
from gvf.errors import Forbidden

router = APIRouter(prefix="/v1/hordes/{horde}", tags=["storage"])
_MEDIA_TYPE = "application/octet-stream"
_FILE = {"content": {_MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}}}}


@router.post("/checkpoint", response_model=schemas.Saved)
async def take_checkpoint(request: Request, horde: HordeName) -> Response:
    return json_response(await control_plane(request).checkpoint(horde))


@router.get("/snapshot", response_class=Response, responses={200: _FILE})
async def export_snapshot(request: Request, horde: HordeName) -> Response:
    """The whole horde as one file, which another server or `gvf.Horde.load` can open.

    It holds raw readings, so the read-only token may not have it.
    """
    if READ_ONLY in request.scope:
        raise Forbidden("Authorization: a snapshot holds raw readings, so it needs the full token")
    file = await control_plane(request).export_snapshot(horde)
    headers = {"Content-Length": str(os.fstat(file.fileno()).st_size), "Content-Disposition": "attachment"}
    return StreamingResponse(_pieces(file), headers=headers, media_type=_MEDIA_TYPE)


@router.put("/snapshot", response_model=schemas.Horde, responses=CREATED, openapi_extra={"requestBody": _FILE})
async def import_snapshot(
    request: Request, horde: HordeName, replace: Annotated[bool, Query(examples=[True])] = False
) -> Response:
    """Create a horde from a snapshot. Discarding one that exists needs `replace`."""
    is_new = await control_plane(request).import_snapshot(horde, partial(bounded_stream, request), replace)
    return await horde_response(request, horde, is_new)


def _pieces(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while piece := file.read(2**20):
            yield piece
