"""What every form of question tells the engine, and what they share."""

import math
import re
from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple, Protocol

from gvf.errors import InvalidInput, expected
from gvf.expressions.compiler import Compiler
from gvf.expressions.program import Op, Program
from gvf.learners import outcomes
from gvf.learners.scoring.waiting import GRACE, PAUSE
from gvf.spec.asks import Ask, Span
from gvf.spec.fields import is_finite_number
from gvf.spec.models import Derived, GvfSpec, HordeSpec, Signal

Inputs = dict[str, int]
"""The register that fills each row of a GVF's inputs."""


class Scope(Protocol):
    """What a question can say about a transition."""

    program: Program
    state: Compiler
    next_state: Compiler
    outcome: Compiler
    """For expressions of both states, the action and the reward."""
    seconds: int | None
    usual_seconds: int | None
    truncated: int


class Target(NamedTuple):
    """What a question is about. Learners, scoring and reports all go by this, and never by the question's form."""

    outcome: int
    """One of `gvf.learners.outcomes`."""
    subject: float | str
    """The expression that the outcome is made of: a sum's cumulant, a signal, or an event's condition."""
    horizon: Span | None
    """Where the question names one."""
    policy: str | None
    bounds: tuple[float, float] = (-math.inf, math.inf)
    """What an answer can be, whatever the signals do."""
    is_level: bool = False
    """The answer is a value that the subject could have, so it has the subject's unit, range and circle."""
    is_steady: bool = True
    """It looks equally far ahead from every state, so that its subject's own past says much of the answer."""
    is_wait: bool = False
    """It asks how long something will last, also where that is written as a sum of a constant."""

    @property
    def has_hard_horizon(self) -> bool:
        return outcomes.has_hard_horizon(self.outcome)


class Form(ABC):
    name: ClassVar[str]
    """Its key in `ask`."""

    @abstractmethod
    def target(self, gvf: GvfSpec) -> Target: ...

    @abstractmethod
    def inputs(self, field: str, gvf: GvfSpec, scope: Scope) -> Inputs:
        """Its meaning: a `cumulant` and a `gamma_next`, perhaps a `terminal`, and any rows that its learners need."""

    @abstractmethod
    def words(self, gvf: GvfSpec) -> str:
        """The question in English, with no question mark."""

    def unit(self, gvf: GvfSpec, spec: HordeSpec) -> str | None:
        target = self.target(gvf)
        signal = signal_of(target, spec) if target.is_level else None
        return signal.unit if signal else None


def ask_of(gvf: GvfSpec) -> Ask:
    assert gvf.ask is not None
    return gvf.ask


def asked(gvf: GvfSpec, outcome: int) -> Target:
    """The target of an `ask`, as far as its keys give it."""
    ask = ask_of(gvf)
    is_wait = outcome == outcomes.TIME
    return Target(outcome, ask.subject, ask.span, gvf.policy, is_steady=not is_wait, is_wait=is_wait)


def signal_of(target: Target, spec: HordeSpec) -> Signal | Derived | None:
    """The declared signal, where the subject is just that or one of its elements. It needs no compiled spec."""
    text = str(target.subject).strip()
    whole = re.sub(r"\[-?\d+\]$", "", text)
    quoted_name = re.fullmatch(r"""`(.*)`|obs\['(.*)'\]|obs\["(.*)"\]""", whole)
    for name in (text, whole, *(quoted_name.groups("") if quoted_name else ())):
        if signal := spec.signals.get(name) or spec.derived.get(name):
            return signal
    return None


def span_and_duration(field: str, ask: Ask, scope: Scope) -> tuple[Span, int]:
    """An ask's span, and how long a step takes in the same unit."""
    assert ask.span is not None
    if not ask.span.is_seconds:
        return ask.span, scope.program.constant(1.0)
    if scope.seconds is None:
        raise InvalidInput(f"{field}.ask: a duration needs the spec's `time`: a signal in seconds, or {{rate: 30}}")
    return ask.span, scope.seconds


def pause(span: Span, scope: Scope) -> Inputs:
    """Whether the step was a silence, through which the reading before it held. It takes a clock that may be uneven."""
    if (
        not span.is_seconds
        or scope.seconds is None
        or scope.usual_seconds is None
        or scope.usual_seconds == scope.seconds
    ):
        return {}
    longest = scope.program.emit(Op.MULTIPLY, scope.usual_seconds, scope.program.constant(PAUSE))
    return {"is_pause": scope.program.emit(Op.LESS, longest, scope.seconds)}


def hard_horizon(field: str, ask: Ask, scope: Scope, arrived: int, level: int) -> Inputs:
    """The cumulant is the subject on arrival, `level` its value a step before, and γ′ is 1 until the episode ends.

    `grace` is how long after the horizon the step may end, for its reading to be the one that counts.
    """
    (span, duration), constant = span_and_duration(field, ask, scope), scope.program.constant
    usual = scope.usual_seconds if span.is_seconds and scope.usual_seconds is not None else duration
    grace = scope.program.emit(Op.MULTIPLY, scope.program.emit(Op.MIN, duration, usual), constant(GRACE))
    inputs = {"cumulant": requiring(scope.program, arrived, level, duration), "gamma_next": constant(1.0)}
    return inputs | {
        "level": level,
        "duration": duration,
        "grace": grace,
        "horizon": constant(span.length),
        "truncated": scope.truncated,
    }


def requiring(program: Program, register: int, *others: int) -> int:
    """The register's value, or NaN unless the others are finite, so that the GVF then skips."""
    for other in others:
        register = program.emit(Op.ADD, register, program.emit(Op.MULTIPLY, other, program.constant(0.0)))
    return register


def bounded(compiler: Compiler, field: str, expression: object, low: float = -math.inf, high: float = math.inf) -> int:
    """Compiles one number. A constant outside the bounds is refused."""
    assert isinstance(expression, int | float | str)
    register = compiler.number(field, expression)
    value = compiler.program.value(register)
    if value is not None and not (math.isfinite(value) and low <= value <= high):
        raise expected(field, describe_bounds(low, high), expression)
    return register


def describe_bounds(low: float, high: float) -> str:
    if is_finite_number(high):
        return f"a number from {low:g} to {high:g}"
    return f"a number of at least {low:g}" if is_finite_number(low) else "a finite number"


def quoted(expression: object) -> str:
    return f"“{expression:g}”" if isinstance(expression, float) else f"“{expression}”"


def steps_in_words(steps: float) -> str:
    return "1 step" if round(steps) == 1 else f"{steps:,.0f} steps"


def span_in_words(ask: Ask) -> str:
    """A duration, such as 2s, stays as it was written."""
    assert ask.span is not None
    return str(ask.written_span) if ask.span.is_seconds else steps_in_words(ask.span.length)
