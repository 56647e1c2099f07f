"""A replay whose streams go on live. They hold the daily profiles and the recent past, which a new stream lacks."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gvf import limits, wire
from gvf.engine.engine import Engine
from gvf.engine.intake.stamps import read_stamp
from gvf.errors import InvalidInput, shown
from gvf.horde import Horde
from gvf.learners.scoring.doubts import NOT_BEGUN
from gvf.learners.scoring.waiting import GRACE
from gvf.offline.replay import Replay
from gvf.readers.log import Log
from gvf.replies import Reply

_ONLY = "default"


class ContinuedReplay(Replay):
    _has_gone_on = False
    _machines: Sequence[str] = ()
    """The streams of a log that has several."""

    def _stream_names(self, log: Log) -> list[str]:
        """As a sender would name them."""
        if not log.streams:
            return [_ONLY]
        return list(log.streams.names) if all(map(limits.is_name, log.streams.names)) else super()._stream_names(log)

    def _leave(self, streams: list[str]) -> None:
        """They stay. Where there are several, the log has ended their episodes."""
        self._machines = () if _ONLY in streams else streams

    def save_for_another_sender(self, path: Path, goes_on: bool) -> None:
        """Saves the horde with its streams at rest. Unless it `goes_on`, this horde is left so too, to spare a copy."""
        horde: Horde = self
        if goes_on:
            self.save(path)
            horde = Horde.load(path)
        _put_to_rest(horde._engine)
        horde.save(path)

    def _send(self, request: dict[str, Any]) -> Reply:
        if self._has_gone_on:
            return super()._send(request)
        sent = (one for one in request["transitions"] if isinstance(one, dict))
        first = next((one for one in sent if (one.get("stream") or request["stream"]) == _ONLY), None)
        if first is not None and self._machines:  # Its machines would be mixed up, and lack what each has shown.
            raise InvalidInput(f"stream: say which machine this is from, such as {shown(self._machines[0])}")
        # A new run is not joined to the last reading.
        reply = super()._send(
            request if first is None or self._follows(wire.plain(first)) else request | {"run": "live"}
        )
        self._has_gone_on = first is not None
        return reply

    def _follows(self, transition: dict[str, Any]) -> bool:
        """With a rate, a horde takes any reading for the next. But this one may come weeks after the log's last."""
        compiled, stream = self._engine.state.compiled, self._engine.state.streams.get(_ONLY)
        observer, obs = compiled.observer, transition.get("next_obs")
        if not (observer.takes_stamps and stream and stream.latest and isinstance(obs, dict)):
            return True
        last = float(stream.latest.values[observer.clock])
        elapsed = read_stamp("transitions[0].next_obs", obs, compiled.spec, last) - last
        return math.isnan(last) or abs(elapsed - observer.period) <= GRACE * observer.period


def _put_to_rest(engine: Engine) -> None:
    """Each stream keeps its rhythms, but nothing that could be taken for its present state."""
    engine.expire_streams(math.inf)
    learning = engine.state.learning
    for name, stream in engine.state.streams.items():
        if learning.alarms:  # A log is often chosen for its faults, which have widened the limits or become normal.
            learning.alarms.forget(name, stream)
            learning.add_stream(name)
        learning.scorer.of(name)["doubt"] = NOT_BEGUN
        stream.latest = stream.habits = stream.updated_at = None
        stream.future = {}
