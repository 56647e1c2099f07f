"""Reading bodies of bounded size, and writing JSON."""

from collections.abc import AsyncIterator
from typing import Any

import orjson
from fastapi import Request, Response
from pydantic_core import from_json
from starlette.concurrency import run_in_threadpool

from gvf import limits
from gvf.errors import Malformed, TooLarge
from gvf.spec.source import parse_spec


def check_size(size: int, limit: int = limits.BODY_BYTES) -> None:
    if size > limit:
        raise TooLarge(f"request: {size:,} bytes is over the limit of {limit:,}")


async def bounded_stream(request: Request, limit: int) -> AsyncIterator[bytes]:
    check_size(int(request.headers.get("content-length", 0)), limit)
    size = 0
    async for piece in request.stream():
        check_size(size := size + len(piece), limit)
        yield piece


def decode_json(text: bytes | str) -> Any:
    try:
        # This parser takes NaN and Infinity, which Python's own json module writes, and bounds its depth.
        return from_json(text)
    except ValueError as error:
        raise Malformed(f"request: not valid JSON: {error}") from error


async def read_json(request: Request) -> Any:
    return decode_json(await _read(request))


async def read_spec(request: Request) -> Any:
    """JSON where the Content-Type says so, and otherwise YAML."""
    is_json = "json" in request.headers.get("content-type", "")
    return await run_in_threadpool(parse_spec, await _read(request), is_json=is_json)


def json_response(content: object, status: int = 200) -> Response:
    """NaN and infinities become null."""
    return Response(orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY), status, media_type="application/json")


async def _read(request: Request) -> bytes:
    return b"".join([piece async for piece in bounded_stream(request, limits.BODY_BYTES)])
