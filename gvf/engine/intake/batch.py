"""What goes into a step and what comes out: the one shape of transitions from the parser to the kernels."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from gvf.engine.intake.future import Future, Timed
from gvf.learners.kernel import Floats

Entry = dict[str, Any]
"""One change to a horde, as the journal stores it."""

# The rows of `StepResult.watched`: a GVF's answer, some of its inputs, and two flags. IS_STEP is 0 for a transition
# that was not learned from, whose inputs are then 0 too. BEGINS is 1 for the first step after a break.
WATCHED_ANSWERS = ("value", "low", "high", "doubt", "trace_square")
WATCHED_INPUTS = ("cumulant", "gamma_next", "rho", "live", "level", "duration", "grace", "horizon", "fits")
WATCHED = {name: row for row, name in enumerate((*WATCHED_ANSWERS, *WATCHED_INPUTS, "is_step", "begins"))}


class Segment(NamedTuple):
    """The next `length` transitions of a batch are from this stream, and none is missing between them."""

    stream: str
    length: int
    seq: int | None = None
    """The last that they carry."""
    run: str | None = None
    """Set where they begin a run with a name."""
    restarts: bool = False
    """They begin a new run, named or not."""
    after_gap: bool = False
    fingerprints: bytes = b""
    """Eight bytes for each that has a `seq` and no run, by which a repeat of it is known."""


class SentFuture(NamedTuple):
    position: int
    """The number in the batch of the transition that carries it. It begins after that one's `next_obs`."""
    stream: str
    future: Future

    @classmethod
    def from_entry(cls, position: int, stream: str, future: dict[str, Any]) -> Self:
        timed = {name: Timed(*coming) for name, coming in future.items() if isinstance(coming, list)}
        return cls(position, stream, future | timed)


class TransitionBatch(NamedTuple):
    """Checked transitions, as columns. A transition has one reading, or two if it has an `obs`, which comes first."""

    time: float
    learn: bool
    segments: Sequence[Segment]
    facts: Floats
    """[transitions, facts], with the columns that `gvf.learners.chunk` names."""
    numbers: Floats
    """Every reading's `numbers`, end to end."""
    indices: Sequence[bytes | None] = ()
    """Every reading's `indices`, likewise."""
    futures: Sequence[SentFuture] = ()
    stamps: Floats | None = None
    """The Unix time of each `next_obs`, or NaN, if the spec has a rate and any carries one."""
    allowance: float = math.inf
    """The bytes that its steps may have made on demand. A stream for which there are too few goes without."""

    def entry(self) -> Entry:
        entry = {
            "op": "batch",
            "count": len(self.facts),
            "time": self.time,
            "learn": self.learn,
            "segments": self.segments,
            "facts": self.facts.tobytes(),
            "numbers": self.numbers.tobytes(),
            "indices": self.indices,
        }
        if self.futures:
            entry["futures"] = self.futures
        if self.stamps is not None:
            entry["stamps"] = self.stamps.tobytes()
        if self.allowance < math.inf:
            entry["allowance"] = self.allowance
        return entry

    @classmethod
    def from_entry(cls, entry: Entry) -> Self:
        # As bytearrays, since numba would compile each kernel again for an array that is read-only.
        facts, numbers = (np.frombuffer(bytearray(entry[key])) for key in ("facts", "numbers"))
        segments = [Segment(*fields) for fields in entry["segments"]]
        facts = facts.reshape(entry["count"], -1)
        futures = [SentFuture.from_entry(*sent) for sent in entry.get("futures", ())]
        stamps = np.frombuffer(entry["stamps"]) if "stamps" in entry else None
        others = entry["indices"], futures, stamps, entry.get("allowance", math.inf)
        return cls(entry["time"], entry["learn"], segments, facts, numbers, *others)


class Wanted(NamedTuple):
    """What to keep of each step. A stream's latest answers are always kept."""

    rows: int = 0
    """How many rows of every GVF's answer: none, 1 for the value, or `DETAIL_ROWS`."""
    watched: Sequence[str] = ()


class StepResult(NamedTuple):
    answers: Floats
    """[transitions, wanted rows, GVFs in the spec's order]."""
    watched: Floats
    """[transitions, `WATCHED` rows, watched GVFs]."""
