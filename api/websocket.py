"""The websocket: one request a frame, answered in order and in the frame's own encoding."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import msgpack
import orjson
import structlog
from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from gvf import wire
from gvf.api.bodies import check_size, decode_json
from gvf.api.calls import hosted_horde, run
from gvf.api.names import HordeName
from gvf.api.problems import unexpected
from gvf.engine.engine import Engine
from gvf.errors import GvfError, expected
from gvf.service.runner import HordeRunner

router = APIRouter()
_log = structlog.get_logger()
_PRECISIONS = {"float32": "<f4", "float64": "<f8"}


@router.websocket("/v1/hordes/{horde}/stream")
async def stream(socket: WebSocket, horde: HordeName) -> None:
    await socket.accept()
    conversation = _Conversation(socket, horde)
    with suppress(WebSocketDisconnect):
        while (message := await socket.receive())["type"] == "websocket.receive":
            if message.get("bytes") is not None:
                await socket.send_bytes(await conversation.answer_binary(message["bytes"]))
            else:
                await socket.send_text((await conversation.answer_text(message["text"].encode())).decode())


class _Conversation:
    """Frames are decoded and replies encoded in the horde's thread, where a long one holds up no other horde."""

    def __init__(self, socket: WebSocket, horde: str) -> None:
        self._socket, self._horde = socket, horde
        self._names_sent: Sequence[str] | None = None

    async def answer_text(self, frame: bytes) -> bytes:
        return await self._answer(frame, _learn_from_text, orjson.dumps)

    async def answer_binary(self, frame: bytes) -> bytes:
        return await self._answer(frame, self._learn_from_binary, msgpack.packb)

    async def _answer(
        self, frame: bytes, learn: Callable[[HordeRunner, Engine, bytes], object], encode: Callable[[object], bytes]
    ) -> bytes:
        try:
            check_size(len(frame))
            hosted = await hosted_horde(self._socket, self._horde)
            return await run(hosted, lambda engine: encode(learn(hosted, engine, frame)))
        except GvfError as error:
            return encode({"error": error.problem()})
        except Exception:
            _log.exception("request failed", horde=self._horde)
            return encode({"error": unexpected().problem()})

    def _learn_from_binary(self, hosted: HordeRunner, engine: Engine, frame: bytes) -> dict[str, Any]:
        request = wire.unpack(frame)
        precision = request.pop("precision", "float32") if isinstance(request, dict) else "float32"
        if not isinstance(precision, str) or precision not in _PRECISIONS:
            raise expected("precision", "'float32' or 'float64'", precision)
        reply = hosted.learn(engine, request)
        fields = reply.as_binary(_PRECISIONS[precision])
        if reply.names is not self._names_sent and reply.names != self._names_sent:
            fields["names"] = reply.names
        self._names_sent = reply.names
        return fields


def _learn_from_text(hosted: HordeRunner, engine: Engine, frame: bytes) -> dict[str, Any]:
    return hosted.learn(engine, decode_json(frame)).as_json()
