"""Keeps each stream's `future` in step with its readings.

Each reading uses up one value. Where a stream starts afresh, nobody knows how many readings it has missed, so what it
was told before is dropped.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate

import numpy as np

from gvf import limits
from gvf.engine.intake.batch import TransitionBatch
from gvf.engine.observing.streams import Stream
from gvf.engine.observing.stretches import Stretch
from gvf.errors import TooLarge
from gvf.learners.told import Told


def with_futures(
    stretches: Iterable[Stretch], batch: TransitionBatch, streams: Mapping[str, Stream], sizes: Mapping[str, int]
) -> Iterator[Stretch]:
    """Gives each stretch once its stream's future begins after it. `sizes` has those of the signals known ahead."""
    sent = deque(batch.futures)
    for stretch in stretches:
        stream, readings = streams[stretch.stream], max(len(stretch.facts), 1)
        last = stretch.position + readings - 1
        goes_on = len(stretch.facts) or stretch.is_passed_over
        # Each with the state that it begins after.
        latest = len(stretch.signals) - 1
        told = [(name, values, latest - readings) for name, values in stream.future.items()] if goes_on else []
        # That of the last transition stays in the queue, since a start at its `obs` comes before its step.
        while sent and sent[0].position < stretch.position:
            sent.popleft()
        for position, _, future in sent:
            if position > last:
                break
            # Steps that were set aside may name a signal that is no longer known ahead.
            told += [(name, values, latest - last + position) for name, values in future.items() if name in sizes]
        left = {name: values[8 * sizes[name] * (latest - state) :] for name, values, state in told}
        stream.future = {name: values for name, values in left.items() if values}
        yield stretch._replace(told=_by_state(told, latest + 1, sizes)) if told else stretch


def _by_state(futures: Iterable[tuple[str, bytes, int]], states: int, sizes: Mapping[str, int]) -> Told:
    firsts = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))
    spans, parts, taken = np.zeros((states, sum(sizes.values()), 2), np.int64), [], 0
    for name, packed, state in futures:
        for k, values in enumerate(np.frombuffer(packed).reshape(-1, sizes[name]).T, firsts[name]):
            first = max(state, 0)
            spans[first:, k, 0] = np.arange(taken + first - state, taken + states - state)
            spans[first:, k, 1] = taken = taken + len(values)
            parts.append(values)
    return Told(spans, np.concatenate(parts), np.full(taken, np.nan))


def bytes_held(streams: Iterable[Stream]) -> int:
    return sum(len(values) for stream in streams for values in stream.future.values())


def growth(batch: TransitionBatch, streams: Mapping[str, Stream], held: int) -> int:
    """How many more bytes the streams' futures may take after this batch. Refuses more than a horde may hold."""
    latest = {(stream, name): len(values) for _, stream, future in batch.futures for name, values in future.items()}
    more = sum(
        size - len(streams[stream].future.get(name, b"")) if stream in streams else size
        for (stream, name), size in latest.items()
    )
    if more > 0 and (numbers := (held + more) // 8) > limits.FUTURE_VALUES:
        raise TooLarge(
            f"future: the horde's streams would hold {numbers:,} numbers, over the limit of {limits.FUTURE_VALUES:,}; "
            "send shorter futures, or drop a stream"
        )
    return max(more, 0)
