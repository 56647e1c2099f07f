"""Removing a GVF, a stream, what was set aside, or a whole horde."""

from fastapi import APIRouter, Request

from gvf.api.names import GvfName, HordeName, StreamName
from gvf.api.planes import control_plane

router = APIRouter(prefix="/v1/hordes")


@router.delete("/{horde}/gvfs/{gvf}", status_code=204, tags=["removing"])
async def delete_gvf(request: Request, horde: HordeName, gvf: GvfName) -> None:
    await control_plane(request).remove_gvf(horde, gvf)


@router.delete("/{horde}/streams/{stream}", status_code=204, tags=["removing"])
async def drop_stream(request: Request, horde: HordeName, stream: StreamName) -> None:
    """Forget a stream and free its traces."""
    await control_plane(request).drop_stream(horde, stream)


@router.delete("/{horde}/set-aside", status_code=204, tags=["removing"])
async def discard_set_aside(request: Request, horde: HordeName) -> None:
    """Give up the changes that recovery could not apply, which the horde lists in `set_aside`."""
    await control_plane(request).discard_set_aside(horde)


@router.delete("/{horde}", status_code=204, tags=["deleting"])
async def delete_horde(request: Request, horde: HordeName) -> None:
    await control_plane(request).delete_horde(horde)
