"""Which of a recording's topics and fields are sensors, and the clock and rate at which to join them."""

import math
import re
import statistics
from collections.abc import Iterable, Mapping
from typing import Any

from gvf import limits
from gvf.errors import InvalidInput, unknown
from gvf.readers.columns import words_of
from gvf.readers.options import Choice, has_wildcard, matching
from gvf.readers.recordings.source import Source, Topic
from gvf.readers.recordings.survey import Rhythm, TopicSurvey
from gvf.rows import tidy

_NO_SENSORS = re.compile(
    r"(tf2?(_msgs)?|rosgraph_msgs|rcl_interfaces|rosbag2_interfaces|diagnostic_msgs|visualization_msgs|action(lib)?_msgs"
    r"|dynamic_reconfigure|lifecycle_msgs|statistics_msgs|map_msgs|bond|theora_image_transport|trajectory_msgs)/.*"
    r"|.*/(String|Image|CompressedImage|CameraInfo|PointCloud2?|OccupancyGrid|Costmap|Path|PoseArray|ParticleCloud"
    r"|PolygonStamped|TransformStamped|TimeReference)|ekf2_timestamps|estimator_.*|.*_(flags|triplet)|logger_status"
)
_COMMAND = re.compile(r"\b(cmd|commands?|setpoint|goal)\b")
_BOOKKEEPING = re.compile(
    r"\b(header|layout|stamp|timestamps?|time|seq|id|instance|dt|counter|cov|covariances?|variances?|var|reset|flags"
    r"|padding\d*|increment|ref|e[pv][hv])\b|^(range|angle) (min|max)$|^(min|max) range$|^intensities\b"
)
_PX4_HEADINGS = ("vehicle_local_position.heading", "vehicle_local_position.yaw")
_LONGEST_ARRAY = 4096
_LEAST_MESSAGES = 30
_SLOWEST = 0.1
"""As a share of the rate."""
_UNITS = {
    r"\.(roll|pitch|yaw)$": "rad",
    r"(angular_velocity|angular)\.[xyz]$": "rad/s",
    r"linear_acceleration\.[xyz]$": "m/s²",
    r"twist\.linear\.[xyz]$": "m/s",
    r"pose\.position\.[xyz]$|^ranges?(\[|$)": "m",
    r"force\.[xyz]$": "N",
    r"torque\.[xyz]$": "N m",
}


def is_command(topic: str) -> bool:
    return _COMMAND.search(words_of(topic)) is not None


def topics_to_survey(source: Source, choice: Choice, left_out: dict[str, str]) -> list[str]:
    wanted = []
    for name, topic in source.topics.items():
        if choice.signal and not any(_may_match(pattern, name) for pattern in choice.signal):
            left_out[name] = "as asked"
        elif reason := _why_unread(name, topic, is_named=any(_names(pattern, name) for pattern in choice.signal)):
            left_out[name] = reason
        else:
            wanted.append(name)
    return wanted


def _why_unread(name: str, topic: Topic, is_named: bool) -> str | None:
    if not topic.count:
        return "no messages"
    if topic.fault:
        return f"cannot be decoded: {topic.fault}"
    if is_named:
        return None
    return "not a sensor" if _NO_SENSORS.fullmatch(topic.kind) else "a command" if is_command(name) else None


def _may_match(pattern: str, topic: str) -> bool:
    start = re.split(r"[*?]", tidy(pattern))[0]
    return _names(pattern, topic) or (has_wildcard(pattern) and topic.startswith(start))


def _names(pattern: str, topic: str) -> bool:
    return pattern == topic or pattern.startswith(f"{topic}.")


def choose_signals(
    surveys: Mapping[str, TopicSurvey], choice: Choice, left_out: dict[str, str]
) -> dict[str, dict[str, Any]]:
    """A spec's `signals`."""
    signals: dict[str, dict[str, Any]] = {}
    reasons: dict[str, str] = {}
    for topic, found in surveys.items():
        if found.damaged == found.messages:
            left_out[topic] = "cannot be decoded"
        elif not found.fields:
            left_out[topic] = "not a sensor"
        for path in found.fields:
            size, name, field = found.size_of(path), f"{topic}.{path}", path
            if size is None and (size := found.shortest(path)):
                field = f"{path}[:{size}]"
            signals[name] = _signal(topic, field, size, wraps=path in found.wrapping or name in _PX4_HEADINGS)
            if size is None:
                reasons[name] = "it is often missing, or its length varies"
            elif _BOOKKEEPING.search(words_of(path)) or size > _LONGEST_ARRAY or len(name) > limits.NAME_LENGTH - 30:
                reasons[name] = "not a sensor"

    chosen = [name for name in signals if name not in reasons]
    if choice.signal:
        chosen = []
        for pattern in choice.signal:
            names = matching(pattern, signals) or _elements(pattern, signals)
            if not names:
                raise InvalidInput(f"--signal: {_why_not_found(pattern, signals, left_out)}")
            chosen += [name for name in names if name not in reasons or name == pattern]
    ignored: set[str] = set()
    for pattern in choice.ignore:
        if not (names := matching(pattern, [*signals, *left_out])):
            raise InvalidInput(f"--ignore: {unknown('field', pattern, signals)}")
        ignored.update(names, matching(f"{pattern}.*", signals))
    kept = {name: signals[name] for name in chosen if name not in ignored}
    topics = {signal["topic"] for signal in kept.values()}
    for name, signal in signals.items():
        if name not in kept and signal["topic"] in topics:
            left_out[name] = reasons.get(name, "as asked")
        elif name not in kept and left_out.get(signal["topic"]) != "as asked":
            left_out[signal["topic"]] = reasons.get(name, "as asked")
    return kept


def _why_not_found(pattern: str, signals: Iterable[str], left_out: Mapping[str, str]) -> str:
    for topic, reason in left_out.items():
        if _names(pattern, topic):
            return f"{topic} has nothing to read ({reason})"
    return unknown("field", pattern, [*signals, *left_out])


def _elements(pattern: str, signals: dict[str, dict[str, Any]]) -> list[str]:
    """Adds a signal for each element of a long array that the pattern picks."""
    elements = {
        f"{name}[{k}]": _signal(signal["topic"], f"{signal['field']}[{k}]", 0)
        for name, signal in signals.items()
        for k in range(min(signal.get("size", 0), _LONGEST_ARRAY))
    }
    signals |= {name: elements[name] for name in matching(pattern, elements)}
    return matching(pattern, elements)


def _signal(topic: str, path: str, size: int | None, wraps: bool = False) -> dict[str, Any]:
    signal: dict[str, Any] = {"topic": topic, "field": path, **({"size": size} if size else {}), "missing": "hold"}
    if wraps:
        signal |= {"range": [-math.pi, math.pi], "wraps": True, "unit": "rad"}
    unit = next((unit for pattern, unit in _UNITS.items() if re.search(pattern, path)), None)
    return signal | ({"unit": unit} if unit else {})


def stamps_are_better(surveys: Iterable[TopicSurvey]) -> bool:
    """Where the recorder's clock stood still, came in bursts, or ran at another speed than a simulation's."""
    stamped = [found for found in surveys if not math.isnan(found.stamped.first)]
    good = [found for found in stamped if found.has_good_stamps]
    if not good or len(good) < len(stamped) / 2:
        return False
    if max(found.stamped.first for found in good) > min(found.stamped.last for found in good):
        return False  # Each sensor has a clock of its own.
    speeds = [found.recorded.usual_gap() / found.stamped.usual_gap() for found in good]
    return not 0.8 < statistics.median(speeds) < 1.25 or any(f.recorded.stalls > f.messages / 2 for f in good)


def choose_rate(rhythms: Mapping[str, Rhythm], counts: Mapping[str, int]) -> float:
    """The middle one of the topics' rates: a faster one would repeat the readings of most topics."""
    rates = [r.rate for topic, r in rhythms.items() if counts[topic] >= _LEAST_MESSAGES and r.rate]
    rates = rates or [rhythm.rate for rhythm in rhythms.values() if rhythm.rate]
    if not rates:
        return 0.0
    rate = statistics.median_high(rates)
    round_rate = float(f"{rate:.2g}")
    return round_rate if abs(round_rate / rate - 1) < 0.005 else float(f"{rate:.3g}")


def too_sparse(rhythms: Mapping[str, Rhythm], rate: float) -> dict[str, str]:
    """The topics that would be held for most steps, or would stop most of them."""
    fast = {
        topic
        for topic, rhythm in rhythms.items()
        if rhythm.rate >= _SLOWEST * min(rate, max(r.rate for r in rhythms.values()))
    }
    longest = max(rhythms[topic].duration for topic in fast)
    reasons = dict.fromkeys((topic for topic in rhythms if topic not in fast), "too slow for the rate")
    return reasons | {
        t: "silent for much of the recording" for t in rhythms if t in fast and rhythms[t].duration < 0.5 * longest
    }
