"""What a subscriber is sent: a stream's latest predictions, as JSON. It is made in the horde's thread."""

import time
from collections import Counter
from collections.abc import Sequence

import orjson

from gvf.engine.engine import AnyEngine
from gvf.errors import InvalidInput, NotFound, unknown
from gvf.learners.chunk import DETAIL_ROWS
from gvf.service.subscriptions import Events, View

# A robot may have to wait for one round, so a view of many GVFs gets few streams in each.
_PREDICTIONS_A_ROUND = 2000


def view_of(engine: AnyEngine, gvfs: Sequence[str], detail: bool) -> View:
    """Each of `gvfs` is a name or, if no GVF has that name, several with commas between."""
    known = engine.state.compiled.column_of
    names = [name for given in gvfs if given for name in ([given] if given in known else given.split(","))]
    for name in names:
        if name not in known:
            raise InvalidInput(f"gvfs: {unknown('GVF', name, known)}")
    return View(tuple(dict.fromkeys(names)) or None, detail)


def read_events(engine: AnyEngine, wanted: list[tuple[str, View]]) -> Events:
    started, sent, known = time.thread_time(), Counter[View](), engine.state.compiled.column_of
    ended = {view for view in {view for _, view in wanted} if any(name not in known for name in view.gvfs or ())}
    encoded: dict[tuple[str, View], bytes | None] = {}
    for stream, view in wanted:
        if view in ended or sent[view] >= _PREDICTIONS_A_ROUND:
            continue
        try:
            event = {"stream": stream, **engine.predictions(stream, view.detail, view.gvfs)}
        except NotFound:
            encoded[stream, view] = None
        else:
            sent[view] += len(event["predictions"]) * (DETAIL_ROWS if view.detail else 1)
            encoded[stream, view] = one_line(orjson.dumps(event))
    return Events(encoded, ended, time.thread_time() - started)


def one_line(encoded: bytes) -> bytes:
    """JSON may hold these characters bare, but subscribers that use Python's `splitlines` would cut the event there."""
    for character in "" if encoded.isascii() else "\x85\u2028\u2029":
        encoded = encoded.replace(character.encode(), b"\\u%04x" % ord(character))
    return encoded
