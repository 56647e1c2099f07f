"""The client for asyncio. Each call is the blocking client's, run in a thread."""

from __future__ import annotations

import asyncio
import functools
import math
import os
import weakref
from collections.abc import Callable, Coroutine, Generator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar

import numpy as np

from gvf import wire
from gvf.client.closing import STALL_SECONDS, is_interrupted
from gvf.client.deadlines import close_when_open, in_background, wanted_meanwhile
from gvf.client.feed import Feed
from gvf.client.forks import ForkAware
from gvf.client.horde import RemoteHorde
from gvf.client.ordering import GRACE_SECONDS, Step, StepQueue
from gvf.client.server import DEFAULT_URL, Client
from gvf.client.subscription import Event, Subscription
from gvf.client.transport import Transport
from gvf.errors import InvalidInput
from gvf.spec.source import SpecSource

if TYPE_CHECKING:
    from typing import Self

_P = ParamSpec("_P")
_T = TypeVar("_T")
_Blocking = TypeVar("_Blocking", Client, RemoteHorde, Feed, Subscription)


def aconnect(
    url: str = DEFAULT_URL,
    *,
    token: str | None = None,
    timeout: float | None = None,
    retry_for: float = 30.0,
    ca_file: str | None = None,
) -> AsyncClient:
    """Connect to a server from asyncio. The client has the same methods as `gvf.connect`'s, and you await them."""
    transport = Transport(url, token, timeout, retry_for, ca_file)
    return AsyncClient(Client(transport), transport)


class _Async(Generic[_Blocking]):
    """Awaiting one gives itself, so `await` is optional on the calls that only make one."""

    def __init__(self, blocking: _Blocking, transport: Transport) -> None:
        self._blocking: _Blocking = blocking
        self._transport = transport
        self._queues: weakref.WeakSet[StepQueue] = weakref.WeakSet()
        """The steps that must end before it closes."""

    async def close(self) -> None:
        """It closes in the background, after its steps. Only the wait is cut short, so those are still sent."""
        closing = in_background(self._close_after_steps)
        if not is_interrupted():
            await asyncio.wrap_future(in_background(lambda: self._wait_for(closing, STALL_SECONDS)))
            return
        with suppress(asyncio.TimeoutError):
            waiting = asyncio.wrap_future(in_background(lambda: self._wait_for(closing, GRACE_SECONDS)))
            await asyncio.wait_for(waiting, GRACE_SECONDS)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    def _close_after_steps(self) -> None:
        for queue in list(self._queues):
            queue.wait(math.inf)
        self._blocking.close()

    def _wait_for(self, closing: Future[None], stall_seconds: float) -> None:
        if not any(queue.wait(stall_seconds) for queue in list(self._queues)):
            closing.result()

    async def _run(self, call: Callable[[], _T]) -> _T:
        with self._transport.deadline():
            future = in_background(call)
        return await asyncio.wrap_future(future)


def _awaited(method: Callable[Concatenate[Any, _P], _T]) -> Callable[Concatenate[Any, _P], Coroutine[Any, Any, _T]]:
    @functools.wraps(method)
    async def call(self: _Async[Any], /, *arguments: _P.args, **options: _P.kwargs) -> _T:
        return await self._run(lambda: method(self._blocking, *arguments, **options))

    return call


def _in_order(method: Callable[Concatenate[Any, _P], _T]) -> Callable[Concatenate[Any, _P], Coroutine[Any, Any, _T]]:
    @functools.wraps(method)
    def call(self: AsyncHorde, /, *arguments: _P.args, **options: _P.kwargs) -> Step[_T]:
        def begin() -> Future[_T]:
            copies = {name: _copied(value) for name, value in options.items()}
            with self._transport.deadline():
                return self._steps.submit(functools.partial(method, self._blocking, *map(_copied, arguments), **copies))

        return Step(begin)

    return call


def _after_steps(
    method: Callable[Concatenate[Any, _P], _T],
) -> Callable[Concatenate[Any, _P], Coroutine[Any, Any, _T]]:
    """It sees the steps that were begun before it, and holds up no later one. If it is cancelled, it hangs up."""

    @functools.wraps(method)
    async def call(self: AsyncHorde, /, *arguments: _P.args, **options: _P.kwargs) -> _T:
        with self._transport.deadline(), wanted_meanwhile():
            await self._steps.catch_up()
            return await self._run(lambda: method(self._blocking, *arguments, **options))

    return call


def _copied(argument: Any) -> Any:
    """A caller that was cancelled may write over its arrays while its step still waits to be sent."""
    if isinstance(argument, Mapping | list | tuple | np.ndarray):
        with suppress(InvalidInput):  # The step itself raises this, and leaves a gap.
            return wire.plain(argument)
    return argument


class AsyncClient(_Async[Client]):
    """What `gvf.aconnect` returns."""

    hordes = _awaited(Client.hordes)
    delete = _awaited(Client.delete)

    @property
    def timeout(self) -> float:
        return self._blocking.timeout

    @timeout.setter
    def timeout(self, seconds: float) -> None:
        self._blocking.timeout = seconds

    async def horde(self, name: str, spec: SpecSource | None = None, *, replace: bool = False) -> AsyncHorde:
        return self._opened(await self._run(lambda: self._blocking.horde(name, spec, replace=replace)))

    async def restore(self, name: str, path: str | os.PathLike[str], *, replace: bool = False) -> AsyncHorde:
        restoring = in_background(lambda: self._blocking.restore(name, path, replace=replace))
        return self._opened(await asyncio.wrap_future(restoring))

    def _opened(self, blocking: RemoteHorde) -> AsyncHorde:
        horde = AsyncHorde(blocking, self._transport)
        self._queues.add(horde._steps)
        return horde


class AsyncHorde(_Async[RemoteHorde]):
    """A `RemoteHorde` for asyncio. Steps are learned in the order in which they are begun."""

    def __init__(self, blocking: RemoteHorde, transport: Transport) -> None:
        super().__init__(blocking, transport)
        self._steps = StepQueue()
        self._queues.add(self._steps)

    step = _in_order(RemoteHorde.step)
    send = _in_order(RemoteHorde.send)
    predict = _awaited(RemoteHorde.predict)
    predictions = _awaited(RemoteHorde.predictions)
    action_values = _awaited(RemoteHorde.action_values)
    act = _awaited(RemoteHorde.act)
    simulate = _after_steps(RemoteHorde.simulate)
    choose = _after_steps(RemoteHorde.choose)
    evaluate = _awaited(RemoteHorde.evaluate)
    stability = _awaited(RemoteHorde.stability)
    info = _awaited(RemoteHorde.info)
    update = _awaited(RemoteHorde.update)
    gvf = _awaited(RemoteHorde.gvf)
    gvfs = _awaited(RemoteHorde.gvfs)
    weights = _awaited(RemoteHorde.weights)
    put_gvf = _awaited(RemoteHorde.put_gvf)
    remove_gvf = _awaited(RemoteHorde.remove_gvf)
    reset_gvf = _awaited(RemoteHorde.reset_gvf)
    policy = _awaited(RemoteHorde.policy)
    improve = _awaited(RemoteHorde.improve)
    rollback = _awaited(RemoteHorde.rollback)
    alarms = _awaited(RemoteHorde.alarms)
    acknowledge = _awaited(RemoteHorde.acknowledge)
    pause = _awaited(RemoteHorde.pause)
    resume = _awaited(RemoteHorde.resume)
    drop_stream = _awaited(RemoteHorde.drop_stream)
    save = _awaited(RemoteHorde.save)

    @property
    def name(self) -> str:
        return self._blocking.name

    async def refit(self) -> None:
        """It has no deadline as a whole, since the timeout is for each of the server's replies."""
        await asyncio.wrap_future(in_background(self._blocking.refit))

    def feed(self, *arguments: Any, **options: Any) -> AsyncFeed:
        return AsyncFeed(self._blocking.feed(*arguments, **options), self._transport)

    def subscribe(
        self, gvfs: Sequence[str] | None = None, stream: str | None = None, detail: bool = False
    ) -> AsyncSubscription:
        return AsyncSubscription(lambda: self._blocking.subscribe(gvfs, stream, detail))

    def subscribe_alarms(self, stream: str | None = None) -> AsyncSubscription:
        return AsyncSubscription(lambda: self._blocking.subscribe_alarms(stream))


class AsyncFeed(_Async[Feed]):
    """`flush` and `close` are awaited. The rest of a `Feed` never waits, and is used as it is."""

    flush = _awaited(Feed.flush)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._blocking, name)


class AsyncSubscription(ForkAware):
    """For `async for`. It connects in the background; awaiting it, or `async with`, waits for that."""

    def __init__(self, subscribe: Callable[[], Subscription]) -> None:
        self._subscribe = functools.cache(subscribe)
        self._opening: Future[Subscription] | None = in_background(self._subscribe)
        self._watch_for_forks()

    async def get(self, timeout: float | None = None) -> Event | None:
        subscription = await asyncio.wrap_future(self._open())
        end = None if timeout is None else asyncio.get_running_loop().time() + timeout
        # The thread only waits, and briefly, so a cancelled `get` takes no event and leaves no thread behind.
        while (event := subscription.get(0)) is None and not subscription.closed:
            if (seconds := 1.0 if end is None else min(end - asyncio.get_running_loop().time(), 1.0)) <= 0:
                break
            await asyncio.wrap_future(in_background(functools.partial(subscription.wait, seconds)))
        return event or subscription.get(0)

    async def close(self) -> None:
        close_when_open(self._open())

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        if (event := await self.get()) is None:
            raise StopAsyncIteration
        return event

    async def __aenter__(self) -> Self:
        await asyncio.wrap_future(self._open())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    def _open(self) -> Future[Subscription]:
        self._opening = self._opening or in_background(self._subscribe)
        return self._opening

    def _after_fork(self) -> None:
        self._opening = None  # The thread that was connecting is gone. If it had finished, its result is cached.
