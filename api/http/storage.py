"""Checkpoints on request, and snapshots out and in."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from gvf import limits
from gvf.api import schemas
from gvf.api.bodies import bounded_stream, json_response
from gvf.api.calls import ready_host
from gvf.api.concurrency import ConcurrencyLimit
from gvf.api.http.hordes import CREATED, horde_response
from gvf.api.names import HordeName
from gvf.errors import Unavailable

router = APIRouter(prefix="/v1/hordes/{horde}", tags=["storage"])
_MEDIA_TYPE = "application/octet-stream"
_FILE = {"content": {_MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}}}}
# These can wait long, in threads that scrapes and other hordes' specs need too.
_places = ConcurrencyLimit(8, "checkpoints or snapshots under way")


@router.post("/checkpoint", response_model=schemas.Saved)
async def take_checkpoint(request: Request, horde: HordeName) -> Response:
    host = await ready_host(request)
    with _places:
        checkpoint = await run_in_threadpool(host.checkpoints.take, host.horde(horde))
    return json_response({"bytes": checkpoint.size, "saved_at": checkpoint.time})


@router.get("/snapshot", response_class=Response, responses={200: _FILE})
async def export_snapshot(request: Request, horde: HordeName) -> Response:
    """The whole horde as one file, which another server or `gvf.Horde.load` can open."""
    host = await ready_host(request)
    with _places, _temporary_space():
        file = await run_in_threadpool(host.checkpoints.export, host.horde(horde))
    headers = {"Content-Length": str(os.fstat(file.fileno()).st_size), "Content-Disposition": "attachment"}
    return StreamingResponse(_pieces(file), headers=headers, media_type=_MEDIA_TYPE)


@router.put("/snapshot", response_model=schemas.Horde, responses=CREATED, openapi_extra={"requestBody": _FILE})
async def import_snapshot(request: Request, horde: HordeName, replace: bool = False) -> Response:
    """Create a horde from a snapshot. Discarding one that exists needs `replace`."""
    host = await ready_host(request)
    host.check_restore(horde, replace)
    with _temporary_space(), tempfile.TemporaryFile() as file:
        async for piece in bounded_stream(request, host.budget.total + limits.SPEC_CHARACTERS):
            await run_in_threadpool(file.write, piece)
        with _places:
            is_new = await run_in_threadpool(host.restore, horde, file, replace)
    return await horde_response(request, horde, is_new)


@contextmanager
def _temporary_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(f"the snapshot cannot be kept in the server's temporary folder: {error.strerror}") from error


def _pieces(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while piece := file.read(2**20):
            yield piece
