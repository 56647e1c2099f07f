"""A recording as a `Log`, with a row for each tick of the `Joiner`."""

import heapq
import math
from array import array
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gvf.errors import InvalidInput, expected, shown, unknown
from gvf.readers.cells import Cells
from gvf.readers.chunks import Chunk, Remarks, batched, rows_at_once
from gvf.readers.clocks import Clock
from gvf.readers.fields import Unreadable
from gvf.readers.joining import Joiner, Tick
from gvf.readers.log import Log
from gvf.readers.options import Arrangement, Choice, Format, Progress, Roles, flag
from gvf.readers.recordings import choosing
from gvf.readers.recordings.bags import Bag
from gvf.readers.recordings.source import Message, Source
from gvf.readers.recordings.survey import TopicSurvey, stamp_of, survey
from gvf.readers.recordings.ulog import FlightLog
from gvf.readers.sheet import Sheet
from gvf.spec.asks import Rate
from gvf.spec.models import HordeSpec
from gvf.spec.topics import UNAVAILABLE

_ACTION = "action"
_MOST_TICKS_A_MESSAGE = 1000


def open_recording(
    path: Path, arrangement: Arrangement, roles: Roles, wanted: HordeSpec | Choice, progress: Progress | None
) -> Log:
    for name, given in (vars(arrangement) | vars(roles)).items():
        if given and name not in ("time", "rate"):
            cure = "; the spec's `action_from` says where its actions are" if name == "action" else ""
            raise InvalidInput(f"{flag(name)}: {path} is a recording, and has no columns{cure}")
    if arrangement.time not in (None, "log", "header"):
        raise expected("--time", "`log` or `header` for a recording", arrangement.time)
    recording = _Recording(path, arrangement, progress)
    return recording.log(recording.with_topics(wanted) if isinstance(wanted, HordeSpec) else recording.sensors(wanted))


class _Recording:
    def __init__(self, path: Path, arrangement: Arrangement, progress: Progress | None) -> None:
        self._path, self._arrangement, self._progress, self._remarks = path, arrangement, progress, Remarks()
        self._source: Source = FlightLog(path) if path.suffix.lower() == ".ulg" else Bag(path)
        self._remarks.notes += self._source.notes
        self._surveys: dict[str, TopicSurvey] = {}
        self._uses_stamps, self._partly_missing = False, set[str]()
        self._times, self._starts = array("d"), array("b")

    def sensors(self, choice: Choice) -> HordeSpec:
        left_out = self._remarks.columns_left_out
        surveys = survey(self._source, choosing.topics_to_survey(self._source, choice, left_out), self._progress)
        signals = choosing.choose_signals(surveys, choice, left_out)
        if not signals:
            reasons = (
                "; ".join(f"{name}: {reason}" for name, reason in list(left_out.items())[:8]) or "it has no topics"
            )
            raise InvalidInput(f"{self._path}: no topic is a sensor ({reasons}). Name one with --signal")
        self._choose_clock({topic: surveys[topic] for topic in dict.fromkeys(s["topic"] for s in signals.values())})
        rate = self._arrangement.rate or self._usual_rate()
        for topic, reason in choosing.too_sparse(self._rhythms(), rate).items():
            if not any(pattern == topic or pattern.startswith(f"{topic}.") for pattern in choice.signal):
                left_out[topic] = reason
                del self._surveys[topic]
        signals = {name: signal for name, signal in signals.items() if signal["topic"] in self._surveys}
        return HordeSpec.model_validate({"signals": signals, "time": {"rate": rate}})

    def with_topics(self, spec: HordeSpec) -> HordeSpec:
        """A signal with no `topic` is named `TOPIC.FIELD`, or is the spec's `time`."""
        topics, signals = self._source.topics, {}
        for name, signal in spec.signals.items():
            owner = max((topic for topic in topics if f"{name}.".startswith(f"{topic}.")), key=len, default=None)
            if signal.topic is None and owner is not None:
                signal = signal.model_copy(
                    update={"topic": owner, "field": signal.field or name[len(owner) + 1 :] or None}
                )
            if signal.topic is not None:
                self._check_topic(f"signals.{name}", signal.topic)
                signals[name] = signal.model_copy(update={"future": None}) if signal.future else signal
            elif signal.future and signal.future.topic:  # Its forecast is all that there is of its readings.
                self._check_topic(f"signals.{name}.future", signal.future.topic)
                signals[name] = signal
            elif name != spec.time:
                raise InvalidInput(f"signals.{name}: expected the `topic` and `field` at which {self._path} has it")
        used = [(signal.future or signal).topic or "" for signal in signals.values()]
        if spec.action_from:
            self._check_topic("action_from", spec.action_from.topic)
            used.append(spec.action_from.topic)
        self._remarks.columns_left_out = {topic: "the spec does not use it" for topic in topics if topic not in used}
        self._choose_clock(survey(self._source, dict.fromkeys(used), self._progress))
        rate = spec.time.rate if isinstance(spec.time, Rate) else self._arrangement.rate or self._usual_rate()
        if self._arrangement.rate not in (None, rate):
            raise InvalidInput(f"--rate: the spec's `time` has the rate {rate:g}; give one or the other")
        return spec.model_copy(update={"signals": signals, "time": Rate(rate=rate)})

    def log(self, spec: HordeSpec) -> Log:
        assert isinstance(spec.time, Rate)
        rhythms = self._rhythms()
        if spec.time.rate > _MOST_TICKS_A_MESSAGE * max(rhythm.rate for rhythm in rhythms.values()) > 0:
            raise InvalidInput(f"--rate: {spec.time.rate:g} steps a second is over a thousand for each message")
        joiner = Joiner(spec)
        sheet = Sheet(self._path, self._chunks(spec, joiner), Cells(Format()), self._progress)
        sheet.survey(find_sentinels=False)
        clock = Clock([], np.array(self._times), "the header stamps" if self._uses_stamps else self._source.clock)
        topics = ", ".join(f"{topic} ({rhythm.rate:.3g} Hz)" for topic, rhythm in rhythms.items())
        self._remarks.notes.insert(0, f"Topics: {topics}.")
        for topic, count in joiner.silences.items():
            self._remarks.notes.append(
                f"{topic} fell silent {count:,} time(s), and nothing is learned about it meanwhile. If it is sent only "
                "on a change, give it a `silent_after` in the spec."
            )
        for name in sorted(self._partly_missing):
            self._remarks.notes.append(
                f"Some values of {name} fail while the rest come, and a question that reads one then skips the step. "
                "To keep their last readings, give the signal `missing: hold`."
            )
        breaks = np.append(np.array(self._starts[1:], bool), False)
        log = Log(
            sheet,
            self._remarks,
            Roles(action=_ACTION if spec.action_from else None),
            np.arange(sheet.rows),
            breaks,
            clock,
        )
        log.recorded = {
            "signals": {name: signal.model_dump(exclude_unset=True) for name, signal in spec.signals.items()},
            "time": {"rate": spec.time.rate},
            "commands": [name for name, topic in self._source.topics.items() if _is_velocity_command(name, topic.kind)],
        }
        return log

    def _check_topic(self, field: str, name: str) -> None:
        topic = self._source.topics.get(name)
        if topic is None:
            raise InvalidInput(f"{field}: {self._path} has an {unknown('topic', name, self._source.topics)}")
        if topic.fault or not topic.count:
            raise InvalidInput(f"{field}: {name} cannot be read: {topic.fault or 'it has no messages'}")

    def _choose_clock(self, surveys: dict[str, TopicSurvey]) -> None:
        self._surveys = surveys
        if self._arrangement.time == "header" and not any(found.has_good_stamps for found in surveys.values()):
            raise InvalidInput(f"--time: none of {shown(list(surveys))} has header stamps that advance")
        self._uses_stamps = self._arrangement.time == "header" or (
            self._arrangement.time is None and choosing.stamps_are_better(surveys.values())
        )

    def _rhythms(self) -> dict[str, Any]:
        return {
            t: s.stamped if self._uses_stamps and s.has_good_stamps else s.recorded for t, s in self._surveys.items()
        }

    def _usual_rate(self) -> float:
        rate = choosing.choose_rate(self._rhythms(), {topic: found.messages for topic, found in self._surveys.items()})
        if not rate:
            raise InvalidInput(
                f"{self._path}: its clock never advances between the messages of {shown([*self._surveys])}"
            )
        return rate

    def _messages(self) -> Iterator[Message]:
        if not self._uses_stamps:
            return self._source.messages(self._surveys)
        return heapq.merge(*map(self._restamped, self._surveys), key=lambda message: message.time)

    def _restamped(self, topic: str) -> Iterator[Message]:
        """A topic with no stamps of its own has its times mapped as those of the busiest topic that has."""
        guide = max((s for s in self._surveys.values() if s.has_good_stamps), key=lambda found: found.messages)
        recorded, stamped = guide.recorded, guide.stamped
        speed = (stamped.last - stamped.first) / ((recorded.last - recorded.first) or math.inf)
        has_stamps = self._surveys[topic].has_good_stamps
        for message in self._source.messages([topic]):
            stamp = stamp_of(message.content) if has_stamps else stamped.first + (message.time - recorded.first) * speed
            yield message._replace(time=-math.inf if stamp is None else stamp)

    def _ticks(self, joiner: Joiner) -> Iterator[Tick]:
        now, faults, unheard = -math.inf, {}, joiner.unheard()
        for topic, time, content in self._messages():
            if content is None:
                self._remarks.leave_out(f"a message on {topic} that cannot be decoded")
                faults[topic] = "its messages cannot be decoded"
                joiner.doubt(topic, max(now, time))
                continue
            if time < now - max(1.0, joiner.period):  # A simulation was reset.
                joiner.jump(now, time)
                now = time
            now = max(now, time)
            yield from joiner.ticks(now)
            try:
                joiner.receive(topic, content, now)
            except Unreadable as error:
                self._remarks.leave_out(f"a message on {topic} that cannot be read", str(error))
                faults[topic] = str(error)
            unheard = unheard and sorted(set(unheard).intersection(joiner.unheard()))
        yield from joiner.ticks(now + joiner.period * 0.75)
        if unheard or not self._times:
            causes = [f"{topic}: {cause}" for topic, cause in faults.items()]
            causes += [f"{shown(name)} never has one" for name in unheard[:3]]
            cause = "; ".join(causes) or f"{', '.join(sorted(joiner.silent))} is silent. Leave it out with --ignore"
            raise InvalidInput(f"{self._path}: at no time do all the signals have a reading: {cause}")

    def _chunks(self, spec: HordeSpec, joiner: Joiner) -> Iterator[Chunk]:
        """A held reading is NaN, and an unavailable one infinite. A row has the action that the next tick brings."""
        width = sum(signal.size or 1 for signal in spec.signals.values())
        for pairs in batched(self._with_actions(self._ticks(joiner)), rows_at_once(width)):
            cells: dict[str, Any] = {}
            for name, signal in spec.signals.items():
                if signal.indices:
                    active = (tick.obs[name] for tick, _ in pairs)
                    cells |= _columns(name, [on if on and on != UNAVAILABLE else [math.nan] for on in active])
                    continue
                values = np.array([_cells(tick, name, signal.size) for tick, _ in pairs], np.float64)
                if signal.size and (np.isinf(values).any(axis=1) & np.isfinite(values).any(axis=1)).any():
                    self._partly_missing.add(name)
                cells |= {f"{name}[{k}]": part for k, part in enumerate(values.T)} if signal.size else {name: values}
            if spec.action_from and isinstance(spec.actions, list):
                cells[_ACTION] = [action for _, action in pairs]
            elif spec.action_from and spec.actions and not isinstance(spec.actions, list):
                cells |= _columns(_ACTION, [action or [math.nan] * spec.actions.size for _, action in pairs])
            yield Chunk(len(pairs), cells)

    def _with_actions(self, ticks: Iterator[Tick]) -> Iterator[tuple[Tick, Any]]:
        last: Tick | None = None
        for tick in ticks:
            self._times.append(tick.time)
            self._starts.append(tick.is_start)
            if last:
                yield last, tick.action
            last = tick
        if last:
            yield last, None


def _cells(tick: Tick, name: str, size: int | None) -> Any:
    reading, is_held = tick.obs[name], name in tick.held
    if not size:
        return math.inf if reading == UNAVAILABLE else math.nan if is_held else reading
    if reading == UNAVAILABLE:
        return [math.inf] * size
    if is_held:
        return [math.nan] * size
    return [math.inf if part == UNAVAILABLE else part for part in reading] if UNAVAILABLE in reading else reading


def _columns(name: str, rows: list[list[float]]) -> Mapping[str, list[float]]:
    width = max(map(len, rows))
    return {f"{name}[{k}]": [row[k] if k < len(row) else math.nan for row in rows] for k in range(width)}


def _is_velocity_command(topic: str, kind: str) -> bool:
    return choosing.is_command(topic) and kind.endswith("/Twist")
