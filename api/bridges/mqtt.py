"""Topics from an MQTT broker, and predictions and alarms back to it."""

import ssl
import sys
from typing import Any
from urllib.parse import unquote

import orjson
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from gvf.api.bridges.addresses import TlsFiles, parse_address
from gvf.api.bridges.bridge import Source
from gvf.api.bridges.mqtt_alarms import MqttAlarms
from gvf.api.bridges.payloads import decode_text
from gvf.api.bridges.reports import log
from gvf.api.bridges.streams import Streams
from gvf.client.alarms import Alarm
from gvf.errors import Unauthorized, shown

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_KEEPALIVE_SECONDS = 5
_FILTERS_AT_ONCE = 8  # AWS IoT closes the connection at a SUBSCRIBE that has more.
_ESCAPES = {ord(character): f"%{ord(character):02X}" for character in "%/+#"}


class MqttSource(Source):
    def __init__(
        self, url: str, horde: str, username: str | None, password: str | None, tls: TlsFiles, client_id: str = ""
    ) -> None:
        parts, address = parse_address(url, _PORTS)
        super().__init__(address, tls.context(parts.scheme == "mqtts"))
        self._prefix = f"gvf/{horde.translate(_ESCAPES)}/"
        self._has_connected = self._is_answered = self._is_stopping = False
        self._unconfirmed: dict[int | None, list[str]] = {}
        """The filters of each SUBSCRIBE that awaits its answer."""
        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id)
        username, password = username or unquote(parts.username or ""), password or unquote(parts.password or "")
        if username:
            client.username_pw_set(username, password or None)
        if self._tls:
            client.tls_set_context(self._tls)
        client.reconnect_delay_set(1, 2)
        client.connect_async(parts.hostname or "", parts.port or _PORTS[parts.scheme], _KEEPALIVE_SECONDS)
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_connect_fail
        client.on_disconnect, client.on_subscribe = self._on_disconnect, self._on_subscribe
        client.on_message = self._on_message

    def start(self, streams: Streams) -> None:
        self._streams, self._alarms = streams, MqttAlarms(self._client, self._topic_of, streams.only_stream)
        # Only with alarms, since a broker may refuse a client whose will is for a topic that it does not allow.
        if streams.has_alarms and streams.only_stream is not None:
            self._alarms.leave_will(streams.only_stream)
        self._client.loop_start()

    def stop(self) -> None:
        self._is_stopping = True
        self._alarms.stop()
        self._client.disconnect()

    def publish(self, event: dict[str, Any]) -> None:
        # Not retained, so a dead machine's last answer is never handed out as if it were live.
        self._client.publish(self._topic_of(event["stream"]), orjson.dumps(event))

    def publish_alarms(self, alarms: list[Alarm]) -> None:
        self._alarms.publish(alarms)

    def _topic_of(self, stream: str | None) -> str:
        return self._prefix + ("+" if stream is None else stream.translate(_ESCAPES))

    def _on_connect(self, client: Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        self._is_answered = True
        if not reason.is_failure:
            self._has_connected, self._unconfirmed, patterns = True, {}, self._streams.topics.patterns
            for first in range(0, len(patterns), _FILTERS_AT_ONCE):
                some = patterns[first : first + _FILTERS_AT_ONCE]
                self._unconfirmed[client.subscribe([(pattern, 0) for pattern in some])[1]] = some
        elif self._has_connected or reason == "Server unavailable":
            self._note_trouble(str(reason))
        else:
            self.failure = Unauthorized(f"{self.address}: {reason}; check --username, --password and --client-id")

    def _on_subscribe(self, _client: Client, _data: Any, mid: int, reasons: list[ReasonCode], _properties: Any) -> None:
        if mid not in self._unconfirmed:  # It is the one to the bridge's own lists of alarms.
            return
        for pattern, reason in zip(self._unconfirmed.pop(mid), reasons, strict=False):
            if reason.is_failure:
                log.warning("%s: the broker refused the subscription to %s", self.address, shown(pattern))
        if not self._unconfirmed:
            self._alarms.renew()  # By now paho has sent again what was left over, which must not come after this.
            self._note_connected()

    def _on_connect_fail(self, _client: Client, _data: Any) -> None:
        error = sys.exception()  # paho calls this while it handles the error, and does not pass it on.
        if isinstance(error, ssl.SSLCertVerificationError) and not self._has_connected:
            self._distrust(error)
        else:
            if isinstance(error, ssl.SSLError | ConnectionResetError | BrokenPipeError):
                self._check_certificate()
            self._note_trouble(str(error))

    def _on_disconnect(self, _client: Client, _data: Any, _flags: Any, _reason: ReasonCode, _properties: Any) -> None:
        self._streams.restart()
        was_answered, self._is_answered = self._is_answered, False
        if self._is_stopping or self.failure:
            return
        if not was_answered:
            self._check_certificate()
            self._note_trouble("it gave no answer, which is how some brokers refuse a certificate or a --client-id")
        elif not self._trouble:
            self._note_trouble("the connection was lost")

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        if not (self._is_stopping or message.topic.startswith(self._prefix)):
            payload = bytes(message.payload)
            self._streams.receive(message.topic, lambda: decode_text(payload), self.now(), is_retained=message.retain)
