"""ROS topics from a `foxglove_bridge`, by the Foxglove websocket protocol, and answers and alarms back."""

import asyncio
import logging
import ssl
from typing import Any

from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.typing import Subprotocol

from gvf.api.bridges.addresses import TlsFiles, parse_address
from gvf.api.bridges.bridge import Source
from gvf.api.bridges.ros_alarms import RosAlarms
from gvf.api.bridges.ros_session import Session
from gvf.api.bridges.streams import Streams
from gvf.client.alarms import Alarm
from gvf.client.deadlines import in_background
from gvf.errors import GvfError, shown

_PORTS = {"ws": 8765, "wss": 8765}
# foxglove_bridge took the first name when it moved to Foxglove's SDK. The messages that are used here are the same.
_PROTOCOLS = [Subprotocol("foxglove.sdk.v1"), Subprotocol("foxglove.websocket.v1")]
_FRAME_BYTES = 2**26
_RETRY_SECONDS = 0.5
_unheard = logging.Logger("gvf.ros", logging.CRITICAL + 1)


class RosSource(Source):
    def __init__(self, url: str, horde: str, tls: TlsFiles) -> None:
        parts, address = parse_address(url, _PORTS)
        super().__init__(address, tls.context(parts.scheme == "wss"))
        netloc = parts.netloc if parts.port else f"{parts.netloc}:{_PORTS[parts.scheme]}"
        self._url, self._horde = parts._replace(netloc=netloc, fragment="").geturl(), horde
        self._session: Session | None = None
        self._loop, self._alarms = asyncio.new_event_loop(), RosAlarms()

    def start(self, streams: Streams) -> None:
        self._task = self._loop.create_task(self._stay_connected(streams))
        self._running = in_background(lambda: self._loop.run_until_complete(self._task))

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._task.cancel)
        self._running.exception()

    def publish(self, event: dict[str, Any]) -> None:
        if session := self._session:
            self._loop.call_soon_threadsafe(session.publisher.offer, event)

    def publish_alarms(self, alarms: list[Alarm]) -> None:
        def offer() -> None:
            self._alarms.take(alarms)
            if self._session:
                self._session.publisher.wake()

        self._loop.call_soon_threadsafe(offer)

    def now(self) -> float:
        return session.clock.now() if (session := self._session) else 0.0

    def to_unix(self, seconds: float) -> float:
        """A forecast's times are on the robot's own clock, even where that is a simulator's."""
        return seconds

    def known_until(self) -> float:
        return session.clock.known_until() if (session := self._session) else 0.0

    async def _stay_connected(self, streams: Streams) -> None:
        options: dict[str, Any] = {"subprotocols": _PROTOCOLS, "ssl": self._tls, "proxy": None, "logger": _unheard}
        options |= {"max_size": _FRAME_BYTES, "compression": None, "ping_interval": None, "close_timeout": 0.2}
        while not self.failure:
            try:
                async with connect(self._url, open_timeout=5, **options) as socket:
                    self._session = Session(socket, streams, self._horde, self._alarms)
                    self._note_connected()
                    await self._session.run()
            except ssl.SSLCertVerificationError as error:
                self._distrust(error)
            except ConnectionClosed as error:
                self._note_trouble((error.sent and error.sent.reason) or "the connection was lost")
            except (OSError, WebSocketException) as error:
                if not self._session:
                    await asyncio.wrap_future(in_background(self._check_certificate))
                self._note_trouble(str(error) or "it did not answer in time")
            except Exception as error:
                self.failure = GvfError(f"{self.address}: expected a foxglove_bridge, but met {shown(error)}")
            self._session = None
            streams.restart()
            await asyncio.sleep(_RETRY_SECONDS)
