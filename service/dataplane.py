"""What robots and monitors ask of a server. Every way in calls this, or the control plane, and nothing else."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext
from typing import Any, Protocol, TypeVar

from gvf import limits, wire
from gvf.engine.engine import AnyEngine
from gvf.errors import Busy
from gvf.replies import Reply
from gvf.service.alarm_subscriptions import AlarmSubscription
from gvf.service.events import read_events, view_of
from gvf.service.precedence import is_backlog
from gvf.service.registry import Registry
from gvf.service.runner import HordeRunner
from gvf.service.subscriptions import Events, Subscription, View
from gvf.service.supervisor import Supervisor
from gvf.service.writer import LoopOutcome

_T = TypeVar("_T")
_Encoded = TypeVar("_Encoded", covariant=True)
_PATIENCE_SECONDS = 60
_POLL_SECONDS = 0.05
# Such a request is decoded in the event loop, while its horde finishes the step before. A longer one would hold it up.
_SHORT_BYTES = 2**15


class Codec(Protocol[_Encoded]):
    """How a way in writes requests and replies. All that can take long runs in the horde's thread."""

    def decode(self, body: bytes) -> Any: ...

    def encode(self, reply: Reply) -> _Encoded: ...


class DataPlane:
    """Its methods are for the event loop, and never block it."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor

    @property
    def may_be_stale(self) -> bool:
        """Whether a standby may have taken over, and learned on."""
        return self._supervisor.lease_has_lapsed

    async def learn(self, horde: str, body: bytes, codec: Codec[_T], address: str | None) -> _T:
        """`address` is the sender's, without its port."""
        runner = await self.runner(horde)
        is_short = len(body) <= _SHORT_BYTES
        request = codec.decode(body) if is_short else None

        def learn(engine: AnyEngine) -> _T:
            return codec.encode(runner.learn(engine, request if is_short else _decoded(runner, body, codec), address))

        # Behind its own horde's backlog, a step would hold back what it waits for.
        if not is_short or is_backlog(request) or runner.queued:
            return await in_turn(runner, learn)
        runner.precedence.begin_step(learn)
        try:
            return await in_turn(runner, learn)
        finally:
            # Not at once, or a backlog would take the interpreter's lock before the reply is written.
            asyncio.get_running_loop().call_soon(runner.precedence.end_step, learn)

    async def predict(self, horde: str, body: bytes, codec: Codec[Any]) -> dict[str, Any]:
        return await self.run(horde, lambda engine: engine.predict(codec.decode(body)))

    async def predictions(self, horde: str, stream: str, detail: bool) -> dict[str, Any]:
        return await self.run(horde, lambda engine: engine.predictions(stream, detail))

    async def act(self, horde: str, policy: str, request: Any) -> dict[str, Any]:
        return await self.run(horde, lambda engine: engine.act(policy, request))

    @asynccontextmanager
    async def subscribe(
        self, horde: str, gvfs: Sequence[str], stream: str | None, detail: bool
    ) -> AsyncIterator[Subscription]:
        runner = _with_room_to_subscribe(await self.runner(horde))

        async def read(wanted: list[tuple[str, View]]) -> Events:
            return await in_turn(runner, lambda engine: read_events(engine, wanted))

        view = view_of(runner.live_engine(), gvfs, detail)
        subscription = runner.subscriptions.add(view, stream and limits.check_name("stream", stream), read)
        try:
            # One that a replay has left has no latest answer.
            streams = list(runner.live_engine().state.streams.items())
            subscription.note({name: None for name, one in streams if one.updated_at is not None})
            yield subscription
        finally:
            runner.subscriptions.remove(subscription)

    @asynccontextmanager
    async def subscribe_alarms(self, horde: str, stream: str | None) -> AsyncIterator[AlarmSubscription]:
        runner = _with_room_to_subscribe(await self.runner(horde))
        subscription = runner.alarm_subscriptions.add(stream and limits.check_name("stream", stream))
        try:
            await in_turn(runner, lambda engine: subscription.begin(engine.alarms(None)))
            yield subscription
        finally:
            runner.alarm_subscriptions.remove(subscription)

    async def registry(self) -> Registry:
        """A request that comes while the server compiles or recovers waits, rather than fails."""
        supervisor = self._supervisor
        for _ in range(round(_PATIENCE_SECONDS / _POLL_SECONDS)):
            if not supervisor.is_starting:
                break
            await asyncio.sleep(_POLL_SECONDS)
        supervisor.registry.require_ready()
        return supervisor.registry

    async def runner(self, horde: str) -> HordeRunner:
        return (await self.registry()).horde(horde)

    async def run(self, horde: str, job: Callable[[AnyEngine], _T]) -> _T:
        return await in_turn(await self.runner(horde), job)


def _decoded(runner: HordeRunner, body: bytes, codec: Codec[Any]) -> Any:
    """A long body is taken for a backlog, since decoding it holds the interpreter's lock for milliseconds."""
    with runner.precedence.backlog() if len(body) > wire.LONG_BYTES else nullcontext():
        return codec.decode(body)


def _with_room_to_subscribe(runner: HordeRunner) -> HordeRunner:
    if runner.subscribers >= limits.SUBSCRIBERS:
        raise Busy(f"the horde has {limits.SUBSCRIBERS:,} subscribers, which is the limit")
    return runner


def in_turn(runner: HordeRunner, job: Callable[[AnyEngine], _T]) -> asyncio.Future[_T]:
    outcome: LoopOutcome[_T] = LoopOutcome()
    runner.enqueue(job, outcome)
    return outcome.future
