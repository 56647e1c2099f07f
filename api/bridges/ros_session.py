"""One connection to a `foxglove_bridge`: its subscriptions, and the times of the messages that come on them."""

import asyncio
import math
import struct
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import orjson
from websockets.asyncio.client import ClientConnection

from gvf.api.bridges.reports import Complaints, log
from gvf.api.bridges.ros_alarms import RosAlarms
from gvf.api.bridges.ros_clock import ClockTopic, RobotClock
from gvf.api.bridges.ros_messages import ENCODINGS, Decoder, Encoder
from gvf.api.bridges.ros_publisher import Publisher, send_json
from gvf.api.bridges.streams import Streams
from gvf.readers.fields import Field, Unreadable

# Binary frames, after their first byte: a subscription and a stamp in nanoseconds; a stamp.
_MESSAGE, _TIME = b"\x01", b"\x02"
_MESSAGE_HEADER, _TIME_HEADER = struct.Struct("<xIQ"), struct.Struct("<xQ")
_PING_SECONDS, _SILENCE_SECONDS = 0.25, 3.0
_REGISTERING_SECONDS = 0.2
_CLOCK_TYPES = ("rosgraph_msgs/msg/Clock", "rosgraph_msgs/Clock")
_SECONDS, _NANOSECONDS = Field("clock.sec"), Field("clock.nanosec")


class _Message(NamedTuple):
    channel: int
    topic: str
    decode: Decoder
    payload: bytes


class Session:
    """Its subscriptions take their channels' ids."""

    def __init__(self, socket: ClientConnection, streams: Streams, horde: str, alarms: RosAlarms) -> None:
        self._socket, self._streams = socket, streams
        self.clock, self.publisher = RobotClock(streams.period, is_simulated=False), Publisher(socket, horde, alarms)
        self._subscriptions: dict[int, tuple[str, Decoder]] = {}
        self._asked_again: set[int] = set()
        self._complaints = Complaints("foxglove_bridge says")
        self._is_introduced = self._tells_time = False
        self._clock_channel: int | None = None
        self._clock_topic: ClockTopic[_Message] | None = None
        """Set once `/clock` has been heard. That it is advertised may only mean that some node listens for it."""

    async def run(self) -> None:
        publishing = asyncio.create_task(self.publisher.run())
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

    async def _next_frame(self) -> str | bytes:
        """A pong comes after all that was sent before it, so it tells quiet topics from a link that has stalled."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_PING_SECONDS):
                return await self._socket.recv()
        # Frames are taken meanwhile. A burst would fill the socket's queue, and the pong behind it would never be read.
        frame, pinged_at = asyncio.create_task(self._socket.recv()), -math.inf
        try:
            while not frame.done():
                self.clock.run_on(pinged_at)
                pinged_at = time.monotonic()
                async with asyncio.timeout(_SILENCE_SECONDS):
                    pong = asyncio.ensure_future(await self._socket.ping())
                    await asyncio.wait([frame, pong], return_when=asyncio.FIRST_COMPLETED)
                await asyncio.wait([frame], timeout=_PING_SECONDS)
            return frame.result()
        finally:
            frame.cancel()

    async def _obey(self, message: dict[str, Any]) -> None:
        match message["op"]:
            case "serverInfo":
                self._take_server_info(message["capabilities"], message.get("supportedEncodings") or ())
            case "advertise":
                self._clock_channel = next(
                    (channel["id"] for channel in message["channels"] if self._is_clock(channel)), self._clock_channel
                )
                wanted = [channel for channel in message["channels"] if self._is_wanted(channel)]
                self._subscriptions |= {channel["id"]: (channel["topic"], Decoder(channel)) for channel in wanted}
                await self._subscribe([channel["id"] for channel in wanted])
            case "unadvertise":
                for channel in message["channelIds"]:
                    self._drop(channel)
            case "status" if (early := self._asked_too_early(message["message"])) is not None:
                self._asked_again.add(early)
                await asyncio.sleep(_REGISTERING_SECONDS)
                await self._subscribe([early])
            case "status" if message["level"] > 0:
                self._complaints.tell(ascii(message["message"][:300]))

    def _take_server_info(self, capabilities: list[str], offered: Sequence[str]) -> None:
        """A player sends it again at each loop. The clock is kept, since its last stamps show that it went back."""
        self._tells_time = "time" in capabilities
        self.clock.is_simulated = self._tells_time or self._clock_topic is not None
        encoding = next((encoding for encoding in ENCODINGS if encoding in offered), None)
        self.publisher.encoder = Encoder(encoding) if encoding and "clientPublish" in capabilities else None
        if self.publisher.encoder is None and not self._is_introduced:
            log.warning("this foxglove_bridge lets no client publish, so predictions and alarms stay on the server")
        self._is_introduced = True

    async def _subscribe(self, channels: list[int]) -> None:
        if channels:
            subscriptions = [{"id": k, "channelId": k} for k in channels]
            await send_json(self._socket, {"op": "subscribe", "subscriptions": subscriptions})

    def _drop(self, channel: int) -> None:
        self._subscriptions.pop(channel, None)
        self._asked_again.discard(channel)
        self.clock.forget(channel)
        if channel == self._clock_channel:
            self._clock_channel = None

    def _asked_too_early(self, status: str) -> int | None:
        """Foxglove's server may refuse a channel that it has only just advertised."""
        number = status.removeprefix("Unknown channel ID: ")
        channel = int(number) if number.isdecimal() and len(number) < 20 and number != status else None
        return channel if channel in self._subscriptions and channel not in self._asked_again else None

    def _is_clock(self, channel: dict[str, Any]) -> bool:
        """With `use_sim_time`, the server follows `/clock` itself, and says that it tells the time."""
        return channel["topic"] == "/clock" and channel.get("schemaName") in _CLOCK_TYPES and not self._tells_time

    def _is_wanted(self, channel: dict[str, Any]) -> bool:
        is_new = channel["id"] not in self._subscriptions and channel["topic"] not in self.publisher.topics
        return is_new and (self._is_clock(channel) or any(self._streams.topics.matches(channel["topic"])))

    def _read(self, frame: bytes) -> None:
        if frame[:1] == _TIME:
            self._tell_time(_TIME_HEADER.unpack_from(frame)[0] / 1e9)
        elif frame[:1] == _MESSAGE:
            channel, nanoseconds = _MESSAGE_HEADER.unpack_from(frame)
            if channel in self._subscriptions:
                message = _Message(channel, *self._subscriptions[channel], frame[_MESSAGE_HEADER.size :])
                self._take(message, nanoseconds / 1e9)

    def _take(self, message: _Message, stamp: float) -> None:
        if message.channel == self._clock_channel:
            self._take_clock(message, stamp)
        elif self._clock_topic and self._clock_channel is None:
            log.info("/clock has gone, so messages are timed by their stamps")
            self._clock_topic = None
            self._change_clock(stamp)
        for timed in self._clock_topic.take_message(message, stamp) if self._clock_topic else [(message, stamp)]:
            self._deliver(*timed)

    def _take_clock(self, message: _Message, stamp: float) -> None:
        try:
            content = message.decode(message.payload)
            simulated = float(_SECONDS.find(content) + _NANOSECONDS.find(content) / 1e9)
        except (Unreadable, TypeError) as error:
            self._streams.reports.count_unreadable(message.topic, message.topic, error)
            return
        if self._clock_topic is None:
            log.info("messages are timed by /clock, since foxglove_bridge runs without use_sim_time")
            self._clock_topic = ClockTopic(self._streams.period, stamp, simulated)
            self._change_clock(simulated)
            return
        for timed in self._clock_topic.take_time(stamp, simulated):
            self._deliver(*timed)
        self._tell_time(simulated)

    def _change_clock(self, seconds: float) -> None:
        before, self.clock.is_simulated = self.clock.latest, self._clock_topic is not None
        self.clock.set(seconds)
        if before is not None:
            self._streams.jump(before, seconds)

    def _deliver(self, message: _Message, stamp: float) -> None:
        self._streams.receive(
            message.topic, lambda: message.decode(message.payload), self._time(message.channel, stamp)
        )

    def _tell_time(self, seconds: float) -> None:
        self._time(None, seconds)
        self._streams.advance(self.clock.known_until)

    def _time(self, channel: int | None, seconds: float) -> float:
        went_back, was_behind = self.clock.went_back(channel, seconds), self.clock.was_behind(channel, seconds)
        before, now = self.clock.latest, self.clock.take(channel, seconds)
        if went_back:
            log.info("the robot's clock went back")
        if before is not None and (went_back or was_behind):
            self._streams.jump(before, now)
        return now
