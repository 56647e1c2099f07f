"""From a route to the host, without blocking the event loop."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from fastapi import Response
from starlette.requests import HTTPConnection

from gvf.api.bodies import json_response
from gvf.engine.engine import Engine
from gvf.service.registry import Registry
from gvf.service.runner import HordeRunner
from gvf.service.supervisor import Supervisor

_T = TypeVar("_T")
_PATIENCE_SECONDS = 60


async def ready_host(connection: HTTPConnection) -> Registry:
    """A request that comes while the server compiles or recovers waits, rather than fails."""
    supervisor: Supervisor = connection.app.state.supervisor
    for _ in range(_PATIENCE_SECONDS * 20):
        if not supervisor.is_starting:
            break
        await asyncio.sleep(0.05)
    supervisor.host.require_ready()
    return supervisor.host


async def hosted_horde(connection: HTTPConnection, name: str) -> HordeRunner:
    return (await ready_host(connection)).horde(name)


async def run(hosted: HordeRunner, job: Callable[[Engine], _T]) -> _T:
    return await asyncio.wrap_future(hosted.submit(job))


async def answer(connection: HTTPConnection, horde: str, job: Callable[[Engine], object]) -> Response:
    """Run the job in the horde's thread, and send what it returns as JSON, or 204 for nothing."""

    def respond(engine: Engine) -> Response:
        content = job(engine)
        return Response(status_code=204) if content is None else json_response(content)

    return await run(await hosted_horde(connection, horde), respond)
