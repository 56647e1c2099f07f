"""What a subscriber is sent: a stream's latest predictions, as JSON. It is made in the horde's thread."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

import orjson

from gvf.engine.engine import AnyEngine
from gvf.errors import InvalidInput, NotFound, unknown
from gvf.service.subscriptions import Events, View

# A robot may have to wait for one round, so a view of many GVFs gets few streams in each.
_PREDICTIONS_A_ROUND = 2000


def view_of(engine: AnyEngine, gvfs: Sequence[str], detail: bool) -> View:
    """Each of `gvfs` is a name or, if no GVF has that name, several with commas between."""
    known = engine.state.plan.column_of
    names = [name for given in gvfs if given for name in ([given] if given in known else given.split(","))]
    for name in names:
        if name not in known:
            raise InvalidInput(f"gvfs: {unknown('GVF', name, known)}")
    return View(tuple(dict.fromkeys(names)) or None, detail)


def read_events(engine: AnyEngine, wanted: list[tuple[str, View]]) -> Events:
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
