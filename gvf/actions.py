"""A horde's action space: how an action is written in a transition, and what it is worth in an expression."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from gvf.errors import InvalidInput, expected, shown, unknown
from gvf.spec.actions import ContinuousActions, DeclaredActions, NamedActions
from gvf.spec.fields import is_finite_number

_T = TypeVar("_T")


class Actions:
    def __init__(self, declared: DeclaredActions | None) -> None:
        self.names = declared if isinstance(declared, list) else []
        """Those of discrete actions."""
        self.labels: list[str] = []
        """For each number of a continuous action: its name, or else such as `action[0]`."""
        self.ranges: list[tuple[float, float] | None] = []
        """For each number of a continuous action: its low and high, where they are declared."""
        if isinstance(declared, NamedActions):
            self.labels = list(declared.root)
            self.ranges = [(one.range[0], one.range[1]) if one.range else None for one in declared.root.values()]
        elif isinstance(declared, ContinuousActions):
            self.labels, self.ranges = [f"action[{k}]" for k in range(declared.size)], [None] * declared.size
        self.continuous = bool(self.labels)
        self.dimensions = {label: k for k, label in enumerate(self.labels) if isinstance(declared, NamedActions)}
        """Where each named continuous action is among the numbers. It is empty for any other actions."""
        self.size = len(self.labels) or min(len(self.names), 1)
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

    def written(self, numbers: Sequence[float]) -> str | int | list[float] | dict[str, float]:
        """The inverse of `read`: an action as users are given it."""
        if not self.continuous:
            return self.as_declared(self.position[numbers[0]])
        return dict(zip(self.labels, numbers, strict=True)) if self.dimensions else list(numbers)

    def read(self, field: str, action: Any) -> list[float]:
        if self.continuous:
            return self._read_numbers(field, action)
        if isinstance(action, str) and action in self.worth:
            return [self.worth[action]]
        if is_finite_number(action) and action in self.position:
            return [float(action)]
        raise InvalidInput(f"{field}: {unknown('action', action, self.names)}")

    def check_ranges(self, field: str, numbers: Sequence[float]) -> None:
        """For an action that is asked about. One that was taken is a fact, wherever it lies."""
        for label, bounds, number in zip(self.labels, self.ranges, numbers, strict=False):
            if bounds and not bounds[0] <= number <= bounds[1]:
                raise expected(f"{field}.{label}", f"a number in its range, {bounds[0]:g} to {bounds[1]:g}", number)

    def in_order(self, field: str, by_name: Mapping[str, _T]) -> list[_T]:
        """One value for each named continuous action."""
        if not self.dimensions:
            raise expected(field, f"a list of {self.size}, since the spec's `actions` have no names", by_name)
        if by_name.keys() != self.dimensions.keys():
            for name in by_name:
                if name not in self.dimensions:
                    raise InvalidInput(f"{field}: {unknown('action', name, self.labels)}")
            missing = next(label for label in self.labels if label not in by_name)
            raise InvalidInput(f"{field}: expected a value for every action, got none for {shown(missing)}")
        return [by_name[label] for label in self.labels]

    def arranged(self, paths: Sequence[str]) -> list[str]:
        """Columns or fields in the actions' order: by name if they end in the actions' names, or else as given."""
        named = {path: label for path in paths for label in self.dimensions if f".{path}".endswith(f".{label}")}
        named |= {path: path for path in paths if path in self.dimensions}
        by_label = {label: path for path, label in named.items()}
        is_named = bool(by_label) and len(by_label) == len(paths) == self.size
        return [by_label[label] for label in self.labels] if is_named else list(paths)

    def _read_numbers(self, field: str, action: Any) -> list[float]:
        if isinstance(action, dict):
            numbers = self.in_order(field, action)
        else:
            numbers = action if isinstance(action, list) else [action]
        if len(numbers) == self.size and all(map(is_finite_number, numbers)):
            return [float(number) for number in numbers]
        if not self.dimensions:
            raise expected(field, f"a list of {self.size} finite number(s)", action)
        if len(numbers) != self.size:
            raise expected(field, f"a number for each of {shown(self.labels)}, by name or as a list", action)
        wrong = next(k for k, number in enumerate(numbers) if not is_finite_number(number))
        raise expected(f"{field}.{self.labels[wrong]}", "a finite number", numbers[wrong])
