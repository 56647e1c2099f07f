"""Reading bodies of bounded size, and writing JSON."""

import json
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any

import orjson
from fastapi import Request, Response
from pydantic_core import from_json
from starlette.concurrency import run_in_threadpool

from gvf import limits, wire
from gvf.errors import Malformed, TooLarge
from gvf.pauses import pause
from gvf.replies import Reply
from gvf.spec.source import parse_spec


class JsonCodec:
    def decode(self, body: bytes) -> Any:
        return decode_json(body)

    def encode(self, reply: Reply) -> bytes:
        return self.dump(reply.as_json())

    def dump(self, content: object) -> bytes:
        """NaN and infinities become null."""
        return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)

    def dump_plans(self, answers: Iterable[dict[str, Any]]) -> bytes:
        """Plan by plan, since no other thread runs while one is encoded."""
        return b'{"plans":[%b]}' % b",".join(map(self.dump, answers))


JSON = JsonCodec()


def too_large(size: int, limit: int) -> TooLarge:
    return TooLarge(f"request: {size:,} bytes is over the limit of {limit:,}")


async def bounded_stream(request: Request, limit: int) -> AsyncIterator[bytes]:
    if (announced := int(request.headers.get("content-length", 0))) > limit:
        raise too_large(announced, limit)
    size = 0
    async for piece in request.stream():
        if (size := size + len(piece)) > limit:
            raise too_large(size, limit)
        yield piece


def decode_json(text: bytes) -> Any:
    """Takes NaN and Infinity, which Python's own json module writes."""
    try:
        if len(text) <= wire.LONG_BYTES:
            return from_json(text)
        _check_brackets(text)
        # Slower, but hooks in Python let other threads run.
        return json.loads(
            text.decode(),
            parse_int=lambda digits: int(digits),
            parse_float=lambda digits: float(digits),
            object_hook=_after_a_pause,
        )
    except RecursionError as error:
        raise Malformed("request: not valid JSON: recursion limit exceeded") from error
    except ValueError as error:
        raise Malformed(f"request: not valid JSON: {error}") from error


async def read_body(request: Request) -> bytes:
    return b"".join([piece async for piece in bounded_stream(request, limits.BODY_BYTES)])


async def read_json(request: Request) -> Any:
    return await decoded(await read_body(request), decode_json)


async def decoded(body: bytes, decode: Callable[[bytes], Any]) -> Any:
    """A long one is decoded off the event loop."""
    return decode(body) if len(body) <= wire.LONG_BYTES else await run_in_threadpool(decode, body)


async def read_spec(request: Request) -> Any:
    """JSON where the Content-Type says so, and otherwise YAML."""
    is_json, text = "json" in request.headers.get("content-type", "").lower(), await read_body(request)
    _check_brackets(text)
    return await run_in_threadpool(parse_spec, text, is_json=is_json)


def json_response(content: object, status: int = 200) -> Response:
    return Response(JSON.dump(content), status, media_type="application/json")


def _after_a_pause(decoded: dict[str, Any]) -> dict[str, Any]:
    pause()
    return decoded


def _check_brackets(text: bytes) -> None:
    wire.check_containers(text.count(b"[") + text.count(b"{"))
