"""Which GVFs belong together on the dashboard: the cases of one question, and the horizons of one curve."""

import ast
import functools
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from weakref import WeakKeyDictionary

from gvf.engine.compiled.spec import CompiledSpec
from gvf.expressions.syntax import ExpressionError, parse
from gvf.spec.asks import Ask, Rate, Span
from gvf.spec.models import GvfSpec, HordeSpec

# So that 0.3s and 3 steps at 10 Hz are one horizon, whatever their last bits.
_DIGITS = 12


class Catalogue:
    """A GVF is given by its place in the spec."""

    def __init__(self, spec: HordeSpec) -> None:
        self._spec = spec
        self._normal = functools.cache(_normal_form)
        self.watched_first = sorted(range(len(spec.gvfs)), key=lambda k: not spec.gvfs[k].watch)
        self._cases: dict[Hashable, list[int]] = defaultdict(list)
        self._curves: dict[Hashable, dict[float, int]] = defaultdict(dict)
        for place, gvf in enumerate(spec.gvfs):
            self._cases[self.question(gvf)].append(place)
            if gvf.ask and gvf.ask.value is not None and (span := self.span(gvf.ask)):
                self._curves[self._normal(gvf.ask.value), gvf.policy, span.is_seconds].setdefault(span.length, place)

    def question(self, gvf: GvfSpec) -> Hashable:
        """What the GVF asks, apart from its policy and from how that is spelled."""
        return self._asked(gvf.ask) if gvf.ask else (gvf.cumulant, gvf.gamma, gvf.terminal, None)

    def cases(self, gvf: GvfSpec) -> list[int]:
        """The GVFs that ask its question, under whatever policy."""
        return self._cases[self.question(gvf)]

    def asking(self, ask: Ask) -> list[int]:
        return self._cases.get(self._asked(ask), [])

    def horizons(self, subject: float | str, policy: str | None, in_seconds: bool) -> list[tuple[float, int]]:
        """Each horizon at which the subject's value is asked for, nearest first, with its GVF."""
        return sorted(self._curves.get((self._normal(subject), policy, in_seconds), {}).items())

    def span(self, ask: Ask) -> Span | None:
        """In seconds, wherever the spec's rate makes steps and seconds the same thing."""
        span, time = ask.span, self._spec.time
        if span is None:
            return None
        if isinstance(time, Rate) and not span.is_seconds:
            span = Span(span.length / time.rate, True)
        return span._replace(length=float(f"{span.length:.{_DIGITS}g}"))

    def _asked(self, ask: Ask) -> Hashable:
        return ask.form, self._normal(ask.subject), self.span(ask)


_catalogues: WeakKeyDictionary[CompiledSpec, Catalogue] = WeakKeyDictionary()


def catalogue_of(compiled: CompiledSpec) -> Catalogue:
    if compiled not in _catalogues:
        _catalogues[compiled] = Catalogue(compiled.spec)
    return _catalogues[compiled]


def _normal_form(subject: float | str) -> float | str:
    """`x>1` and `x > 1` are one subject."""
    if isinstance(subject, str) and not subject.isidentifier():
        with suppress(ExpressionError):  # A signal's name need not be an expression.
            return ast.unparse(parse(subject))
    return subject
