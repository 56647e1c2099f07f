"""The websocket: one request a frame, answered in order and in the frame's own encoding."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgpack
import orjson
import structlog
from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from api.bodies import check_size, decode_json
from api.calls import hosted_horde, run
from api.names import HordeName
from api.problems import unexpected
from gvf import wire
from gvf.errors import GvfError, expected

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
                await socket.send_bytes(msgpack.packb(await conversation.answer(message["bytes"])))
            else:
                await socket.send_text(orjson.dumps(await conversation.answer(message["text"])).decode())


class _Conversation:
    def __init__(self, socket: WebSocket, horde: str) -> None:
        self._socket, self._horde = socket, horde
        self._names_sent: Sequence[str] | None = None

    async def answer(self, frame: bytes | str) -> dict[str, Any]:
        try:
            check_size(len(frame))
            return await (self._binary(frame) if isinstance(frame, bytes) else self._text(frame))
        except GvfError as error:
            return {"error": error.problem()}
        except Exception:
            _log.exception("request failed", horde=self._horde)
            return {"error": unexpected().problem()}

    async def _text(self, frame: str) -> dict[str, Any]:
        request, hosted = decode_json(frame), await hosted_horde(self._socket, self._horde)
        return await run(hosted, lambda engine: hosted.learn(engine, request).as_json())

    async def _binary(self, frame: bytes) -> dict[str, Any]:
        request, hosted = wire.unpack(frame), await hosted_horde(self._socket, self._horde)
        precision = request.pop("precision", "float32") if isinstance(request, dict) else "float32"
        if not isinstance(precision, str) or precision not in _PRECISIONS:
            raise expected("precision", "'float32' or 'float64'", precision)
        reply = await run(hosted, lambda engine: hosted.learn(engine, request))
        fields = reply.as_binary(_PRECISIONS[precision])
        if reply.names is not self._names_sent and reply.names != self._names_sent:
            fields["names"] = reply.names
        self._names_sent = reply.names
        return fields
