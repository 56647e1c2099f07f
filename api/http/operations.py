"""Probes and metrics."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from gvf.api import schemas
from gvf.errors import Unavailable

router = APIRouter(tags=["operations"])


@router.get("/healthz")
async def liveness() -> schemas.Status:
    """The process is alive. This never touches the store."""
    return schemas.Status(status="alive")


@router.get("/readyz")
async def readiness(request: Request, writable: bool = False) -> schemas.Status:
    """503 until the kernels are compiled, the store is owned and its hordes are recovered.

    With `writable`, also 503 while the server's lease has lapsed, so that a standby may have taken over.
    """
    supervisor = request.app.state.supervisor
    supervisor.registry.require_ready()
    if writable and supervisor.lease_has_lapsed:
        raise Unavailable("this server's lease on the store has lapsed, and another may have taken over")
    return schemas.Status(status="ready")


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_LATEST)
