"""Every error leaves as an RFC 9457 problem."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import compile_path

from gvf.errors import GvfError, InvalidInput, Malformed, Unauthorized, Unavailable, shown

MEDIA_TYPE = "application/problem+json"


def problem_response(error: GvfError) -> Response:
    headers = {"Retry-After": "1"} if isinstance(error, Unavailable) else {}
    if error.status == Unavailable.status:
        headers["Connection"] = "close"  # Behind a load balancer, a new one may reach the server that took over.
    if error.status == Unauthorized.status:
        headers["WWW-Authenticate"] = "Bearer"
    return _render(error.problem(), headers)


def unexpected() -> GvfError:
    return GvfError("the server failed unexpectedly; its log has the cause")


def install_handlers(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        match error:
            case GvfError():
                return problem_response(error)
            case RequestValidationError():
                fault = error.errors()[0]
                wanted = fault["msg"].replace("Input should be", "expected").split(", unable to")[0]
                return problem_response(InvalidInput(f"{fault['loc'][-1]}: {wanted}, got {shown(fault['input'])}"))
            case ClientDisconnect():
                return problem_response(Malformed("the body was cut short"))
            case HTTPException():
                return _no_route(request, error.status_code)
        return problem_response(unexpected())

    for kind in (GvfError, RequestValidationError, ClientDisconnect, HTTPException, Exception):
        app.add_exception_handler(kind, handle)


def _no_route(request: Request, status: int) -> Response:
    path = request.scope["path"]
    # Each route knows only its own method, so those of the whole path come from the schema.
    described = request.app.openapi()["paths"].items()
    allowed = [m.upper() for template, methods in described if compile_path(template)[0].match(path) for m in methods]
    detail = f"there is no route {request.method} {shown(path)}; /docs lists the routes"
    problem = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return _render(problem, {"Allow": ", ".join(allowed or ["GET"])} if status == 405 else {})


def _render(problem: Mapping[str, Any], headers: Mapping[str, str]) -> Response:
    return Response(orjson.dumps(problem), problem["status"], headers, MEDIA_TYPE)
