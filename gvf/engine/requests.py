"""Checking a request of transitions, whole, before any of it is learned."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gvf import limits
from gvf.engine.plan import Plan
from gvf.engine.streams import Message, Stream
from gvf.errors import Conflict, InvalidInput, TooLarge, expected, shown, unknown
from gvf.spec.fields import is_finite_number

_REQUEST_KEYS = dict.fromkeys(["stream", "transitions", "reply", "run", "learn"]).keys()
_TRANSITION_KEYS = dict.fromkeys(
    ["obs", "action", "behavior_prob", "reward", "next_obs", "terminated", "truncated", "seq"]
).keys()
_REPLIES = ("last", "each", "none")
_LARGEST_SEQ = 2**63 - 1


@dataclass
class Batch:
    stream: str
    run: str | None
    """Set only where it is a new one."""
    learn: bool
    reply: str
    messages: list[Message | None]
    """None stands for a duplicate."""


def check_keys(field: str, data: Any, known: Any) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise expected(field, "a mapping of keys to values", data)
    if not data.keys() <= known:
        raise InvalidInput(f"{field}: {unknown('key', next(key for key in data if key not in known), known)}")
    return data


def stream_name(request: Mapping[str, Any]) -> str:
    name = request.get("stream")
    return "default" if name is None else limits.check_name("stream", name)


def check_request(request: Any, plan: Plan, streams: Mapping[str, Stream], paused: bool) -> Batch:
    if isinstance(request, dict) and "next_obs" in request:
        raise InvalidInput('request: expected {"transitions": [...]}, got a single transition')
    check_keys("request", request, _REQUEST_KEYS)
    name, transitions = stream_name(request), request.get("transitions")
    reply = "last" if request.get("reply") is None else request["reply"]
    learn = _flag("learn", request.get("learn"), True) and not paused
    if reply not in _REPLIES:
        raise InvalidInput(f"reply: {unknown('value', reply, _REPLIES)}")
    if not isinstance(transitions, list):
        raise expected("transitions", "a list of transitions", transitions)
    if len(transitions) > limits.TRANSITIONS:
        raise TooLarge(f"transitions: {len(transitions):,} is over the limit of {limits.TRANSITIONS:,} a request")
    if reply == "each" and len(transitions) * len(plan.names) > limits.REPLY_VALUES:
        raise TooLarge(
            f"reply: 'each' would give {len(transitions) * len(plan.names):,} predictions, over the limit of "
            f"{limits.REPLY_VALUES:,}; send fewer transitions a request"
        )
    if name not in streams and len(streams) >= limits.STREAMS:
        raise TooLarge(f"stream: {shown(name)} would be over the limit of {limits.STREAMS:,} streams; drop one")

    stream = streams.get(name) or Stream()
    run = _new_run(request.get("run"), name, stream)
    last_seq, continuing = (None, False) if run else (stream.seq, stream.continuing)
    messages: list[Message | None] = []
    for k, transition in enumerate(transitions):
        field = f"transitions[{k}]"
        seq = _seq(field, check_keys(field, transition, _TRANSITION_KEYS).get("seq"))
        if seq is not None and last_seq is not None and seq <= last_seq:
            messages.append(None)
            continue
        after_gap = seq is not None and last_seq is not None and seq > last_seq + 1
        message = _message(field, transition, plan, continuing and not after_gap, learn, seq, after_gap)
        last_seq, continuing = last_seq if seq is None else seq, not (message.terminated or message.truncated)
        messages.append(message)
    return Batch(name, run, learn, reply, messages)


def _new_run(run: Any, name: str, stream: Stream) -> str | None:
    if run is None:
        return None
    run = limits.check_name("run", str(run) if type(run) is int and abs(run) < 10**30 else run)
    if run in stream.superseded:
        raise Conflict(
            f"run: {shown(run)} was superseded by {shown(stream.run)} on the stream {shown(name)}; "
            "give each sender a stream of its own"
        )
    return None if run == stream.run else run


def _seq(field: str, seq: Any) -> int | None:
    if seq is None:
        return None
    if type(seq) not in (int, float) or not 0 <= seq <= _LARGEST_SEQ or seq != int(seq):
        raise expected(f"{field}.seq", "a whole number of at least 0", seq)
    return int(seq)


def _flag(field: str, value: Any, default: bool = False) -> bool:
    if value not in (None, True, False):
        raise expected(field, "true or false", value)
    return default if value is None else bool(value)


def check_transition(field: str, transition: Any, plan: Plan, continuing: bool) -> Message:
    """One to be learned from, outside any stream."""
    return _message(field, check_keys(field, transition, _TRANSITION_KEYS), plan, continuing, True, None, False)


def _message(
    field: str, transition: dict[str, Any], plan: Plan, continuing: bool, learn: bool, seq: int | None, after_gap: bool
) -> Message:
    reader, actions, questions = plan.observer.reader, plan.actions, plan.questions
    obs, action = transition.get("obs"), transition.get("action")
    is_learned = learn and (continuing or obs is not None)
    probability, reward = transition.get("behavior_prob"), transition.get("reward")
    next_obs = reader.read(f"{field}.next_obs", transition.get("next_obs"))
    if action is None and is_learned and questions.needs_action:
        raise InvalidInput(f"{field}.action: expected the action taken, which this horde learns from, got none")
    if probability is None and is_learned and questions.needing_behavior_prob is not None:
        raise InvalidInput(
            f"{field}.behavior_prob: expected the probability of the action, got none. Learning off-policy, "
            f"{shown(questions.needing_behavior_prob)} needs it, or else a `behavior` in the spec"
        )
    if probability is not None:
        is_positive = is_finite_number(probability) and probability > 0
        if not is_positive or (probability > 1 + 1e-6 and not actions.continuous):
            wanted = "a density above 0" if actions.continuous else "a probability above 0 and at most 1"
            raise expected(f"{field}.behavior_prob", wanted, probability)
    if reward is not None and not is_finite_number(reward):
        raise expected(f"{field}.reward", "a finite number", reward)
    return Message(
        seq,
        after_gap,
        None if obs is None else reader.read(f"{field}.obs", obs),
        actions.read(f"{field}.action", action) if action is not None and actions.size else [0.0] * actions.size,
        float(probability or 0.0),
        float(reward or 0.0),
        next_obs,
        "terminated" in transition and _flag(f"{field}.terminated", transition["terminated"]),
        "truncated" in transition and _flag(f"{field}.truncated", transition["truncated"]),
    )
