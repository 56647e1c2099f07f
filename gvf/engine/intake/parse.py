"""From a request of transitions to a batch. It is checked whole, and nothing later can refuse it."""

import math
import time
from array import array
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from gvf import limits
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.intake.batch import Segment, SentFuture, TransitionBatch
from gvf.engine.intake.fields import check_keys, flag, stream_name
from gvf.engine.intake.future import read_future
from gvf.engine.intake.stamps import check_is_dated, check_needs_no_stamp, read_stamp, with_clock_in_seconds
from gvf.engine.intake.transition import fingerprint_of, read_transition
from gvf.engine.observing.streams import Stream
from gvf.errors import Conflict, InvalidInput, TooLarge, expected, shown, unknown
from gvf.learners.chunk import ACTION, DETAIL_ROWS
from gvf.pauses import pause
from gvf.rows import STAMP
from gvf.spec.fields import is_finite_number

_REQUEST_KEYS = dict.fromkeys(["stream", "transitions", "reply", "run", "learn", "detail"]).keys()
_TRANSITION_KEYS = dict.fromkeys(
    ["obs", "action", "behavior_prob", "reward", "next_obs", "terminated", "truncated", "seq", "stream", "future"]
).keys()
_NEXT_STEP_KEYS = _TRANSITION_KEYS - {"stream", "future"}
_REPLIES = ("last", "each", "none")
_LARGEST_SEQ = 2**63 - 1
# From 2001. It is far above the earliest stamp, which a clock that counts from a boot passes after three years.
_PLAINLY_UNIX = 1e9


class Request(NamedTuple):
    batch: TransitionBatch
    stream: str
    """That of the last transition."""
    reply: str
    detail: bool
    duplicates: list[int]
    """Where among the request's transitions they were. The batch leaves them out."""


def parse(
    request: Any, compiled: CompiledSpec, streams: Mapping[str, Stream], paused: bool, one_run: bool = False
) -> Request:
    """`one_run` says that the sender has not restarted, as a `run` would."""
    if isinstance(request, dict) and "next_obs" in request:
        raise InvalidInput('request: expected {"transitions": [...]}, got a single transition')
    get = check_keys("request", request, _REQUEST_KEYS).get
    name, transitions, reply, run = stream_name(request), get("transitions"), get("reply"), get("run")
    learn, detail = flag("learn", get("learn"), True) and not paused, flag("detail", get("detail"))
    if reply is not None and reply not in _REPLIES:
        raise InvalidInput(f"reply: {unknown('value', reply, _REPLIES)}")
    if not isinstance(transitions, list):
        raise expected("transitions", "a list of transitions", transitions)
    if len(transitions) > limits.TRANSITIONS:
        raise TooLarge(f"transitions: {len(transitions):,} is over the limit of {limits.TRANSITIONS:,} a request")
    if (
        reply == "each"
        and (count := len(transitions) * len(compiled.names) * (DETAIL_ROWS if detail else 1)) > limits.REPLY_VALUES
    ):
        raise TooLarge(
            f"reply: 'each' would give {count:,} numbers, over the limit of {limits.REPLY_VALUES:,}; "
            "send fewer transitions a request"
        )
    if run is not None:
        run = limits.check_name("run", str(run) if type(run) is int and abs(run) < 10**30 else run)
    checks_repeats, insists = run is None and not one_run, compiled.questions.learns_only_by_ratios
    if len(transitions) == 1 and (stream := streams.get(name)) and _is_next(transitions[0], stream, run, compiled):
        batch = _batch_of(transitions[0], name, compiled, learn, checks_repeats, insists)
        return Request(batch, name, reply or "last", detail, [])
    builder = BatchBuilder(compiled, streams, learn, run, checks_repeats, insists)
    last = builder.add(transitions, name)
    return Request(builder.batch(), last, reply or "last", detail, builder.duplicates)


def _is_next(transition: Any, stream: Stream, run: str | None, compiled: CompiledSpec) -> bool:
    """Whether it simply goes on from the stream's last, as nearly all of a robot's do."""
    if not (stream.continuing and run in (None, stream.run)):
        return False
    if type(transition) is not dict or not transition.keys() <= _NEXT_STEP_KEYS:
        return False
    obs, seq = transition.get("next_obs"), transition.get("seq")
    if compiled.observer.takes_stamps and (type(obs) is not dict or STAMP in obs or compiled.spec.stamp in obs):
        return False
    return seq is None or (type(seq) is int and seq - 1 == stream.seq and seq <= _LARGEST_SEQ)


def _batch_of(
    transition: dict[str, Any], stream: str, compiled: CompiledSpec, learn: bool, checks_repeats: bool, insists: bool
) -> TransitionBatch:
    """For one that `_is_next`. A `BatchBuilder` gives the same, more slowly."""
    seq, insists = transition.get("seq"), insists and learn and compiled.questions.needs_action
    facts, numbers, indices = read_transition(compiled, 0, transition, insists)
    fingerprint = fingerprint_of(seq, facts, numbers, indices) if checks_repeats and seq is not None else b""
    segments = [Segment(stream, 1, seq, None, False, False, fingerprint)]
    table = np.array([facts], np.float64)
    return TransitionBatch(time.time(), learn, segments, table, np.frombuffer(bytearray(numbers)), indices)


class _Sender:
    """Where a stream will stand once the transitions so far have been learned."""

    __slots__ = ("continuing", "fingerprints", "known", "run", "seq", "time")

    def __init__(self, name: str, stream: Stream, run: str | None, clock: int) -> None:
        if run in stream.superseded:
            raise Conflict(
                f"run: {shown(run)} was superseded by {shown(stream.run)} on the stream {shown(name)}; "
                "give each sender a stream of its own"
            )
        self.run = None if run == stream.run else run
        """A new one, until its first transition."""
        self.seq, self.continuing = (None, False) if self.run else (stream.seq, stream.continuing)
        self.fingerprints: list[bytes | bytearray] = [stream.fingerprints]
        self.known: set[int] = set()
        self.time = float(stream.latest.values[clock]) if stream.latest and clock >= 0 else math.nan
        """Its latest stamp, or else its clock before this request."""

    def has_sent(self, fingerprint: bytes) -> bool:
        self.known.update(array("Q", b"".join(self.fingerprints)))
        self.fingerprints.clear()
        return array("Q", fingerprint)[0] in self.known

    def restart(self) -> None:
        self.seq, self.continuing, self.fingerprints, self.known = None, False, [], set()


class BatchBuilder:
    """Checks transitions, and where each falls in its stream, and packs them.

    One that `insists` refuses a step that lacks an action or a probability which some GVF needs.
    """

    def __init__(
        self,
        compiled: CompiledSpec,
        streams: Mapping[str, Stream],
        learn: bool,
        run: str | None,
        checks_repeats: bool,
        insists: bool = True,
    ) -> None:
        self._compiled, self._streams, self._learn, self._run = compiled, streams, learn, run
        self._checks_repeats, self._insists = checks_repeats, insists and learn and compiled.questions.needs_action
        self._senders: dict[str, _Sender] = {}
        self._segments: list[list[Any]] = []
        self._facts, self._numbers = array("d"), bytearray()
        self._indices: list[bytes | None] = []
        self._futures: list[SentFuture] = []
        self._stamps: dict[int, float] = {}
        self.duplicates: list[int] = []

    def add(self, transitions: Iterable[Any], default_stream: str, first: int = 0) -> str:
        """Returns the stream of the last one. Refusals number them from `first`."""
        name, sender, observer, spec = default_stream, None, self._compiled.observer, self._compiled.spec
        segment: list[Any] = [None]  # The fields of the `Segment` that is being filled.
        for k, transition in enumerate(transitions, first):
            if not k % 8:
                pause()
            if type(transition) is not dict or not transition.keys() <= _TRANSITION_KEYS:
                check_keys(f"transitions[{k}]", transition, _TRANSITION_KEYS)
            own, seq = transition.get("stream"), transition.get("seq")
            own = default_stream if own is None else limits.check_name(f"transitions[{k}].stream", own)
            if own != name or sender is None:
                name, sender = own, self._sender(own)
            if seq is not None and (type(seq) is not int or not 0 <= seq <= _LARGEST_SEQ):
                seq = _whole(f"transitions[{k}].seq", seq)

            restarts, fingerprint = sender.run is not None, b""
            if seq is not None and sender.seq is not None and seq <= sender.seq:
                if not self._checks_repeats or sender.has_sent(
                    fingerprint_of(seq, *read_transition(self._compiled, k, transition, False))
                ):
                    self.duplicates.append(k)
                    continue
                sender.restart()
                restarts = True
            after_gap = seq is not None and sender.seq is not None and seq > sender.seq + 1
            is_step = transition.get("obs") is not None or (sender.continuing and not after_gap)
            facts, numbers, indices = read_transition(self._compiled, k, transition, self._insists and is_step)
            position = len(self._facts) // len(facts)
            if observer.takes_stamps and (STAMP in (obs := transition["next_obs"]) or spec.stamp in obs):
                stamp = read_stamp(f"transitions[{k}].next_obs", obs, spec, sender.time)
                self._stamps[position] = sender.time = stamp
            if "future" in transition and transition["future"] is not None:
                future = read_future(f"transitions[{k}].future", transition["future"], spec)
                if observer.takes_stamps and position not in self._stamps:
                    check_needs_no_stamp(f"transitions[{k}].future", future)
                if observer.takes_stamps or self._is_on_unix_time(sender, transition["next_obs"]):
                    check_is_dated(f"transitions[{k}].future", future)
                self._futures.append(SentFuture(position, name, future))
            if seq is not None and self._checks_repeats:
                sender.fingerprints.append(fingerprint := fingerprint_of(seq, facts, numbers, indices))

            if restarts or after_gap or segment[0] != name:
                self._segments.append(segment := [name, 0, None, sender.run, restarts, after_gap, bytearray()])
            if seq is not None:
                segment[2] = sender.seq = seq
                segment[6] += fingerprint
            segment[1] += 1
            sender.run, sender.continuing = None, not (facts[2] or facts[3])
            self._facts.extend(facts)
            self._numbers += numbers
            self._indices += indices
        if sender is None:
            self._sender(name)  # A superseded run is told so even when it sends nothing.
        return name

    def batch(self) -> TransitionBatch:
        facts = np.frombuffer(self._facts).reshape(-1, ACTION + self._compiled.actions.size)
        segments = list(map(Segment._make, self._segments))
        numbers = np.frombuffer(self._numbers)
        stamps = np.array([self._stamps.get(k, math.nan) for k in range(len(facts))]) if self._stamps else None
        return TransitionBatch(time.time(), self._learn, segments, facts, numbers, self._indices, self._futures, stamps)

    def _sender(self, name: str) -> _Sender:
        if name not in self._senders:
            self._senders[name] = _Sender(
                name, self._streams.get(name) or Stream(), self._run, self._compiled.observer.clock
            )
        return self._senders[name]

    def _is_on_unix_time(self, sender: _Sender, obs: dict[str, Any]) -> bool:
        """The stream and the reading must agree where both tell, since one wild time is no reason to refuse."""
        spec = self._compiled.spec
        told: list[Any] = [sender.time, with_clock_in_seconds(obs, spec).get(str(spec.time))]
        times = list(filter(is_finite_number, told))
        return bool(times) and all(time > _PLAINLY_UNIX for time in times)


def _whole(field: str, seq: Any) -> int:
    if type(seq) is not float or not 0 <= seq <= _LARGEST_SEQ or seq != int(seq):
        raise expected(field, "a whole number of at least 0", seq)
    return int(seq)
