"""The websocket: one request a frame, answered in order and in the frame's own encoding."""

import asyncio
import re
from collections.abc import Awaitable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import msgpack
import structlog
from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from starlette.requests import ClientDisconnect
from starlette.types import Message

from gvf import limits, wire
from gvf.api.access import READ_ONLY
from gvf.api.bodies import JSON, JsonCodec, decode_json, decoded, too_large
from gvf.api.hanging_up import unless_hung_up
from gvf.api.names import HordeName
from gvf.api.planes import address_of, control_plane, data_plane
from gvf.api.problems import unexpected
from gvf.errors import Forbidden, GvfError, InvalidInput, expected, shown
from gvf.replies import Reply

router = APIRouter()
_log = structlog.get_logger()
_PRECISIONS = {"float32": "<f4", "float64": "<f8"}
# A question is known by its first key, so that a long one is not decoded on the horde's thread, as transitions are.
_TEXT_QUESTION = re.compile(rb'\s*\{\s*"(choose|simulate)"')
# These are msgpack's headers for a map, and then those for a string.
_BINARY_QUESTION = re.compile(
    rb"(?:[\x81-\x8f]|\xde..|\xdf....)(?:[\xa6\xa8]|\xd9.|\xda..|\xdb....)(choose|simulate)", re.DOTALL
)


@router.websocket("/v1/hordes/{horde}/stream")
async def stream(socket: WebSocket, horde: HordeName) -> None:
    await socket.accept()
    # In a task of its own, a frame does not wake every middleware that the handshake passed through.
    await asyncio.create_task(_Conversation(socket, horde).carry_on())


class _Conversation:
    def __init__(self, socket: WebSocket, horde: str) -> None:
        self._socket, self._horde, self._address = socket, horde, address_of(socket)
        self._data, self._control, self._binary = data_plane(socket), control_plane(socket), _BinaryCodec()
        self._is_read_only = READ_ONLY in socket.scope
        self._coming: asyncio.Future[Message] | None = None
        """The next message, where it was listened for during a question."""

    async def carry_on(self) -> None:
        socket = self._socket
        try:
            with suppress(WebSocketDisconnect, ClientDisconnect):
                while (message := await self._next_message())["type"] == "websocket.receive":
                    if message.get("bytes") is not None:
                        await socket.send_bytes(await self._answer(message["bytes"], self._binary))
                    else:
                        await socket.send_text((await self._answer(message["text"].encode(), JSON)).decode())
        finally:
            if self._coming:
                self._coming.cancel()

    def _next_message(self) -> Awaitable[Message]:
        coming, self._coming = self._coming, None
        return coming or self._socket.receive()

    async def _answer(self, frame: bytes, codec: "JsonCodec | _BinaryCodec") -> bytes:
        try:
            if len(frame) > limits.BODY_BYTES:
                raise too_large(len(frame), limits.BODY_BYTES)
            if question := (_TEXT_QUESTION if codec is JSON else _BINARY_QUESTION).match(frame):
                self._coming = asyncio.ensure_future(self._socket.receive())
                return await unless_hung_up(self._consult(question[1].decode(), frame, codec), self._coming)
            if self._is_read_only:
                raise Forbidden("Authorization: this token can only read, so it can send only `choose` and `simulate`")
            return await self._data.learn(self._horde, frame, codec, self._address)
        except GvfError as error:
            return codec.dump({"error": error.problem()})
        except ClientDisconnect:
            raise
        except Exception:
            _log.exception("request failed", horde=self._horde)
            return codec.dump({"error": unexpected().problem()})

    async def _consult(self, question: str, frame: bytes, codec: "JsonCodec | _BinaryCodec") -> bytes:
        content = await decoded(frame, decode_json if codec is JSON else wire.unpack)
        if list(content) != [question]:
            raise InvalidInput(
                f'request: expected {{"{question}": {{...}}}} alone, got the keys {shown(list(content))}'
            )
        if question == "simulate":
            return await self._control.simulate(self._horde, content[question], codec.dump_plans)
        return codec.dump(await self._control.choose(self._horde, content[question]))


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

    def dump_plans(self, answers: Iterable[dict[str, Any]]) -> bytes:
        """Plan by plan, since no other thread runs while one is encoded."""
        plans, packer = list(map(self.dump, answers)), msgpack.Packer()
        return b"".join([packer.pack_map_header(1), packer.pack("plans"), packer.pack_array_header(len(plans)), *plans])
