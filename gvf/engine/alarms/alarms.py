"""Keeps a horde's log of alarms in step with its detector."""

import math
from collections.abc import Mapping
from typing import Any, get_args

import numpy as np

from gvf.engine.alarms.log import AlarmLog
from gvf.engine.alarms.record import Alarm, Ending, Kind
from gvf.engine.alarms.trails import Trails
from gvf.engine.compiled.watched import Watched
from gvf.engine.intake.batch import Entry, TransitionBatch
from gvf.engine.observing.streams import Stream
from gvf.learners import circles
from gvf.learners.alarms import tables
from gvf.learners.alarms.constants import CHANNELS, VIEWS, WARM_UP
from gvf.learners.alarms.detector import Detector
from gvf.learners.alarms.readings import usual_difference
from gvf.learners.kernel import Floats, Indices
from gvf.learners.screen.sensor import ALARMED, SOUND
from gvf.limits import is_name
from gvf.spec.stamps import EARLIEST_STAMP

_KINDS: dict[int, Kind] = dict(enumerate(get_args(Kind)))
_ENDINGS: dict[int, Ending] = {tables.BECAME_NORMAL: "became normal", tables.LOST: "dropped"}
# So many of an alarm's sensors stay in its record. With all, a thousand records could outgrow a snapshot's header.
_SENSORS_KEPT = 10


class Alarms:
    def __init__(self, watched: Watched) -> None:
        self.watched, self.detector = watched, Detector(watched.blueprint)
        self.log = AlarmLog(Trails(watched.columns, watched.width))

    def watch(self, batch: TransitionBatch, stream: str, first: int, states: Floats, facts: Floats) -> None:
        """Takes a stream's states, from its reading number `first` on. With no `facts`, the one state is a start."""
        is_watched = stream in self.log.watched
        if not (is_watched or is_name(stream)):  # Steps that are learned late are no news.
            return
        if not is_watched:
            self.log.began_after.setdefault(stream, self.log.count)
        self.log.trails.add(stream, first, states[:, self.watched.sent], self.log.find)
        for t in self.detector.take(stream, states, facts, batch.learn):
            self._follow(stream, first + t, self._time_in(states[t]) or batch.time)
        if not is_watched and self.detector.watch(stream).learned_steps >= WARM_UP:
            self.log.watched.add(stream)

    def acknowledge(self, entry: Entry, streams: Mapping[str, Stream]) -> None:
        alarm = self.log.find(entry["id"])
        # Ids shift where steps were set aside.
        if alarm is None or (alarm.stream, alarm.first) != (entry["stream"], entry["first"]):
            return
        name, is_on = alarm.stream, alarm.ending is None
        is_of_this_stream = alarm.id > self.log.began_after.get(
            name, math.inf
        )  # One of its name may have been dropped.
        blamed = self.watched.sensor_at.get((alarm.signal, alarm.element))
        if is_on and alarm.kind != "stuck":
            self.detector.accept(name)
            self._unmark(streams[name])
        elif is_on and blamed is not None:
            for sensor in self.detector.stopped_with(name, blamed).tolist():
                self.detector.accept_rest(name, sensor, float(self.detector.sensors(name)[sensor].sent))
            self.detector.end_stuck(name, blamed)
        for signal, element, packed in alarm.seen if is_of_this_stream else ():
            seen, sensor = np.frombuffer(packed, count=len(packed) // 8), self.watched.sensor_at.get((signal, element))
            if sensor is not None and alarm.kind == "stuck" and len(seen):
                self.detector.accept_rest(name, sensor, float(seen[0]))
            elif sensor is not None and len(seen) == CHANNELS:
                self.detector.accept_sizes(name, sensor, seen.copy())
        alarm = alarm._replace(is_acknowledged=True, seen=())
        if is_on:
            self._end_now(alarm, "acknowledged", streams[name])
        else:
            self.log.put(alarm)

    def forget(self, name: str, stream: Stream) -> None:
        for alarm in self.log.on_for(name):
            self._end_now(alarm, "dropped", stream)
        self.detector.forget(name)
        self.log.trails.forget(name)
        self.log.watched.discard(name)
        self.log.began_after.pop(name, None)

    def end_unwatched(self, watched: Watched | None, streams: Mapping[str, Stream]) -> None:
        """Those about sensors that a new spec does not watch."""
        keys = list(self.watched.place_of)
        for alarm in self.log.on.values():
            sensor = self.watched.sensor_at.get((alarm.signal, alarm.element))
            if watched is None or sensor is None or keys[sensor] not in watched.place_of:
                self._end_now(alarm, "dropped", streams[alarm.stream])
                if alarm.kind != "stuck":
                    self._unmark(streams[alarm.stream])

    def take_over(self, old: "Alarms") -> None:
        sources = np.array([old.watched.place_of.get(key, -1) for key in self.watched.place_of])
        self.detector.take_over(old.detector, sources)
        self.log.trails.take_over(old.log.trails)
        old.log.trails, self.log = self.log.trails, old.log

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
            is_new, ending = False, watch.finding.ending
            if watch.on:
                self.log.put(alarm._replace(**self._finding(stream)))
            elif ending == tables.FROZE:
                stuck.discard(sensor := int(watch.finding.sensor))
                self.log.put(alarm._replace(**self._stuck(stream, sensor)))
            else:
                alarm = alarm._replace(**self._finding(stream))
                ended = alarm._replace(last=reading - 1, ended_at=time, ending=_ENDINGS.get(ending, "recovered"))
                self.log.put(ended._replace(seen=self._seen(stream) if ending != tables.BECAME_NORMAL else ()))
        begun = [self._finding(stream)] if is_new else []
        for about in [*begun, *(self._stuck(stream, sensor) for sensor in sorted(stuck))]:
            self.log.put(alarm := Alarm(self.log.count + 1, stream, reading, time, **about))
            self.log.trails.expect(alarm)

    def _finding(self, stream: str) -> dict[str, Any]:
        finding, involved = self.detector.watch(stream).finding, self.detector.involved(stream)
        about = self._about(int(finding.sensor), float(finding.reading), float(finding.expected))
        about |= {"kind": _KINDS[finding.kind % tables.STUCK], "view": int(finding.residual % VIEWS)}
        return about | self._others(involved[involved != finding.sensor])

    def _stuck(self, stream: str, sensor: int) -> dict[str, Any]:
        sensors, sensor = self.detector.sensors(stream), sensor % len(self.watched.sensors)
        normal, others = sensors[sensor], self.detector.stopped_with(stream, sensor)
        usual = float(normal.mean[0] + normal.offset) if normal.count else math.nan
        rests = {sensor: normal.stuck_at} | {k: sensors[k].sent for k in others[:_SENSORS_KEPT].tolist()}
        seen = tuple((*self.watched.sensors[k][:2], rest.tobytes()) for k, rest in rests.items())
        about = self._about(sensor, float(normal.stuck_at), usual) | self._others(others)
        return about | {"kind": "stuck", "usual_move": usual_difference(normal, 1), "seen": seen}

    def _others(self, sensors: Indices) -> dict[str, Any]:
        named = tuple(self.watched.sensors[k][:2] for k in sensors[:_SENSORS_KEPT].tolist())
        return {"others": len(sensors), "also": named}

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
        time = (stream.latest and self._time_in(stream.latest.values)) or stream.updated_at or alarm.started_at
        self.log.put(alarm._replace(last=max(stream.readings - 1, alarm.first), ended_at=time, ending=ending))

    def _time_in(self, state: Floats) -> float | None:
        """If it has a Unix time."""
        time = float(state[self.watched.clock]) if self.watched.clock >= 0 else math.nan
        return time if EARLIEST_STAMP <= time < math.inf else None

    def _unmark(self, stream: Stream) -> None:
        if stream.latest:
            flaws = stream.latest.values[-int(self.watched.blueprint.settings[0].readings) :]
            flaws[flaws == ALARMED] = SOUND
