"""The websocket: one request a frame, answered in order and in the frame's own encoding."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgpack
import structlog
from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from gvf import limits, wire
from gvf.api.bodies import JSON, JsonCodec, too_large
from gvf.api.names import HordeName
from gvf.api.planes import address_of, data_plane
from gvf.api.problems import unexpected
from gvf.errors import GvfError, expected
from gvf.replies import Reply

router = APIRouter()
_log = structlog.get_logger()
_PRECISIONS = {"float32": "<f4", "float64": "<f8"}


@router.websocket("/v1/hordes/{horde}/stream")
async def stream(socket: WebSocket, horde: HordeName) -> None:
    plane, address, binary = data_plane(socket), address_of(socket), _BinaryCodec()

    async def answer(frame: bytes, codec: JsonCodec | _BinaryCodec) -> bytes:
        try:
            if len(frame) > limits.BODY_BYTES:
                raise too_large(len(frame), limits.BODY_BYTES)
            return await plane.learn(horde, frame, codec, address)
        except GvfError as error:
            return codec.dump({"error": error.problem()})
        except Exception:
            _log.exception("request failed", horde=horde)
            return codec.dump({"error": unexpected().problem()})

    async def converse() -> None:
        with suppress(WebSocketDisconnect):
            while (message := await socket.receive())["type"] == "websocket.receive":
                if message.get("bytes") is not None:
                    await socket.send_bytes(await answer(message["bytes"], binary))
                else:
                    await socket.send_text((await answer(message["text"].encode(), JSON)).decode())

    await socket.accept()
    # In a task of its own, a frame does not wake every middleware that the handshake passed through.
    await asyncio.create_task(converse())


class _BinaryCodec:
    """msgpack, for one socket. It remembers the last request's precision, and the names that it has sent."""

    def __init__(self) -> None:
        self._dtype = _PRECISIONS["float32"]
        self._names_sent: Sequence[str] | None = None

    def decode(self, body: bytes) -> Any:
        request = wire.unpack(body)
        precision = request.pop("precision", "float32") if isinstance(request, dict) else "float32"
        if not isinstance(precision, str) or precision not in _PRECISIONS:
            raise expected("precision", "'float32' or 'float64'", precision)
        self._dtype = _PRECISIONS[precision]
        return request

    def encode(self, reply: Reply) -> bytes:
        fields = reply.as_binary(self._dtype)
        if reply.names is not self._names_sent and reply.names != self._names_sent:
            fields["names"] = reply.names
        self._names_sent = reply.names
        return self.dump(fields)

    def dump(self, content: object) -> bytes:
        packed: bytes = msgpack.packb(content)
        return packed
