"""Moves streams through a batch, and cuts it where a stream starts, breaks off, or has filled a chunk."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gvf.engine.intake.batch import TransitionBatch
from gvf.engine.observing.kernels import fill_states
from gvf.engine.observing.observations import Observation, Observer, active_in
from gvf.engine.observing.streams import Stream
from gvf.learners.chunk import HAS_OBS, TERMINATED, TRUNCATED
from gvf.learners.kernel import Floats, Indices
from gvf.learners.told import NOTHING_TOLD, Told

_MOST_INDICES = 2**16
# In steps of the spec's rate. A log breaks at the same length.
_SHORTEST_STEP, _LONGEST_STEP = 0.5, 20.0


class Stretch(NamedTuple):
    """States that a stream passed through. One alone is a start, with no step."""

    stream: str
    position: int
    """The number in the batch of its first transition."""
    signals: Floats
    active: Sequence[Sequence[Indices]]
    facts: Floats
    is_passed_over: bool = False
    """It is one state, whose time was not believed, and the stream has stayed where it was."""
    told: Told = NOTHING_TOLD
    is_at_obs: bool = False
    """It is a start at its transition's `obs`, and that transition's step is still to come."""


def cut(
    batch: TransitionBatch,
    streams: Mapping[str, Stream],
    observer: Observer,
    most_steps: Callable[[], int],
    given: Callable[[str], Floats] | None = None,
    watch: Callable[[TransitionBatch, str, int, Floats, Floats], None] | None = None,
) -> Iterator[Stretch]:
    """Moves each stream through its transitions, and gives the starts and the steps that it made.

    `given` has the answers that a stream was last given, for a spec that reads them. `watch` is `Alarms.watch`.
    """
    facts, numbers, per_reading = batch.facts, batch.numbers, len(observer.reader.index_sizes)
    stamps = batch.stamps if observer.takes_stamps else None  # Steps that were set aside may be from another spec.
    t = cursor = read = 0  # The next transition, number and `indices` signal.
    for name, length, seq, run, restarts, after_gap, _ in batch.segments:
        stream, stop, is_begun = streams[name], t + length, False
        if restarts:
            stream.begin_run(run)
        stream.seq = stream.seq if seq is None else seq
        stream.continuing &= not after_gap
        habits = stream.habits = stream.habits or observer.new_habits()
        program = (habits.clock, habits.readings, *observer.program)
        gaps = _gaps(stream, observer, stamps, t, stop) if stamps is not None else None
        while t < stop:
            steps, has_jumped = 0, False
            if gaps and gaps[-1] == t:
                stream.continuing = False
                gaps.pop()
            # The answer for a transition's own `obs` is given to nobody.
            if observer.predictions and given and not is_begun:
                observer.hear(given(name))
            if (latest := stream.latest) and stream.continuing:
                most = min(most_steps(), (gaps[-1] if gaps else stop) - t) if stop - t > 1 else 1
                active: list[Sequence[Indices]] = []
                if per_reading:
                    active, ends = _follow_indices(batch, t, most, read, latest.active, is_begun)
                    most = len(active) - 1
                signals = np.empty((most + 1, observer.size))
                steps, cursor, has_jumped = fill_states(
                    signals, latest.values, numbers, cursor, facts[t:] if t else facts, is_begun, batch.learn, *program
                )
            if steps or has_jumped:
                last = steps + has_jumped
                read = ends[last] if per_reading else 0
                is_passed_over = has_jumped and bool(habits.clock[0].is_doubted)
                kept = last - is_passed_over
                if stamps is not None:
                    observer.stamp(signals[1 : last + 1], stamps[t : t + last])
                if watch:
                    watch(batch, name, stream.readings, signals[1 : steps + 1], facts[t : t + steps])
                    if kept > steps:
                        watch(batch, name, stream.readings + steps, signals[last : last + 1], facts[:0])
                stream.readings += last
                stream.latest = Observation(signals[kept].copy(), active[kept] if per_reading else ())
                stream.continuing, is_begun = not _is_last(facts, t + last - 1), False
                if steps == len(facts):  # A single step would spend longer on the slices than on its states.
                    yield Stretch(name, t, signals, active, facts)
                elif steps:
                    yield Stretch(name, t, signals[: steps + 1], active[: steps + 1], facts[t : t + steps])
                if has_jumped:
                    yield Stretch(
                        name, t + steps, stream.latest.values[None], [stream.latest.active], facts[:0], is_passed_over
                    )
                t += last
            else:
                # The stream starts at this transition's `obs`. Without one, there is no step to its `next_obs`.
                own = batch.indices[read : (read := read + per_reading)]
                stream.latest, cursor = observer.start_at(numbers, cursor, own, stream.latest, habits)
                is_begun = bool(facts[t, HAS_OBS])
                if stamps is not None:
                    observer.stamp(stream.latest.values, stamps[t] - is_begun * observer.period)
                if watch:
                    watch(batch, name, stream.readings, stream.latest.values[None], facts[:0])
                stream.readings += 1
                stream.continuing = is_begun or not _is_last(facts, t)
                yield Stretch(
                    name, t, stream.latest.values[None], [stream.latest.active], facts[:0], is_at_obs=is_begun
                )
                t += not is_begun


def _gaps(stream: Stream, observer: Observer, stamps: Floats, first: int, stop: int) -> list[int]:
    """The transitions whose stamps show that many readings were missed, last first.

    The step before must have kept to the rate. Stamps that are coarse, or come in bursts, would break at every move.
    """
    found, last = [], stream.latest.values.item(observer.clock) if stream.latest else math.nan
    for t, stamp in enumerate(stamps[first:stop].tolist(), first):
        steps, last = (stamp - last) / observer.period, stamp
        if steps > _LONGEST_STEP and stream.is_on_pace:
            found.append(t)
        stream.is_on_pace = _SHORTEST_STEP <= steps <= _LONGEST_STEP
    return found[::-1]


def _is_last(facts: Floats, t: int) -> bool:
    """Of its episode."""
    return bool(facts.item(t, TERMINATED) or facts.item(t, TRUNCATED))


def _follow_indices(
    batch: TransitionBatch, first: int, most: int, read: int, latest: Sequence[Indices], is_begun: bool
) -> tuple[list[Sequence[Indices]], list[int]]:
    """As `fill_states`, for `indices` signals: those of each state, and how many have been read by then."""
    active, ends, count, total = [latest], [read], len(latest), 0
    for t in range(first, first + most):
        if batch.facts[t, HAS_OBS] and not (is_begun and t == first):
            if not all(map(np.array_equal, active_in(batch.indices[read : read + count], active[-1]), active[-1])):
                break
            read += count
        active.append(active_in(batch.indices[read : (read := read + count)], active[-1]))
        ends.append(read)
        total += sum(map(len, active[-1]))
        if total > _MOST_INDICES or batch.facts[t, TERMINATED] or batch.facts[t, TRUNCATED]:
            break
    return active, ends
