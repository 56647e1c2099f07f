"""Keeps each stream's `future` in step with its readings.

Each reading uses up one value of a list. Where a stream starts afresh, nobody knows how many readings it has missed, so
its lists are dropped. A future with times outlasts that, and loses only what the stream's clock has passed. Stamps
pass nothing: they may jump ahead and come back with no break.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from gvf import limits
from gvf.engine.intake.batch import TransitionBatch
from gvf.engine.intake.future import Coming, Future, Timed, bytes_of
from gvf.engine.observing.observations import Observation, Observer
from gvf.engine.observing.streams import Stream
from gvf.engine.observing.stretches import Stretch
from gvf.errors import TooLarge
from gvf.learners.kernel import Floats, Indices
from gvf.learners.told import NOTHING_TOLD, Told

_Tellings = dict[str, list[tuple[int, Coming]]]
"""By signal, in order: each future that holds for some of a run of states, with the state that it begins after."""


def with_futures(
    stretches: Iterable[Stretch], batch: TransitionBatch, streams: Mapping[str, Stream], observer: Observer
) -> Iterator[Stretch]:
    """Gives each stretch once its stream's future begins after it."""
    sent, sizes = deque(batch.futures), observer.reader.known_ahead
    for stretch in stretches:
        stream, steps, latest = streams[stretch.stream], len(stretch.facts), len(stretch.signals) - 1
        held = stream.future if steps or stretch.is_passed_over else lasting(stream.future)
        tellings: _Tellings = {name: [(-stretch.is_passed_over, coming)] for name, coming in held.items()}
        # A future begins after its transition's `next_obs`, so a start at that one's `obs` leaves it in the queue.
        last = stretch.position + max(steps, 1) - 1
        while sent and sent[0].position <= last - stretch.is_at_obs:
            position, _, future = sent.popleft()
            for name, coming in future.items():
                # Steps that were set aside may be from a spec with other such signals, or with a clock.
                if name in sizes and (observer.clock >= 0 or not isinstance(coming, Timed)):
                    tellings.setdefault(name, []).append((latest - last + position, coming))
        if not tellings:
            stream.future = {}
            yield stretch
            continue
        clock, left = _passed(stretch.signals, observer), {}
        for name, own in tellings.items():
            state, coming = own[-1]
            if not isinstance(coming, Timed):
                coming = coming[8 * sizes[name] * (latest - state) :]
            elif steps:  # A start may be a glitch of the clock, which must not cost the whole future.
                coming = _not_passed(coming, clock[state:])
            if coming:
                left[name] = coming
        stream.future = left
        yield stretch._replace(told=_by_state(tellings, clock, sizes))


def told_at(future: Future, at: Observation, latest: Observation | None, observer: Observer) -> Told:
    """For a state that is only asked about: the stream's `latest`, the one after that, or a start if there is none."""
    held = future if latest else lasting(future)
    if not held:
        return NOTHING_TOLD
    tellings = {name: [(0 if at is latest else -1, coming)] for name, coming in held.items()}
    return _by_state(tellings, _passed(at.values[None], observer), observer.reader.known_ahead)


def lasting(future: Future) -> Future:
    """What is still known when a stream has missed some readings."""
    return {name: coming for name, coming in future.items() if isinstance(coming, Timed)}


def _passed(states: Floats, observer: Observer) -> Floats:
    """For each state, the time before which a future is not needed again, or NaN."""
    return np.full(len(states), np.nan) if observer.takes_stamps else states[:, observer.clock]


def _in_force(times: Floats, clock: Floats) -> Indices:
    """Which entry holds in each of these states, or else comes first."""
    reached = np.fmax(np.fmax.accumulate(clock), times[0])
    return np.asarray(times.searchsorted(reached, "right") - 1)


def _not_passed(coming: Timed, clock: Floats) -> Coming:
    times = np.frombuffer(coming.times)
    passed = int(_in_force(times, clock)[-1])
    if passed == len(times) - 1:
        return b""
    return Timed(coming.values[passed * len(coming.values) // len(times) :], coming.times[8 * passed :])


def _by_state(tellings: _Tellings, clock: Floats, sizes: Mapping[str, int]) -> Told:
    """`clock` has each state's time. Every step may bring a list, so one for a single state takes no slices."""
    states, values, timed = len(clock), bytearray(), []
    spans, driver = np.zeros((states, sum(sizes.values()), 2), np.int64), 0
    for name, size in sizes.items():
        for (state, coming), (stop, _) in pairwise([*tellings.get(name, ()), (states, b"")]):
            if (first := max(state, 0)) >= stop:
                continue
            for k, part in enumerate(_by_element(coming.values if isinstance(coming, Timed) else coming, size), driver):
                start = len(values) // 8
                values += part
                if isinstance(coming, Timed):
                    timed.append((start, times := np.frombuffer(coming.times)))
                    spans[first:stop, k, 0] = start + _in_force(times, clock[first:stop])
                    spans[first:stop, k, 1] = len(values) // 8
                elif stop - first == 1:
                    spans[first, k, 0], spans[first, k, 1] = start + first - state, len(values) // 8
                else:
                    spans[first:stop, k, 0] = np.arange(start + first - state, start + stop - state)
                    spans[first:stop, k, 1] = len(values) // 8
        driver += size
    all_times = np.empty(len(values) // 8)
    all_times.fill(np.nan)
    for start, times in timed:
        all_times[start : start + len(times)] = times
    return Told(spans, np.frombuffer(values), all_times)


def _by_element(packed: bytes, size: int) -> Sequence[bytes]:
    return [packed] if size == 1 else [part.tobytes() for part in np.frombuffer(packed).reshape(-1, size).T]


def bytes_held(streams: Iterable[Stream]) -> int:
    return sum(bytes_of(coming) for stream in streams for coming in stream.future.values())


def growth(batch: TransitionBatch, streams: Mapping[str, Stream], held: int) -> int:
    """How many more bytes the streams' futures may take after this batch. Refuses more than a horde may hold."""
    latest = {(stream, name): bytes_of(own) for _, stream, future in batch.futures for name, own in future.items()}
    more = sum(
        size - bytes_of(streams[stream].future.get(name, b"")) if stream in streams else size
        for (stream, name), size in latest.items()
    )
    if more > 0 and (numbers := (held + more) // 8) > limits.FUTURE_VALUES:
        raise TooLarge(
            f"future: the horde's streams would hold {numbers:,} numbers, over the limit of {limits.FUTURE_VALUES:,}; "
            "send shorter futures, or drop a stream"
        )
    return max(more, 0)
