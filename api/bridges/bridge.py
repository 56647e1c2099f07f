"""Running a bridge, whatever its source of topics."""

import ssl
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from gvf.api.bridges.addresses import certificate_refusal
from gvf.api.bridges.alarms import AlarmRelay
from gvf.api.bridges.reports import log
from gvf.api.bridges.streams import Streams
from gvf.api.bridges.topics import Topics
from gvf.client import Client, Feed, RemoteHorde
from gvf.client.alarms import Alarm
from gvf.client.batches import Answer
from gvf.client.deadlines import in_background
from gvf.errors import Conflict, GvfError, NotFound, TooLarge, Unauthorized, Unavailable, shown
from gvf.readers.joining import Joiner, Shared
from gvf.spec.merge import merge
from gvf.spec.models import HordeSpec
from gvf.spec.validation import validate_spec

_CHECK_SECONDS = 0.25
_STREAMS_AT_ONCE = 100


class Source(ABC):
    """Where topics come from, and predictions and alarms go. It has a thread of its own, and reconnects by itself."""

    def __init__(self, address: str, tls: ssl.SSLContext | None) -> None:
        self.address, self._tls = address, tls
        self.failure: GvfError | None = None
        """Set where trying again will not help."""
        self._trouble: str | None = None

    @abstractmethod
    def start(self, streams: Streams) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def publish(self, event: dict[str, Any]) -> None:
        """Takes `stream`, `predictions` and `updated_at`, and does not wait."""

    @abstractmethod
    def publish_alarms(self, alarms: list[Alarm]) -> None:
        """Takes those that have begun, changed or ended, and does not wait. The first call may have none."""

    def now(self) -> float:
        """The time on the messages' clock."""
        return time.monotonic()

    def to_unix(self, seconds: float) -> float:
        """From that clock to the one that a forecast's times are on."""
        return seconds + time.time() - time.monotonic()

    def known_until(self) -> float:
        """Steps are taken up to this time."""
        return self.now()

    def _note_connected(self) -> None:
        self._trouble = None
        log.info("connected to %s", self.address)

    def _distrust(self, error: Exception) -> None:
        self.failure = Unavailable(f"cannot trust {self.address}: {error}; --source-ca-file names who signed it")

    def _check_certificate(self) -> None:
        """For a connection that ended before it was accepted. It may wait for a few seconds."""
        if self._tls and (alert := certificate_refusal(self.address, self._tls)):
            self.failure = Unauthorized(
                f"{self.address} refused our certificate, or wants one: {alert}; check --cert-file and --key-file"
            )

    def _note_trouble(self, cause: str) -> None:
        if cause != self._trouble and not self.failure:
            log.warning("%s: %s; trying again", self.address, cause)
        self._trouble = cause


def run(
    source: Source, client: Client, name: str, spec: dict[str, Any], stream: str, detail: bool, stop: threading.Event
) -> None:
    """Until `stop` is set. Raises what only the operator can mend."""
    _check(merge(None, validate_spec(spec)))
    opening = in_background(lambda: _open_horde(client, name, spec))
    while not opening.done():
        if stop.wait(0.02):
            return
    horde, merged, alarms = opening.result()

    def publish(answer: Answer) -> None:
        # The time is the step's, so an answer from a backlog does not look live.
        stepped_at = time.time() - (time.monotonic() - answer.pushed_at)
        source.publish({"stream": answer.stream, "predictions": answer.predictions, "updated_at": stepped_at})

    with horde.feed(stream, detail=detail, on_answer=publish) as feed:
        streams = Streams(merged, feed, source.to_unix)
        log.info("feeding the horde %s %g steps a second", shown(name), 1 / streams.period)
        source.start(streams)
        relay = AlarmRelay(horde, streams.only_stream, source.publish_alarms)
        try:
            relay.start(alarms)
            _keep_time(source, streams, feed, horde, lambda: _open_horde(client, name, spec), stop)
        finally:
            relay.stop()
            source.stop()
            streams.reports.sum_up()
    counts = feed.acknowledged, feed.dropped, feed.refused, streams.reports.unreadable.total()
    log.info("stopped: %d steps sent, %d dropped, %d refused; %d unreadable message(s)", *counts)


def _check(spec: HordeSpec) -> None:
    """A spec that cannot be bridged never reaches the server."""
    topics = Topics((first := Joiner(spec)).topics)
    if topics.name_streams:
        Joiner(spec, shared=Shared(topics.plain, first))


def _open_horde(client: Client, name: str, spec: dict[str, Any]) -> tuple[RemoteHorde, HordeSpec, list[Alarm] | None]:
    """With its spec after the merge, and any alarms. It waits for the server for as long as that takes."""
    while True:
        try:
            horde = client.horde(name, spec)
            merged = validate_spec(horde.info()["spec"])
            return horde, merged, None if merged.alarms is None else horde.alarms()
        except Unavailable as error:
            if "cannot trust" in str(error):
                raise
            log.warning("%s; trying again", error)


def _keep_time(
    source: Source,
    streams: Streams,
    feed: Feed,
    horde: RemoteHorde,
    create_horde: Callable[[], object],
    stop: threading.Event,
) -> None:
    began = next_check = time.monotonic()
    mending: Future[object] | None = None
    wait, last_refusal = 0.0, feed.refusal
    while not stop.wait(wait):
        # Waking no more often than this keeps the work linear in the number of streams.
        wait = min(max(streams.advance(source.known_until), streams.period / 20), streams.period / 2, _CHECK_SECONDS)
        if time.monotonic() < next_check:
            continue
        next_check = time.monotonic() + _CHECK_SECONDS
        streams.report_silence(source.now(), time.monotonic() - began)
        if source.failure:
            raise source.failure
        if isinstance(error := feed.error, Conflict | Unauthorized):
            raise error
        if mending is None or mending.done():
            if isinstance(error, NotFound):
                mending = in_background(create_horde)
            elif feed.refusal is not last_refusal and isinstance(last_refusal := feed.refusal, TooLarge):
                mending = in_background(lambda: _make_room(horde, streams))


def _make_room(horde: RemoteHorde, streams: Streams) -> None:
    """The server keeps an idle stream for an hour, and would refuse new machines until then."""
    for stream in streams.give_way(_STREAMS_AT_ONCE):
        with suppress(NotFound):
            horde.drop_stream(stream)
