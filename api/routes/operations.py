"""Probes, metrics and the log of events."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import structlog
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from api import schemas
from service.events import EventLog

_LOOK_SECONDS = 1.0


@asynccontextmanager
async def _logging_events(app: FastAPI) -> AsyncIterator[None]:
    async def keep_looking(events: EventLog) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            try:
                await asyncio.to_thread(events.look)
            except Exception:
                structlog.get_logger().exception("background work failed")

    task = asyncio.create_task(keep_looking(EventLog(app.state.supervisor.host)))
    yield
    task.cancel()


router = APIRouter(tags=["operations"], lifespan=_logging_events)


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
