"""A horde on a server."""

import json
import threading
import uuid
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from gvf import wire
from gvf.client.batches import Answer
from gvf.client.channel import Channel
from gvf.client.closing import closing_since
from gvf.client.consulting import Consultant
from gvf.client.deadlines import seconds_until
from gvf.client.feed import Feed
from gvf.client.forks import ForkAware
from gvf.client.run import Run
from gvf.client.subscription import OfAlarms, OfPredictions, Subject, Subscription
from gvf.client.transport import Transport, segment
from gvf.errors import Conflict, InvalidInput, Unavailable, expected
from gvf.interface import BaseHorde
from gvf.limits import check_name
from gvf.replies import Predictions, Reply
from gvf.spec.source import SpecSource, load_spec

_PAGE = 1000
_REFIT_REPLY_SECONDS = 10.0


class RemoteHorde(BaseHorde, ForkAware):
    """`Client.horde` returns a `gvf.RemoteHorde`, which has these methods as well as those of every horde.

    Each `RemoteHorde` is one sender. If a newer sender steps the same stream, it takes that stream over.
    """

    def __init__(self, transport: Transport, name: str, on_open: Callable[[Feed | Subscription], None]) -> None:
        super().__init__()
        self.name, self._transport, self._path = name, transport, horde_path(name)
        self._run, self._on_open = Run(), on_open
        self._streams_in_turn: Sequence[str] = ()
        self._opened: weakref.WeakSet[Feed | Subscription] = weakref.WeakSet()
        self._after_fork()
        self._watch_for_forks()

    def feed(
        self,
        stream: str = "default",
        buffer: int = 10_000,
        detail: bool = False,
        *,
        on_answer: Callable[[Answer], None] | None = None,
    ) -> Feed:
        """Return a feed, which sends transitions in the background, for a loop that cannot wait for the server.

        Up to `buffer` transitions of each stream can wait to be sent. Beyond that, the oldest are dropped. `on_answer`
        is called in the feed's thread with the answer to each push, which has `stream`, `predictions` and `pushed_at`.
        If pushes have waited for over five seconds, or a reply was lost, it gets only the newest answer for each stream
        in that request.
        """
        feed = Feed(self._transport, f"{self._path}/stream", self._run, stream, buffer, detail, on_answer)
        self._opened.add(feed)
        self._on_open(feed)
        return feed

    def subscribe(
        self, gvfs: Sequence[str] | None = None, stream: str | None = None, detail: bool = False
    ) -> Subscription:
        """Return a subscription to the streams' latest predictions. The read-only token is enough."""
        query: dict[str, Any] = {"detail": True} if detail else {}
        if gvfs is not None:
            if isinstance(gvfs, str) or not (names := [check_name("gvfs", name) for name in gvfs]):
                raise expected("gvfs", "a list of one or more GVF names", gvfs)
            query["gvfs"] = names
        return self._subscribe("/events", query | _only(stream), OfPredictions)

    def subscribe_alarms(self, stream: str | None = None) -> Subscription:
        """Return a subscription to alarms. The read-only token is enough.

        It gives the alarms that are on now, and then each alarm as it begins, changes or ends. An alarm is on while its
        `ending` is None. After a lost connection, it gives what happened in the meantime.
        """
        return self._subscribe("/alarms/events", _only(stream), OfAlarms)

    def predictions(self, stream: str = "default", *, detail: bool = False) -> Predictions:
        predictions: Predictions = self._request("GET", "/predictions", stream=stream, detail=detail)["predictions"]
        return predictions

    def info(self) -> dict[str, Any]:
        return {key: value for key, value in self._request("GET", "").items() if key != "name"}

    def update(self, spec: SpecSource, *, replace: bool = False) -> None:
        self._request("PUT", "", load_spec(spec), replace=replace)

    def gvf(self, name: str) -> dict[str, Any]:
        return dict(self._request("GET", _gvf_path(name)))

    def gvfs(self) -> list[dict[str, Any]]:
        gvfs: list[dict[str, Any]] = []
        with self._transport.deadline():
            while True:
                page = self._request("GET", "/gvfs", offset=len(gvfs), limit=_PAGE)
                gvfs += page["gvfs"]
                if len(gvfs) >= page["total"]:
                    return gvfs

    def weights(self, name: str) -> NDArray[np.float64]:
        return np.array(self._request("GET", f"{_gvf_path(name)}/weights")["weights"], np.float64)

    def remove_gvf(self, name: str) -> None:
        self._request("DELETE", _gvf_path(name))

    def reset_gvf(self, name: str) -> None:
        self._request("POST", f"{_gvf_path(name)}/reset")

    def policy(self, name: str, *, version: int | None = None) -> dict[str, Any]:
        return dict(self._request("GET", _policy_path(name), **({} if version is None else {"version": version})))

    def improve(self, policy: str) -> dict[str, Any]:
        return dict(self._request("POST", f"{_policy_path(policy)}/improve", {"id": uuid.uuid4().hex}))

    def rollback(self, policy: str, version: int) -> None:
        self._request("POST", f"{_policy_path(policy)}/rollback", wire.plain({"version": version}))

    def refit(self) -> None:
        # A fit may outlast the timeout, or a proxy's, so the server is asked to reply meanwhile that it is at work.
        query: dict[str, Any] = {"wait": min(self._transport.timeout / 2, _REFIT_REPLY_SECONDS)}
        while not (reply := self._request("POST", "/refit", **query))["done"]:
            query["ticket"] = reply["ticket"]

    def alarms(self, stream: str | None = None) -> list[dict[str, Any]]:
        return list(self._request("GET", "/alarms", **_only(stream))["alarms"])

    def acknowledge(self, id: int) -> None:
        self._request("POST", "/alarms/acknowledge", wire.plain({"id": id}))

    def pause(self) -> None:
        self._request("POST", "/pause")

    def resume(self) -> None:
        self._request("POST", "/resume")

    def drop_stream(self, stream: str) -> None:
        self._request("DELETE", f"/streams/{segment('stream', stream)}")

    def close(self) -> None:
        with closing_since():
            for opened in list(self._opened):
                opened.close()
        self._channel.close()
        self._consultant.close()

    def _after_fork(self) -> None:
        self._lock, self._seqs = threading.RLock(), self._run.seqs
        self._channel = Channel(self._transport, f"{self._path}/stream")
        self._consultant = Consultant(self._transport, f"{self._path}/stream", self._run)

    def _subscribe(self, path: str, query: dict[str, Any], subject: Callable[[], Subject]) -> Subscription:
        self._opened.add(subscription := Subscription(self._transport, self._path + path, query, subject))
        self._on_open(subscription)
        return subscription

    @contextmanager
    def _turn(self, *streams: str) -> Iterator[None]:
        """Waiting for another thread's call, or for a feed's earlier transitions, counts towards the deadline."""
        with self._transport.deadline() as deadline:
            try:
                senders = {sender for stream in streams if (sender := self._run.senders.get(stream))}
                is_flushed = all(sender.flush(seconds_until(deadline), streams) for sender in senders)
                if not (is_flushed and self._lock.acquire(timeout=seconds_until(deadline))):
                    raise self._transport.explain(TimeoutError())
            except BaseException:
                for stream in streams:
                    self._run.miss(stream)
                raise
            try:
                self._streams_in_turn = streams
                yield
            finally:
                self._lock.release()

    def _numbered(self, transition: Mapping[str, Any], stream: str) -> Mapping[str, Any]:
        with self._run.lock:
            self._run.resume(stream)
            return super()._numbered(transition, stream)

    def _send(self, request: dict[str, Any]) -> Reply:
        streams, unanswered = self._streams_in_turn, self._channel.unanswered
        while True:
            try:
                return self._exchange(request | {"run": self._run.id_for(streams), "precision": "float64"})
            except Conflict as error:
                if not self._run.take_back(streams, error):
                    raise
            if self._channel.unanswered > unanswered:  # Under the new run, it could be learned a second time.
                raise Unavailable("the reply was lost, and meanwhile a fork of this process sent on the same stream")

    def _exchange(self, request: dict[str, Any]) -> Reply:
        frame = wire.pack(request)
        return self._transport.retrying(lambda deadline: self._channel.exchange(frame, deadline))

    def _predict(self, request: dict[str, Any]) -> dict[str, Any]:
        return dict(self._request("POST", "/predict", wire.plain(request)))

    def _act(self, policy: str, request: dict[str, Any]) -> dict[str, Any]:
        return dict(self._request("POST", f"{_policy_path(policy)}/act", wire.plain(request)))

    def _simulate(self, request: dict[str, Any]) -> list[dict[str, Any]]:
        return list(self._consultant.ask("simulate", request)["plans"])

    def _choose(self, request: dict[str, Any]) -> dict[str, Any]:
        return self._consultant.ask("choose", request)

    def _analyse(self, analysis: str, name: str, request: dict[str, Any]) -> dict[str, Any]:
        return dict(self._request("POST", f"{_gvf_path(name)}/{analysis}", request))

    def _write_snapshot(self, file: BinaryIO) -> None:
        self._transport.download(f"{self._path}/snapshot", file)

    def _request(self, method: str, path: str, body: object = None, **query: Any) -> Any:
        try:
            encoded = None if body is None else json.dumps(body, default=repr, skipkeys=True).encode()
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"request: cannot be encoded: {error}") from None
        return self._transport.request(method, self._path + path, encoded, **query)


def horde_path(horde: str) -> str:
    return f"/v1/hordes/{segment('horde', horde)}"


def _only(stream: str | None) -> dict[str, Any]:
    return {} if stream is None else {"stream": check_name("stream", stream)}


def _policy_path(name: str) -> str:
    return f"/policies/{segment('policy', name)}"


def _gvf_path(name: str) -> str:
    return f"/gvfs/{segment('name', name)}"
