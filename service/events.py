"""What a subscriber is sent: a stream's latest predictions, as JSON. It is made in the horde's thread."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import orjson

from gvf import limits
from gvf.engine.engine import Engine
from gvf.errors import InvalidInput, NotFound, unknown
from gvf.service.runner import HordeRunner
from gvf.service.subscriptions import Events, Subscription, View

# A robot may have to wait for one round, so a view of many GVFs gets few streams in each.
_PREDICTIONS_A_ROUND = 2000


@asynccontextmanager
async def subscribed(
    runner: HordeRunner, gvfs: Sequence[str], stream: str | None, detail: bool
) -> AsyncIterator[Subscription]:
    async def read(wanted: list[tuple[str, View]]) -> Events:
        return await asyncio.wrap_future(runner.submit(lambda engine: read_events(engine, wanted)))

    view = view_of(runner.live_engine(), gvfs, detail)
    subscription = runner.subscriptions.add(view, stream and limits.check_name("stream", stream), read)
    try:
        subscription.note(dict.fromkeys(list(runner.live_engine().state.streams)))
        yield subscription
    finally:
        runner.subscriptions.remove(subscription)


def view_of(engine: Engine, gvfs: Sequence[str], detail: bool) -> View:
    """Each of `gvfs` is a name or, if no GVF has that name, several with commas between."""
    known = engine.state.plan.column_of
    names = [name for given in gvfs if given for name in ([given] if given in known else given.split(","))]
    for name in names:
        if name not in known:
            raise InvalidInput(f"gvfs: {unknown('GVF', name, known)}")
    return View(tuple(dict.fromkeys(names)) or None, detail)


def read_events(engine: Engine, wanted: list[tuple[str, View]]) -> Events:
    started, sent = time.thread_time(), Counter[View]()
    encoded: dict[tuple[str, View], bytes | None] = {}
    latest: dict[tuple[str, bool], dict[str, Any]] = {}
    ended = set()
    for stream, view in wanted:
        if sent[view] >= _PREDICTIONS_A_ROUND:
            continue
        try:
            if (stream, view.detail) not in latest:
                latest[stream, view.detail] = engine.predictions(stream)
            event = {"stream": stream, **latest[stream, view.detail]}
            sent[view] += len(predictions := event["predictions"])
            if view.gvfs is not None:
                event["predictions"] = {name: predictions[name] for name in view.gvfs}
            encoded[stream, view] = orjson.dumps(event)
        except NotFound:
            encoded[stream, view] = None
        except KeyError:
            ended.add(view)
    return Events(encoded, ended, time.thread_time() - started)
