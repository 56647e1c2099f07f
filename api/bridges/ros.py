"""ROS topics from a `foxglove_bridge`, by the Foxglove websocket protocol, and predictions back as topics."""

import asyncio
import itertools
import logging
import ssl
import struct
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.typing import Subprotocol

from gvf.api.bridges.addresses import TlsFiles, parse_address
from gvf.api.bridges.bridge import Source
from gvf.api.bridges.reports import log
from gvf.api.bridges.ros_clock import RobotClock
from gvf.api.bridges.ros_messages import ENCODINGS, Decoder, Encoder, topic_level
from gvf.api.bridges.streams import Streams
from gvf.client.deadlines import in_background
from gvf.errors import GvfError, shown

_PORTS = {"ws": 8765, "wss": 8765}
# foxglove_bridge took the first name when it moved to Foxglove's SDK. The messages that are used here are the same.
_PROTOCOLS = [Subprotocol("foxglove.sdk.v1"), Subprotocol("foxglove.websocket.v1")]
# Binary frames, after their first byte: a subscription and a stamp in nanoseconds; a stamp; a channel of ours.
_MESSAGE, _TIME = b"\x01", b"\x02"
_MESSAGE_HEADER, _TIME_HEADER, _PUBLISHED_HEADER = struct.Struct("<xIQ"), struct.Struct("<xQ"), struct.Struct("<cI")
_FRAME_BYTES = 2**26
_SILENCE_SECONDS = 3.0
_RETRY_SECONDS = 0.5
_REGISTERING_SECONDS = 0.2
_NUMBER_TOPICS = 100
_FRESH_SECONDS = 1.0
_unheard = logging.Logger("gvf.ros", logging.CRITICAL + 1)


class RosSource(Source):
    def __init__(self, url: str, horde: str, tls: TlsFiles) -> None:
        parts, address = parse_address(url, _PORTS)
        super().__init__(address)
        netloc = parts.netloc if parts.port else f"{parts.netloc}:{_PORTS[parts.scheme]}"
        self._url, self._tls = parts._replace(netloc=netloc, fragment="").geturl(), tls.context(parts.scheme == "wss")
        self._horde = horde
        self._session: _Session | None = None
        self._loop = asyncio.new_event_loop()

    def start(self, streams: Streams) -> None:
        self._task = self._loop.create_task(self._stay_connected(streams))
        self._running = in_background(lambda: self._loop.run_until_complete(self._task))

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._task.cancel)
        self._running.exception()

    def publish(self, event: dict[str, Any]) -> None:
        if session := self._session:
            self._loop.call_soon_threadsafe(session.offer, event)

    def now(self) -> float:
        return session.clock.now() if (session := self._session) else 0.0

    def known_until(self) -> float:
        return session.clock.known_until() if (session := self._session) else 0.0

    async def _stay_connected(self, streams: Streams) -> None:
        options: dict[str, Any] = {"subprotocols": _PROTOCOLS, "ssl": self._tls, "proxy": None, "logger": _unheard}
        options |= {"max_size": _FRAME_BYTES, "compression": None, "ping_interval": None, "close_timeout": 0.2}
        while not self.failure:
            try:
                async with connect(self._url, open_timeout=5, **options) as socket:
                    self._session = _Session(socket, streams, self._horde)
                    self._note_connected()
                    await self._session.run()
            except ssl.SSLCertVerificationError as error:
                self._distrust(error)
            except ConnectionClosed as error:
                self._note_trouble((error.sent and error.sent.reason) or "the connection was lost")
            except (OSError, WebSocketException) as error:
                self._note_trouble(str(error) or "it did not answer in time")
            except Exception as error:
                self.failure = GvfError(f"{self.address}: expected a foxglove_bridge, but met {shown(error)}")
            self._session = None
            streams.restart()
            await asyncio.sleep(_RETRY_SECONDS)


class _Session:
    """One connection. Its subscriptions take their channels' ids."""

    def __init__(self, socket: ClientConnection, streams: Streams, horde: str) -> None:
        self._socket, self._streams, self._horde = socket, streams, horde
        self.clock = RobotClock(streams.period, is_simulated=False)
        self._subscriptions: dict[int, tuple[str, Decoder]] = {}
        self._asked_again: set[int] = set()
        self._encoder: Encoder | None = None
        self._advertised: dict[tuple[str, ...], int] = {}
        self._topics: set[str] = set()
        self._events: dict[str, dict[str, Any]] = {}
        self._has_events = asyncio.Event()

    async def run(self) -> None:
        publishing = asyncio.create_task(self._keep_publishing())
        try:
            while True:
                frame = await self._next_frame()
                if isinstance(frame, str):
                    await self._obey(orjson.loads(frame))
                else:
                    self._read(frame)
        finally:
            publishing.cancel()
            self._socket.transport.abort()  # A link that has stalled would hold up a polite close.

    def offer(self, event: dict[str, Any]) -> None:
        """Only each stream's latest waits to be published."""
        self._events[event["stream"]] = event
        self._has_events.set()

    async def _next_frame(self) -> str | bytes:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_SILENCE_SECONDS):
                    return await self._socket.recv()
            async with asyncio.timeout(_SILENCE_SECONDS):
                await (await self._socket.ping())

    async def _obey(self, message: dict[str, Any]) -> None:
        match message["op"]:
            case "serverInfo":
                capabilities, offered = message["capabilities"], message.get("supportedEncodings") or ()
                self.clock = RobotClock(self._streams.period, is_simulated="time" in capabilities)
                encoding = next((encoding for encoding in ENCODINGS if encoding in offered), None)
                self._encoder = Encoder(encoding) if encoding and "clientPublish" in capabilities else None
                if self._encoder is None:
                    log.warning("this foxglove_bridge lets no client publish, so predictions stay on the server")
            case "advertise":
                wanted = [channel for channel in message["channels"] if self._is_wanted(channel)]
                self._subscriptions |= {channel["id"]: (channel["topic"], Decoder(channel)) for channel in wanted}
                await self._subscribe([channel["id"] for channel in wanted])
            case "unadvertise":
                for channel in message["channelIds"]:
                    self._subscriptions.pop(channel, None)
            case "status" if (early := self._asked_too_early(message["message"])) is not None:
                self._asked_again.add(early)
                await asyncio.sleep(_REGISTERING_SECONDS)
                await self._subscribe([early])
            case "status" if message["level"] > 0:
                log.warning("foxglove_bridge says: %s", ascii(message["message"][:300]))

    async def _subscribe(self, channels: list[int]) -> None:
        if channels:
            await self._send({"op": "subscribe", "subscriptions": [{"id": k, "channelId": k} for k in channels]})

    def _asked_too_early(self, status: str) -> int | None:
        """Foxglove's server may refuse a channel that it has only just advertised."""
        channels = self._subscriptions.keys() - self._asked_again
        return next((k for k in channels if status == f"Unknown channel ID: {k}"), None)

    def _is_wanted(self, channel: dict[str, Any]) -> bool:
        is_new = channel["id"] not in self._subscriptions and channel["topic"] not in self._topics
        return is_new and any(self._streams.topics.matches(channel["topic"]))

    def _read(self, frame: bytes) -> None:
        if frame[:1] == _TIME:
            self._time(None, *_TIME_HEADER.unpack_from(frame))
            self._streams.advance(self.clock.known_until)
        elif frame[:1] == _MESSAGE:
            subscription, stamp = _MESSAGE_HEADER.unpack_from(frame)
            if subscription in self._subscriptions:
                topic, decode = self._subscriptions[subscription]
                payload = frame[_MESSAGE_HEADER.size :]
                self._streams.receive(topic, lambda: decode(payload), self._time(subscription, stamp))

    def _time(self, channel: int | None, nanoseconds: int) -> float:
        if self.clock.went_back(channel, seconds := nanoseconds / 1e9):
            log.info("the robot's clock went back")
            self._streams.restart()
        return self.clock.take(channel, seconds)

    async def _keep_publishing(self) -> None:
        with suppress(WebSocketException):  # The reading side notices too.
            while await self._has_events.wait():
                self._has_events.clear()
                while self._events and self._encoder:
                    for names, value in self._values(self._events.pop(next(iter(self._events)))):
                        channel = await self._channel(names, self._encoder.describe(value))
                        await self._socket.send(_PUBLISHED_HEADER.pack(_MESSAGE, channel) + self._encoder.encode(value))

    def _values(self, event: dict[str, Any]) -> Iterator[tuple[tuple[str, ...], str | float | None]]:
        yield (event["stream"],), orjson.dumps(event).decode()
        if time.time() - event["updated_at"] < _FRESH_SECONDS:  # A bare number cannot say that it is old.
            for name, answer in itertools.islice(event["predictions"].items(), _NUMBER_TOPICS):
                yield (event["stream"], name), answer["value"] if isinstance(answer, dict) else answer

    async def _channel(self, names: tuple[str, ...], description: dict[str, str]) -> int:
        if names not in self._advertised:
            channel, topic = len(self._advertised) + 1, "/".join(["/gvf", *map(topic_level, (self._horde, *names))])
            while topic in self._topics:
                topic += "_2"
            self._advertised[names] = channel
            self._topics.add(topic)
            await self._send({"op": "advertise", "channels": [{"id": channel, "topic": topic, **description}]})
        return self._advertised[names]

    async def _send(self, message: dict[str, Any]) -> None:
        await self._socket.send(orjson.dumps(message).decode())
