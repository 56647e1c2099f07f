"""A log's messages as the engine's batches, made from whole columns."""

import time

import numpy as np

from gvf.engine.intake.batch import Segment, SentFuture, TransitionBatch
from gvf.engine.intake.parse import BatchBuilder
from gvf.engine.intake.readings import pack_numbers
from gvf.engine.state import State
from gvf.errors import InvalidInput
from gvf.learners import chunk
from gvf.offline.futures import LogFutures
from gvf.readers.log import Log
from gvf.readers.transitions import Messages, Transition, Transitions


def stream_names(log: Log) -> list[str]:
    """Such as no robot uses."""
    return [f"replay {k + 1}" for k in range(len(log.streams.names))] if log.streams else ["replay"]


def with_streams(transitions: Transitions, messages: Messages, names: list[str]) -> list[Transition]:
    plain = transitions.as_dicts(messages)
    if transitions.log.streams:
        for transition, stream in zip(plain, messages.stream.tolist(), strict=True):
            transition["stream"] = names[stream]
    return plain


def with_futures(plain: list[Transition], messages: Messages, futures: LogFutures) -> list[Transition]:
    for k, future in futures.plain(messages).items():
        plain[k]["future"] = future
    return plain


def batch_of(
    transitions: Transitions, messages: Messages, names: list[str], futures: LogFutures, state: State
) -> TransitionBatch:
    sent = [SentFuture(k, names[messages.stream[k]], future) for k, future in futures.packed(messages).items()]
    return _steps_of(transitions, messages, names, state)._replace(futures=sent)


def _steps_of(transitions: Transitions, messages: Messages, names: list[str], state: State) -> TransitionBatch:
    reader, actions = state.compiled.observer.reader, state.compiled.actions
    table = np.hstack([np.zeros((len(messages.position), 0)), *(messages.readings[name] for name in reader.columns)])
    # In a recording, as in a batch, an infinite reading is one that is unavailable.
    needs_clipping = not transitions.log.recorded and np.isinf(table).any()
    if reader.index_sizes or needs_clipping or not _is_plain(messages, state):
        # The engine's own parser clips what it can, and words a refusal.
        builder = BatchBuilder(state.compiled, state.streams, learn=True, run=None, checks_repeats=False)
        try:
            builder.add(with_streams(transitions, messages, names), names[0])
        except InvalidInput as error:
            raise transitions.located(error, messages) from None
        return builder.batch()

    facts = np.zeros((len(table), chunk.ACTION + actions.size))
    facts[:, chunk.BEHAVIOR_PROB], facts[:, chunk.REWARD] = messages.behavior_prob, messages.reward
    facts[:, chunk.TERMINATED], facts[:, chunk.TRUNCATED] = messages.terminated, messages.truncated
    facts[:, chunk.ACTION :] = messages.action
    for worth in np.unique(messages.action[np.isfinite(messages.action)]).tolist() if actions.names else ():
        facts[messages.action[:, 0] == worth, chunk.POSITION] = actions.position[worth]
    starts = np.flatnonzero(np.diff(messages.stream, prepend=-1))
    runs = zip(messages.stream[starts].tolist(), np.diff(starts, append=len(table)).tolist(), strict=True)
    segments = [Segment(names[stream], length) for stream, length in runs]
    return TransitionBatch(
        time.time(), True, segments, np.nan_to_num(facts), pack_numbers(table), stamps=messages.stamps
    )


def _is_plain(messages: Messages, state: State) -> bool:
    """Whether the engine's parser would take all of it as it is."""
    compiled, is_step = state.compiled, messages.previous >= 0
    required = (name for name in compiled.observer.reader.columns if compiled.spec.signals[name].missing != "hold")
    probability, has_action = messages.behavior_prob, np.asarray(np.isfinite(messages.action).all(axis=1))
    lacks_probability = np.isnan(probability[is_step]).any() and compiled.questions.needing_behavior_prob is not None
    return not (
        any(np.isnan(messages.readings[name]).any() for name in required)
        or np.isinf(messages.reward).any()
        or ((probability <= 0) | (probability > (np.finfo(float).max if compiled.actions.continuous else 1))).any()
        or not (has_action | np.isnan(messages.action).all(axis=1)).all()
        or (compiled.questions.needs_action and (lacks_probability or not has_action[is_step].all()))
    )
