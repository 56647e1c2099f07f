"""The alarms that are on, and the latest that have ended."""

from collections.abc import Collection, Mapping
from typing import Any

from pydantic import BaseModel, Field

from gvf import limits
from gvf.engine.alarms.record import Alarm
from gvf.engine.alarms.trails import Trails


class AlarmLog:
    """Any thread may read `on`, `count`, `watched` and `trails`, and call `find` and `latest_ended`."""

    def __init__(self, trails: Trails) -> None:
        self.trails = trails
        self._on: dict[int, Alarm] = {}
        self.count = 0
        """How many have ever begun, which is the latest id."""
        self.watched: set[str] = set()
        """The streams that are past their warm-up."""
        self.began_after: dict[str, int] = {}
        """The count at each stream's first reading."""
        self._ended: dict[int, Alarm] = {}
        """In the order in which they ended."""
        self._ids_on: dict[str, list[int]] = {}
        self._news: dict[int, Alarm] | None = None

    @property
    def on(self) -> dict[int, Alarm]:
        """A copy, by id."""
        return self._on.copy()

    def listed(self) -> list[Alarm]:
        return sorted([*self._ended.values(), *self._on.values()], key=lambda alarm: alarm.id)

    def latest_ended(self, count: int) -> list[Alarm]:
        """The last to end comes first."""
        return list(self._ended.copy().values())[: -count - 1 : -1]

    def find(self, id: int) -> Alarm | None:
        return self._on.get(id) or self._ended.get(id)

    def on_for(self, stream: str) -> list[Alarm]:
        return [self._on[id] for id in self._ids_on.get(stream, ())]

    def has_stream(self, stream: str) -> bool:
        """One that was dropped may still have alarms that ended."""
        return any(alarm.stream == stream for alarm in self._ended.values())

    def put(self, alarm: Alarm) -> None:
        """A new one, or one in place of that with its id."""
        before = self.find(alarm.id)
        self.count = max(self.count, alarm.id)
        if alarm.ending is None:
            self._on[alarm.id] = alarm
            if not before:
                self._ids_on.setdefault(alarm.stream, []).append(alarm.id)
        else:
            self._end(alarm)
        if self._news is not None and (alarm.id in self._news or not before or _gist(before) != _gist(alarm)):
            self._news[alarm.id] = alarm

    def listen(self) -> None:
        """Keeps changes until `news`. In a recovery nobody listens, and they would pile up."""
        self._news = {}

    def news(self) -> list[Alarm]:
        news, self._news = self._news, None
        return list(news.values()) if news else []

    def store(self) -> dict[str, Any]:
        alarms = [alarm._asdict() for alarm in (*self._ended.values(), *self._on.values())]
        return {
            "count": self.count,
            "watched": sorted(self.watched),
            "began_after": dict(self.began_after),
            "alarms": alarms,
        }

    def restore(self, stored: Mapping[str, Any], streams: Collection[str]) -> None:
        checked = _Stored.model_validate(stored)
        for alarm in checked.alarms:
            if not (0 < alarm.id <= checked.count and (alarm.ending or alarm.stream in streams)):
                raise ValueError("an alarm's id or its stream is unknown")
            self.put(alarm)
        self.count, self.watched, self.began_after = checked.count, set(checked.watched), checked.began_after

    def _end(self, alarm: Alarm) -> None:
        self._ended[alarm.id] = alarm
        if len(self._ended) > limits.ENDED_ALARMS:
            del self._ended[next(iter(self._ended))]
        if was := self._on.pop(alarm.id, None):
            self._ids_on[was.stream].remove(alarm.id)
            if not self._ids_on[was.stream]:
                del self._ids_on[was.stream]


class _Stored(BaseModel):
    count: int = Field(ge=0, lt=2**62)
    watched: list[str]
    began_after: dict[str, int]
    alarms: list[Alarm]


def _gist(alarm: Alarm) -> tuple[object, ...]:
    return alarm.signal, alarm.element, alarm.kind, alarm.ending
