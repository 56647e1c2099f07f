"""What GVFs ask of the observer, so that it need not be made again for one that asks nothing new."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from gvf.spec.clock import values_in
from gvf.spec.feedback import uses_in_gvfs
from gvf.spec.models import GvfSpec, HordeSpec
from gvf.spec.policies import SearchedPolicy
from gvf.spec.screening import conditions_of, is_screened, screening_of, tested_parts

_Key = tuple[Any, ...]
_OF_LAYOUT = ("screened", "reads", "follows")


class Demands:
    """Each has a key and a level, and the observer heeds only the highest level of each key."""

    def __init__(self, spec: HordeSpec) -> None:
        self._spec, self._is_screen_on = spec, screening_of(spec).is_on
        self._askers: dict[_Key, dict[float, dict[str, GvfSpec]]] = {}
        self.change(spec.gvfs, ())

    def change(self, added: Iterable[GvfSpec], removed: Iterable[GvfSpec]) -> set[_Key]:
        """Returns the keys whose highest level has changed."""
        changed = set()
        for gvf in added:
            for key, level in set(self._of(gvf)):
                levels = self._askers.setdefault(key, {})
                if level not in levels and (not levels or level > max(levels)):
                    changed.add(key)
                levels.setdefault(level, {})[gvf.name] = gvf
        for gvf in removed:
            for key, level in set(self._of(gvf)):
                levels = self._askers[key]
                del levels[level][gvf.name]
                if not levels[level]:
                    if level == max(levels):
                        changed.add(key)
                    del levels[level]
        return changed

    def deciding(self) -> list[GvfSpec]:
        """A few GVFs that ask as much as all of them do."""
        return [next(iter(levels[max(levels)].values())) for levels in self._askers.values() if levels]

    def _of(self, gvf: GvfSpec) -> Iterator[tuple[_Key, float]]:
        spec = self._spec
        yield ("screened", is_screened(gvf, spec)), 0.0
        yield from ((("reads", use.name), 0.0) for use in uses_in_gvfs(spec, [gvf]))
        if isinstance(spec.policies.get(gvf.policy or ""), SearchedPolicy):
            yield ("follows", gvf.policy), 0.0
        if not self._is_screen_on:
            return
        if isinstance(gvf.cumulant, str):
            yield from ((("summed", value), 0.0) for value in self._values(gvf.cumulant))
        for condition in conditions_of(gvf, spec):
            for expression, above, below in tested_parts(condition, spec):
                for side, level in (("above", above), ("below", -below)):
                    if not math.isnan(level):
                        yield from (((side, value), level) for value in self._values(expression))

    def _values(self, expression: str) -> list[tuple[str, int | None]]:
        return [(name, k) for name, positions in values_in(expression, self._spec).items() for k in positions or [None]]


def moves_values(changed: Iterable[_Key]) -> bool:
    """Whether it changes what a state holds, and not only what the screen expects."""
    return any(key[0] in _OF_LAYOUT for key in changed)
