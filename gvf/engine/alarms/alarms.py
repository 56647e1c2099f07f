"""Keeps a horde's log of alarms in step with its detector."""

import math
from collections.abc import Mapping
from typing import Any, get_args

import numpy as np

from gvf.engine.alarms.log import AlarmLog
from gvf.engine.alarms.record import Alarm, Ending, Kind
from gvf.engine.compiled.watched import Watched
from gvf.engine.intake.batch import TransitionBatch
from gvf.engine.observing.streams import Stream
from gvf.learners import circles
from gvf.learners.alarms import tables
from gvf.learners.alarms.constants import CHANNELS, VIEWS, WARM_UP
from gvf.learners.alarms.detector import Detector
from gvf.learners.alarms.readings import usual_difference
from gvf.learners.kernel import Floats
from gvf.learners.screen.sensor import ALARMED, SOUND
from gvf.limits import is_name
from gvf.spec.stamps import EARLIEST_STAMP

_KINDS: dict[int, Kind] = dict(enumerate(get_args(Kind)))
# So many of an alarm's sensors stay in its record. With all, a thousand records could outgrow a snapshot's header.
_SENSORS_KEPT = 16


class Alarms:
    def __init__(self, watched: Watched) -> None:
        self.watched, self.detector, self.log = watched, Detector(watched.blueprint), AlarmLog()

    def watch(self, batch: TransitionBatch, stream: str, first: int, states: Floats, facts: Floats) -> None:
        """Takes a stream's states, from its reading number `first` on. With no `facts`, the one state is a start."""
        is_watched = stream in self.log.watched
        if not (is_watched or is_name(stream)):  # Steps that are learned late are no news.
            return
        for t in self.detector.take(stream, states, facts, batch.learn):
            own = states[t, self.watched.clock] if self.watched.clock >= 0 else math.nan
            self._follow(stream, first + t, float(own) if EARLIEST_STAMP <= own < math.inf else batch.time)
        if not is_watched and self.detector.watch(stream).learned_steps >= WARM_UP:
            self.log.watched.add(stream)

    def acknowledge(self, id: int, streams: Mapping[str, Stream]) -> None:
        if (alarm := self.log.find(id)) is None:  # The step that raised it was set aside.
            return
        alarm, stream = alarm._replace(is_acknowledged=True), streams.get(alarm.stream)
        sensor = self.watched.sensor_at.get((alarm.signal, alarm.element))
        if stream and alarm.kind == "stuck" and sensor is not None:
            self.detector.accept_rest(alarm.stream, sensor, alarm.reading, is_on=alarm.ending is None)
        elif stream and alarm.ending is None:
            self.detector.accept(alarm.stream)
            self._unmark(stream)
        for signal, element, sizes in alarm.seen if stream else ():
            if (place := self.watched.sensor_at.get((signal, element))) is not None and len(sizes) == 8 * CHANNELS:
                self.detector.accept_sizes(alarm.stream, place, np.frombuffer(sizes).copy())
        if stream and alarm.ending is None:
            self._end_now(alarm, "acknowledged", stream)
        else:
            self.log.put(alarm._replace(seen=()))

    def forget(self, name: str, stream: Stream) -> None:
        for alarm in self.log.on_for(name):
            self._end_now(alarm, "dropped", stream)
        self.detector.forget(name)
        self.log.watched.discard(name)

    def end_unwatched(self, watched: Watched | None, streams: Mapping[str, Stream]) -> None:
        """Those about sensors that a new spec does not watch."""
        keys = list(self.watched.place_of)
        for alarm in list(self.log.on.values()):
            sensor = self.watched.sensor_at.get((alarm.signal, alarm.element))
            if watched is None or sensor is None or keys[sensor] not in watched.place_of:
                self._end_now(alarm, "dropped", streams[alarm.stream])
                if alarm.kind != "stuck":
                    self._unmark(streams[alarm.stream])

    def take_over(self, old: "Alarms") -> None:
        sources = np.array([old.watched.place_of.get(key, -1) for key in self.watched.place_of])
        self.detector.take_over(old.detector, sources)
        self.log = old.log

    def _follow(self, stream: str, reading: int, time: float) -> None:
        """Brings the stream's records up to the state with that number."""
        watch, sensors = self.detector.watch(stream), self.detector.sensors(stream)
        stuck = set(np.flatnonzero(sensors["is_stuck"]).tolist())
        is_new = bool(watch.on)
        for alarm in self.log.on_for(stream):
            sensor = self.watched.sensor_at.get((alarm.signal, alarm.element), -1)
            if alarm.kind == "stuck":
                if sensor not in stuck:
                    self.log.put(alarm._replace(last=reading - 1, ended_at=time, ending="recovered"))
                stuck.discard(sensor)
                continue
            alarm, is_new = alarm._replace(**self._finding(watch.finding)), False
            if watch.on:
                self.log.put(alarm)
            elif watch.finding.ending == tables.FROZE:
                stuck.discard(sensor := int(watch.finding.sensor))
                self.log.put(alarm._replace(**self._stuck(stream, sensor)))
            elif watch.finding.ending == tables.BECAME_NORMAL:
                self.log.put(alarm._replace(last=reading - 1, ended_at=time, ending="became normal"))
            else:
                self.log.put(
                    alarm._replace(last=reading - 1, ended_at=time, ending="recovered", seen=self._seen(stream))
                )
        begun = [self._finding(watch.finding)] if is_new else []
        for about in [*begun, *(self._stuck(stream, sensor) for sensor in sorted(stuck))]:
            self.log.put(Alarm(self.log.count + 1, stream, reading, time, **about))

    def _finding(self, finding: tables.Finding) -> dict[str, Any]:
        about = self._about(int(finding.sensor), float(finding.reading), float(finding.expected))
        return about | {"kind": _KINDS[finding.kind % tables.STUCK], "view": int(finding.view % VIEWS)}

    def _stuck(self, stream: str, sensor: int) -> dict[str, Any]:
        sensor %= len(self.watched.sensors)
        normal, others = self.detector.sensors(stream)[sensor], len(self.detector.stopped_with(stream, sensor)) - 1
        about = self._about(sensor, float(normal.stuck_at), float(normal.mean[0]) if normal.count else math.nan)
        return about | {"kind": "stuck", "usual_move": usual_difference(normal, 1), "others": max(others, 0)}

    def _about(self, sensor: int, reading: float, expected: float) -> dict[str, Any]:
        signal, element, unit, circle = self.watched.sensors[sensor % len(self.watched.sensors)]
        expected = float(circles.wrapped(expected, *circle)) if circle else expected
        return {"signal": signal, "element": element, "unit": unit, "reading": reading, "expected": expected}

    def _seen(self, stream: str) -> tuple[tuple[str, int | None, bytes], ...]:
        evidence = self.detector.sensors(stream)["evidence"]
        involved = np.flatnonzero(evidence["since"])
        most = involved[np.argsort(-evidence["blamed"][involved], kind="stable")[:_SENSORS_KEPT]]
        return tuple((*self.watched.sensors[k][:2], evidence["seen"][k].tobytes()) for k in most.tolist())

    def _end_now(self, alarm: Alarm, ending: Ending, stream: Stream) -> None:
        """At the stream's latest reading."""
        own = stream.latest.values[self.watched.clock] if stream.latest and self.watched.clock >= 0 else math.nan
        time = float(own) if EARLIEST_STAMP <= own < math.inf else stream.updated_at or alarm.started_at
        self.log.put(alarm._replace(last=max(stream.readings - 1, alarm.first), ended_at=time, ending=ending))

    def _unmark(self, stream: Stream) -> None:
        if stream.latest:
            flaws = stream.latest.values[-int(self.watched.blueprint.settings[0].readings) :]
            flaws[flaws == ALARMED] = SOUND
