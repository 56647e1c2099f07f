"""Probes and metrics."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from gvf.api import schemas

router = APIRouter(tags=["operations"])


@router.get("/healthz")
async def liveness() -> schemas.Status:
    """The process is alive. This never touches the store."""
    return schemas.Status(status="alive")


@router.get("/readyz")
async def readiness(request: Request) -> schemas.Status:
    """503 until the kernels are compiled, the store is owned and its hordes are recovered."""
    request.app.state.supervisor.host.require_ready()
    return schemas.Status(status="ready")


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    return Response(generate_latest(request.app.state.registry), media_type=CONTENT_TYPE_LATEST)
