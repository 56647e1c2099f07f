"""How a route reaches the service."""

from starlette.requests import HTTPConnection

from gvf.service.controlplane import ControlPlane
from gvf.service.dataplane import DataPlane


def data_plane(connection: HTTPConnection) -> DataPlane:
    plane: DataPlane = connection.app.state.data_plane
    return plane


def control_plane(connection: HTTPConnection) -> ControlPlane:
    plane: ControlPlane = connection.app.state.control_plane
    return plane


def address_of(connection: HTTPConnection) -> str | None:
    """Behind a proxy that uvicorn trusts, it is the one in `X-Forwarded-For`."""
    return connection.client.host if connection.client else None
