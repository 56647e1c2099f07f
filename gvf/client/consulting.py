"""`choose` and `simulate`, over websockets that carry no steps, so that no thread's step waits for a search."""

import time
import weakref
from typing import Any

from gvf import wire
from gvf.client.channel import Channel
from gvf.client.deadlines import WANTED_SECONDS, check_wanted, seconds_until
from gvf.client.run import Run
from gvf.client.transport import Transport

_MOST_IDLE = 8
"""A burst of calls would otherwise leave a socket open for each."""


class Consultant:
    """It belongs to one process. Any thread may call it, and calls that overlap get a socket each."""

    def __init__(self, transport: Transport, path: str, run: Run) -> None:
        self._transport, self._path, self._run = transport, path, run
        self._idle: list[Channel] = []
        self._channels: weakref.WeakSet[Channel] = weakref.WeakSet()

    def ask(self, question: str, request: dict[str, Any]) -> dict[str, Any]:
        frame, stream = wire.pack({question: request}), request.get("stream")
        with self._transport.deadline() as deadline:
            self._wait_for_pushes(stream if isinstance(stream, str) else "default", deadline)
            channel = self._take_channel()

            def attempt(deadline: float) -> dict[str, Any]:
                check_wanted()
                return channel.ask(frame, deadline)

            try:
                return self._transport.retrying(attempt)
            finally:
                if len(self._idle) < _MOST_IDLE:
                    self._idle.append(channel)
                else:
                    channel.close()

    def close(self) -> None:
        with self._run.lock:
            channels = list(self._channels)
        for channel in channels:
            channel.close()

    def _wait_for_pushes(self, stream: str, deadline: float) -> None:
        """Only for those made so far. On a slow link, a loop in another thread always has some under way."""
        sender, now = self._run.senders.get(stream), time.monotonic()
        if sender is None or sender.is_calling:
            return
        while not sender.flush(min(seconds_until(deadline), WANTED_SECONDS), [stream], pushed_by=now):
            check_wanted()
            if time.monotonic() >= deadline:
                raise self._transport.explain(TimeoutError())

    def _take_channel(self) -> Channel:
        with self._run.lock:
            if self._idle:
                return self._idle.pop()
            self._channels.add(channel := Channel(self._transport, self._path))
            return channel
