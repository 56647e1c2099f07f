"""The web application."""

import asyncio
import functools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import structlog
from fastapi import FastAPI
from starlette.concurrency import run_in_threadpool

from gvf.api import websocket
from gvf.api.access import AccessControl
from gvf.api.cut_short import CutShort
from gvf.api.http import (
    alarms,
    analysis,
    dashboard,
    events,
    gvfs,
    hordes,
    operations,
    plans,
    policies,
    removals,
    storage,
    transitions,
)
from gvf.api.lease_header import LeaseHeader
from gvf.api.names import KeepPathEncoded
from gvf.api.openapi import describe
from gvf.api.problems import install_handlers
from gvf.service.controlplane import ControlPlane
from gvf.service.dataplane import DataPlane
from gvf.service.observability.events import EventLog
from gvf.service.observability.metrics import build_metrics
from gvf.service.settings import Settings
from gvf.service.supervisor import Supervisor

_LOOK_SECONDS = 1.0


def create_app(supervisor: Supervisor, settings: Settings) -> FastAPI:
    """Takes a supervisor that has started, and stops it at shutdown."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        logging = asyncio.create_task(_keep_logging(EventLog(supervisor.registry)))
        yield
        logging.cancel()
        await run_in_threadpool(supervisor.stop)

    app = FastAPI(
        title="gvf-server",
        version=version("gvf-server"),
        description="Stream transitions, and get back what will happen. The examples work from top to bottom.",
        lifespan=lifespan,
        docs_url=None,  # The dashboard's routes serve it, with nothing from a CDN.
        redoc_url=None,
        redirect_slashes=False,  # curl would show nothing, and report success.
    )
    app.state.supervisor, app.state.metrics = supervisor, build_metrics(supervisor.registry)
    app.state.data_plane = DataPlane(supervisor)
    app.state.control_plane = ControlPlane(app.state.data_plane)
    api = (hordes, transitions, events, websocket, gvfs, alarms, plans, policies, analysis, storage, operations)
    for routes in (*api, removals, dashboard):
        app.include_router(routes.router)
    app.openapi = functools.cache(lambda: describe(app))  # type: ignore[method-assign]
    install_handlers(app)
    app.add_middleware(CutShort)
    app.add_middleware(LeaseHeader, supervisor=supervisor)
    app.add_middleware(AccessControl, settings=settings)
    app.add_middleware(KeepPathEncoded)
    return app


async def _keep_logging(log: EventLog) -> None:
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        try:
            await asyncio.to_thread(log.look)
        except Exception:
            structlog.get_logger().exception("background work failed")
