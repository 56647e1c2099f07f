"""Alarms as MQTT topics: a message for each change, and for each stream a retained list of those that are on."""

import threading
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import unquote

import orjson
from paho.mqtt.client import Client, MQTTMessage

from gvf.api.bridges.alarms import AlarmsOn
from gvf.client.alarms import Alarm

_EVENTS, _ON = "/alarms/events", "/alarms/on"
_GOODBYE_SECONDS = 2.0


class MqttAlarms:
    """Any thread may call it. `topic_of` gives a stream's topic, and for None the filter of every stream's."""

    def __init__(self, client: Client, topic_of: Callable[[str | None], str], stream: str | None) -> None:
        self._client, self._topic_of, self._filter = client, topic_of, topic_of(stream) + _ON
        self._on, self._lock = AlarmsOn(), threading.Lock()
        self._is_in_use = self._has_stopped = False
        client.message_callback_add(self._filter, self._on_list)

    def leave_will(self, stream: str) -> None:
        """Has the broker take that list back if the bridge dies. MQTT allows one will, set before connecting."""
        self._client.will_set(self._topic_of(stream) + _ON, qos=1, retain=True)

    def publish(self, alarms: list[Alarm]) -> None:
        with self._lock:
            if self._has_stopped:
                return
            for alarm in alarms:
                self._client.publish(self._topic_of(alarm["stream"]) + _EVENTS, orjson.dumps(alarm), qos=1)
            for stream in self._on.take(alarms):
                self._retain(stream)
            if not self._is_in_use:
                # Not before, since some brokers close the connection at a filter that their policy does not allow.
                self._is_in_use = True
                self._client.subscribe(self._filter)

    def renew(self) -> None:
        """For a new connection. The broker may have lost the retained lists, or kept old ones."""
        with self._lock:
            if self._is_in_use and not self._has_stopped:
                for stream in self._on.streams:
                    self._retain(stream)
                self._client.subscribe(self._filter)

    def stop(self) -> None:
        """Takes back the lists that have alarms, since nothing would say when those end."""
        with self._lock:
            self._has_stopped = True
            sent = [self._client.publish(self._topic_of(one) + _ON, qos=1, retain=True) for one in self._on.streams]
        with suppress(RuntimeError, ValueError):  # The broker is away.
            for last in sent[-1:]:
                last.wait_for_publish(_GOODBYE_SECONDS)

    def _on_list(self, _client: Client, _data: object, message: MQTTMessage) -> None:
        """A bridge that was killed has left its lists behind, and their alarms may have ended since."""
        stream = unquote(message.topic.split("/")[2])
        with self._lock:
            # The will of a connection that was lost may come after the next one has renewed the list.
            is_wrongly_cleared = not message.payload and stream in self._on.streams
            is_stale = message.retain and message.payload != self._list(stream)
            if (is_stale or is_wrongly_cleared) and not self._has_stopped:
                self._retain(stream)

    def _retain(self, stream: str) -> None:
        self._client.publish(self._topic_of(stream) + _ON, self._list(stream), qos=1, retain=True)

    def _list(self, stream: str) -> bytes:
        return orjson.dumps(self._on.message(stream))
