"""What each topic of a recording holds and how steadily it comes, gathered in constant memory."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gvf.readers.fields import ANGLES, Field, Unreadable, element_names, is_array, is_quaternion, members_of
from gvf.readers.options import Progress
from gvf.readers.recordings.source import Source

_SAMPLES = 200
_SHORT_ARRAY = 16
_BINS_PER_OCTAVE = 16
_DEEPEST = 8


class _Leaf(NamedTuple):
    path: str
    size: int | None
    wraps: bool = False


@dataclass
class Rhythm:
    """The gaps between a topic's messages on one clock, as a histogram."""

    first: float = math.nan
    last: float = math.nan
    stalls: int = 0
    """Messages that are no later than the one before."""
    _counts: Counter[int] = field(default_factory=Counter)
    _lengths: dict[int, float] = field(default_factory=dict)

    def take(self, time: float) -> None:
        if time > self.last:
            size = round(math.log2(time - self.last) * _BINS_PER_OCTAVE)
            self._counts[size] += 1
            self._lengths[size] = self._lengths.get(size, 0.0) + time - self.last
        elif math.isnan(self.first):
            self.first = time
        else:
            self.stalls += 1
        self.last = time

    def usual_gap(self, share: float = 0.5) -> float:
        sizes = sorted(self._counts)
        if not sizes:
            return math.inf
        reached = np.cumsum([self._counts[size] for size in sizes])
        size = sizes[int(np.searchsorted(reached, share * reached[-1]))]
        return self._lengths[size] / self._counts[size]

    @property
    def duration(self) -> float:
        """With its silences left out."""
        return sum(self._lengths[size] for size in self._steady())

    @property
    def rate(self) -> float:
        return sum(self._counts[size] for size in self._steady()) / self.duration if self._counts else 0.0

    def _steady(self) -> list[int]:
        longest = max(4 * self.usual_gap(0.9), 0.5)
        return [size for size, count in self._counts.items() if self._lengths[size] / count <= longest]


@dataclass
class TopicSurvey:
    messages: int = 0
    damaged: int = 0
    recorded: Rhythm = field(default_factory=Rhythm)
    stamped: Rhythm = field(default_factory=Rhythm)
    fields: dict[str, Counter[int | None]] = field(default_factory=dict)
    """For each path, how often a sampled message had a reading of each size. That of a number is 0, and of NaN None."""
    wrapping: set[str] = field(default_factory=set)
    """The paths of its quaternions' roll and yaw."""

    @property
    def has_good_stamps(self) -> bool:
        return self.stamped.duration > 0 and self.stamped.stalls <= self.messages / 20

    def size_of(self, path: str) -> int | None:
        """None unless it nearly always has a reading, of one size."""
        size, count = self.fields[path].most_common(1)[0]
        return size if count >= 0.9 * self.fields[path].total() else None

    def shortest(self, path: str) -> int | None:
        """Of an array whose length varies a little, as the scan of a laser that spins freely does."""
        sizes = [size or 0 for size in self.fields[path]]
        return min(sizes) if min(sizes) >= 0.9 * max(sizes) > 0 else None


def survey(source: Source, topics: Collection[str], progress: Progress | None) -> dict[str, TopicSurvey]:
    surveys = {topic: TopicSurvey() for topic in topics}
    random = np.random.default_rng(0)
    for count, (topic, time, content) in enumerate(source.messages(topics), 1):
        found = surveys[topic]
        found.messages += 1
        if progress and count % 1000 == 0:
            progress(1000)
        if content is None:
            found.damaged += 1
            continue
        found.recorded.take(time)
        if (stamp := stamp_of(content)) is not None:
            found.stamped.take(stamp)
        if random.random() * source.topics[topic].count < _SAMPLES:
            for path, size, wraps in _leaves("", content, None, 0):
                found.fields.setdefault(path, Counter())[size] += 1
                if wraps:
                    found.wrapping.add(path)
    return surveys


def stamp_of(content: Any) -> float | None:
    try:
        return float(content.header.stamp.sec + content.header.stamp.nanosec / 1e9)
    except AttributeError:
        return None


def _leaves(path: str, value: Any, owner: Mapping[str, Any] | None, depth: int) -> Iterator[_Leaf]:
    """The path of each number, and of each long array of them, as `Field` reads it."""
    if depth > _DEEPEST or isinstance(value, str | bytes):
        return
    if (members := members_of(value)) is not None:
        if is_quaternion(members):
            yield from _angles(path, value)
            return
        for name, member in members.items():
            if name in ("range", "ranges"):
                member = Field(name).find(value)
            yield from _leaves(f"{path}.{name}" if path else name, member, members, depth + 1)
    elif not is_array(value):
        yield _Leaf(path, 0 if value is not None and math.isfinite(value) else None)
    elif len(value) == 4 and (path == "q" or path.startswith("q_")):
        yield from _angles(path, value)
    elif names := element_names(value, owner):
        for name, element in zip(names, value, strict=True):
            part = f".{name}" if name.replace("/", "_").replace("-", "_").isidentifier() else f"[{name}]"
            yield from _leaves(path + part, element, None, depth + 1)
    elif len(value) <= _SHORT_ARRAY:
        for k, element in enumerate(value):
            yield from _leaves(f"{path}[{k}]", element, None, depth + 1)
    elif getattr(value, "itemsize", 8) == 1 and "layout" not in (owner or ()):
        return  # Bytes are an image or a packet, except in a MultiArray.
    elif isinstance(value[0], int | float | np.number):
        yield _Leaf(path, len(value))


def _angles(path: str, quaternion: Any) -> Iterator[_Leaf]:
    for angle in ANGLES:
        try:
            size = 0 if math.isfinite(Field(angle).find(quaternion)) else None
        except Unreadable:
            return
        yield _Leaf(f"{path}.{angle}".lstrip("."), size, wraps=angle != "pitch")
