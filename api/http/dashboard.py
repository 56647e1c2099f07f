"""The server's pages, and the data behind the dashboard. These routes are not part of the API."""

import asyncio
from pathlib import Path
from typing import Annotated, TypeVar

from fastapi import APIRouter, Query, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException

from gvf import limits
from gvf.api.access import READ_ONLY
from gvf.api.bodies import json_response, read_json
from gvf.api.hanging_up import while_connected
from gvf.api.planes import control_plane
from gvf.engine.protocols import HordeState
from gvf.errors import InvalidInput
from gvf.service.observability import alarm_views, answers, plans, views
from gvf.service.runner import HordeRunner
from gvf.spec.asks import Ask
from gvf.spec.validation import describe

router = APIRouter(include_in_schema=False)

_STATIC = Path(__file__).parents[1] / "dashboard"
_FILES = {file.relative_to(_STATIC).as_posix(): file for file in _STATIC.rglob("*") if file.is_file()}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_MOST_ROWS = 200
_Text = Annotated[str, Query(max_length=limits.NAME_LENGTH)]
_Model = TypeVar("_Model", bound=BaseModel)


class _OfferedFaults(BaseModel):
    faults: list[Annotated[str, Field(max_length=limits.NAME_LENGTH)]] = Field(max_length=20)


@router.get("/")
async def page() -> Response:
    return await static_file("index.html")


@router.get("/docs")
async def api_docs() -> Response:
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="gvf-server API",
        swagger_js_url="static/vendor/swagger-ui-bundle.js",
        swagger_css_url="static/vendor/swagger-ui.css",
        swagger_favicon_url="static/icon.svg",
        # Highlighting makes an element of each word, which freezes the page on a large horde's reply.
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True, "syntaxHighlight": False},
    )


@router.get("/static/{name:path}")
async def static_file(name: str) -> Response:
    if name not in _FILES:
        raise HTTPException(404)
    return FileResponse(_FILES[name], headers=_HEADERS)


@router.get("/dashboard/hordes")
def hordes(request: Request) -> Response:
    overview = views.overview(request.app.state.supervisor.registry)
    return json_response(overview | {"read_only": READ_ONLY in request.scope})


@router.get("/dashboard/streams")
def streams(request: Request, horde: str, search: _Text = "", stream: str | None = None) -> Response:
    return json_response(views.stream_page(_state(request, horde), search, stream))


@router.get("/dashboard/gvfs")
def gvfs(
    request: Request,
    horde: str,
    stream: _Text = "default",
    search: _Text = "",
    order: answers.Order = "spec",
    descending: bool = False,
    offset: Annotated[int, Query(ge=0, le=limits.GVFS)] = 0,
    limit: Annotated[int, Query(ge=1, le=_MOST_ROWS)] = 50,
    held: Annotated[list[int] | None, Query(max_length=_MOST_ROWS)] = None,
) -> Response:
    listing = answers.Listing(search, order, descending, offset, limit, held or ())
    return json_response(answers.gvf_page(_state(request, horde), stream, listing))


@router.get("/dashboard/live")
def live(
    request: Request,
    horde: str,
    gvf: str | None = None,
    stream: _Text = "default",
    recording: str = "",
    after: Annotated[int, Query(ge=0, le=2**62)] = 0,
) -> Response:
    recorder = _runner(request, horde).recorder
    return json_response(answers.live(_state(request, horde), recorder, gvf, stream, recording, after))


@router.get("/dashboard/policies")
def policies(request: Request, horde: str) -> Response:
    return json_response(views.searched_policies(_state(request, horde)))


@router.get("/dashboard/alarms")
def alarms(request: Request, horde: str, stream: _Text = "default", opened: int | None = None) -> Response:
    return json_response(alarm_views.alarm_page(_state(request, horde), stream, opened))


@router.post("/dashboard/asked")
async def asked(request: Request, horde: str) -> Response:
    ask = await _read(request, Ask, "ask")
    return json_response(await asyncio.to_thread(lambda: answers.asked_already(_state(request, horde), ask)))


@router.post("/dashboard/plan")
async def plan(request: Request, horde: str) -> Response:
    trying = control_plane(request).try_plan(horde, await _read(request, plans.Request, "plan"))
    return json_response(await while_connected(request, trying))


@router.post("/dashboard/cure", status_code=204)
async def cure(request: Request, horde: str, gvf: _Text) -> None:
    await control_plane(request).cure_gvf(horde, gvf)


@router.put("/dashboard/demo/faults")
async def offer_faults(request: Request, horde: str) -> Response:
    """For the demo's robot, which is told the fault that a visitor has chosen."""
    offer = await _read(request, _OfferedFaults, "offer")
    return json_response({"chosen": _runner(request, horde).demo_faults.offer(offer.faults)})


@router.put("/dashboard/demo/fault", status_code=204)
async def choose_fault(request: Request, horde: str, fault: _Text = "") -> None:
    _runner(request, horde).demo_faults.choose(fault or None)


async def _read(request: Request, model: type[_Model], root: str) -> _Model:
    sent = await read_json(request)
    try:
        return model.model_validate(sent)
    except ValidationError as error:
        raise InvalidInput(describe(error, sent, root)) from None


def _runner(request: Request, horde: str) -> HordeRunner:
    runner: HordeRunner = request.app.state.supervisor.registry.horde(horde)
    return runner


def _state(request: Request, horde: str) -> HordeState:
    return _runner(request, horde).live_engine().state
