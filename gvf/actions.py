"""A horde's action space: how an action is written in a transition, and what it is worth in an expression."""

import re
from collections import Counter
from typing import Any

from gvf.errors import InvalidInput, expected, shown, unknown
from gvf.spec.fields import is_finite_number
from gvf.spec.models import ContinuousActions


class Actions:
    def __init__(self, declared: list[str] | ContinuousActions | None) -> None:
        self.names = declared if isinstance(declared, list) else []
        self.continuous = isinstance(declared, ContinuousActions)
        self.size = declared.size if isinstance(declared, ContinuousActions) else min(len(self.names), 1)
        """How many numbers an action takes: 0 where the horde has no actions."""
        # Actions that are all named by whole numbers, such as [-1, 0, 1], are worth those numbers.
        self._numbered = numbered = all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", name) for name in self.names)
        self.worth = {name: float(name if numbered else k) for k, name in enumerate(self.names)}
        self.position = {worth: k for k, worth in enumerate(self.worth.values())}
        for name, count in Counter(self.names).items():
            if count > 1:
                raise InvalidInput(f"actions: {shown(name)} is given {count} times; names must differ")

    def as_declared(self, position: int) -> str | int:
        return int(self.names[position]) if self._numbered else self.names[position]

    def read(self, field: str, action: Any) -> list[float]:
        if self.continuous:
            numbers = action if isinstance(action, list) else [action]
            if len(numbers) != self.size or not all(map(is_finite_number, numbers)):
                raise expected(field, f"a list of {self.size} finite number(s)", action)
            return [float(number) for number in numbers]
        if isinstance(action, str) and action in self.worth:
            return [self.worth[action]]
        if is_finite_number(action) and action in self.position:
            return [float(action)]
        raise InvalidInput(f"{field}: {unknown('action', action, self.names)}")
