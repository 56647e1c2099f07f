"""`simulate`. It shares nothing that the horde changes, so any thread may run it."""

from collections.abc import Iterator, Mapping, Sequence
from operator import methodcaller
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gvf.engine.answering.details import reason
from gvf.engine.answering.origin import Origin
from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.intake.plans import read_plans
from gvf.learners.kernel import Floats
from gvf.learners.model.outlook import Courses
from gvf.learners.scoring import doubts

# Plans are followed together, padded to the longest, unless that would stretch one by more than this factor.
_MOST_PADDING = 2


class Simulation:
    """Making one checks the request, and refuses all that will be refused."""

    def __init__(self, origin: Origin, request: Mapping[str, Any]) -> None:
        self._origin, self._compiled = origin, origin.compiled
        self._plans, self._signals, self._told = read_plans(request, origin.compiled, origin.future, origin.pace)
        self._columns = np.array([k for name in self._signals for k in self._compiled.model_columns[name]], np.int64)

    def answers(self) -> Iterator[dict[str, Any]]:
        """One for each plan, in order. This is the slow part, and may wait for a fit."""
        courses: dict[int, Courses] = {}
        for group in _groups([len(plan) for plan in self._plans]):
            followed = self._follow([self._plans[k] for k in group])
            for row, k in enumerate(group):
                courses[k] = Courses._make(table[row, : len(self._plans[k])] for table in followed)
        for k in range(len(self._plans)):
            yield self._answer(courses[k])

    def _follow(self, plans: Sequence[Floats]) -> Courses:
        consult, steps = self._origin.consult, max(map(len, plans))
        if consult is None:
            nothing = np.full((len(plans), steps, len(self._columns)), np.nan)
            return Courses(nothing, nothing, nothing, np.full((len(plans), steps), float(doubts.NO_ANSWER)))
        padded = np.empty((len(plans), steps, plans[0].shape[1]))
        for row, plan in zip(padded, plans, strict=True):
            row[: len(plan)], row[len(plan) :] = plan, plan[-1]
        courses: Courses = consult(methodcaller("follow", padded, self._told[:steps], self._columns))
        return courses

    def _answer(self, course: Courses) -> dict[str, Any]:
        """Takes the tables of one plan."""
        is_refused = course.doubt >= doubts.NO_ANSWER
        is_none = is_refused | ~np.isfinite(course.value).all(axis=1)
        doubt = np.where(is_none & ~is_refused, doubts.NOT_COMPUTABLE, course.doubt)
        tables = {"value": course.value, "low": course.low, "high": course.high}
        signals, start = {}, 0
        for name in self._signals:
            size = len(self._compiled.model_columns[name])
            own = slice(start, start + size) if is_vector(self._compiled, name) else start
            signals[name] = {key: _listed(table[:, own], is_none) for key, table in tables.items()}
            start += size
        doubted = doubt[doubt != doubts.NONE]
        return {
            "signals": signals,
            "trust": np.select([is_none, doubt != doubts.NONE], ["none", "weak"], "good").tolist(),
            "reason": (self._origin.obstacle or reason(self._compiled, float(doubted[0]))) if len(doubted) else None,
        }


def is_vector(compiled: CompiledSpec, name: str) -> bool:
    """Whether a simulated signal's value is a list, as that of one with `size: 1` is."""
    declared = compiled.spec.signals.get(name)
    return len(compiled.model_columns[name]) > 1 or bool(declared and declared.size)


def _groups(lengths: Sequence[int]) -> list[list[int]]:
    """The numbers of the plans that are of about one length."""
    groups: list[list[int]] = []
    for k in sorted(range(len(lengths)), key=lambda k: -lengths[k]):
        if not groups or _MOST_PADDING * lengths[k] < lengths[groups[-1][0]]:
            groups.append([])
        groups[-1].append(k)
    return groups


def _listed(numbers: Floats, is_none: NDArray[np.bool_]) -> list[Any]:
    is_null = ~np.isfinite(numbers)
    is_null[is_none] = True
    listed = numbers.astype(object)
    listed[is_null] = None
    return list(listed.tolist())
