"""`gvf bridge` and the real programs on its other side, on loopback."""

import json
import queue
import socket
import subprocess
from contextlib import suppress

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from gvf.api.bridges.streams import Streams
from gvf.spec.validation import validate_spec
from tests.support.processes import GVF, Process, clean_environment, free_port, require, wait_for


class Bridge(Process):
    def __init__(self, folder, kind, address, spec, url, horde, *flags, **variables):
        (folder / "spec.json").write_text(json.dumps(spec))
        self._command = [GVF, "bridge", kind, address, "--spec", folder / "spec.json", "--horde", horde, "--url", url]
        self._command += flags
        self._log, self._environment = folder / "bridge.log", clean_environment(**variables)

    @property
    def log(self):
        return self._log.read_text()

    def start(self):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(self._command, stderr=log, env=self._environment)
        return self

    def wait_to_log(self, words, times=1):
        def logged():
            assert self.process.poll() is None, self.log
            return self.log.count(words) >= times

        wait_for(logged, f"the bridge to log {words!r}", 60)
        return self

    def refusal(self):
        assert self.start().process.wait(60) == 2, self.log
        assert "Traceback" not in self.log
        return self.log.splitlines()[-1]


class Broker(Process):
    def __init__(self, folder, *settings):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        # As root it would change to a user who cannot read the test's files.
        lines = [f"listener {self.port} 127.0.0.1", "allow_anonymous true", "user root", *settings]
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        self.command, self.environment = [require("mosquitto"), "-c", folder / "mosquitto.conf"], None

    def start(self):
        self.process = subprocess.Popen(self.command, stderr=subprocess.DEVNULL, env=self.environment)
        wait_for(self._listens, "Mosquitto")
        return self

    def _listens(self):
        assert self.process.poll() is None
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.port)):
            return True


class Plant:
    """Publishes readings, and collects the predictions that come back."""

    def __init__(self, port, password=None):
        self.received, subscribed = [], queue.Queue()
        self.client = Client(CallbackAPIVersion.VERSION2)
        if password:
            self.client.username_pw_set("gvf", password)
        self.client.on_connect = lambda client, *_: client.subscribe("gvf/#")
        self.client.on_subscribe = lambda *_: subscribed.put(True)
        self.client.on_message = lambda _, __, message: self.received.append(
            (message.topic, json.loads(message.payload))
        )
        self.client.reconnect_delay_set(1, 1)
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        subscribed.get(timeout=60)

    def publish_until(self, messages, condition, what):
        def publish():
            for topic, payload in messages.items():
                self.client.publish(topic, json.dumps(payload) if isinstance(payload, dict) else payload)
            return condition()

        return wait_for(publish, what, 60)

    def latest(self, topic):
        return next((event for heard, event in reversed(self.received) if heard == topic), None)

    def kill(self):
        self.client.disconnect()
        self.client.loop_stop()


class Steps:
    """Stands in for a feed, where a test is about the steps that a bridge takes and not about what is learned."""

    stream = "default"

    def __init__(self, **spec):
        self.taken, self.futures, self.starts = [], [], 0
        self.streams = Streams(validate_spec({"time": {"rate": 10}, **spec}), self)

    def skip(self, stream):
        self.starts += 1

    def push(self, obs, action, future, stream):
        self.taken.append((stream, obs))
        self.futures.append(future)

    def of(self, signal, stream="default"):
        return [obs[signal] for name, obs in list(self.taken) if name == stream]
