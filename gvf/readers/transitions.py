"""From a log's rows to a horde's transitions.

A row holds a state, the action taken in it, that action's probability and reward, and whether it ended the
episode. So a transition takes those from one row, and its `next_obs` from the row below. The first row of the
log, and of each episode, gives a message with `next_obs` alone, which starts the stream.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gvf.actions import Actions
from gvf.errors import InvalidInput, expected, shown
from gvf.readers.cells import Cell, Numbers, seconds
from gvf.readers.chunks import Chunk
from gvf.readers.log import Log
from gvf.readers.options import Progress, Roles, flag
from gvf.readers.sensors import reward_has_its_role
from gvf.spec.models import HordeSpec, Signal
from gvf.spec.source import SpecSource, load_spec
from gvf.spec.validation import validate_spec

Transition = dict[str, Any]
_SELF_NAMED = ("action", "behavior_prob", "reward", "terminated", "truncated")


class Step(NamedTuple):
    transition: Transition
    row: int
    """The data row of its `next_obs`, counted from 1."""
    is_new_row: bool
    """False for the step that ends an episode, which has no row to arrive in and so repeats the last."""
    is_last: bool
    """No step goes on from its `next_obs`: the episode or the log ends there."""


class _Row(NamedTuple):
    obs: dict[str, Any]
    roles: dict[str, Any]


class Transitions:
    """Iterates over transition dicts, as often as needed. Columns are matched to the spec when it is made."""

    def __init__(
        self, log: Log, spec: SpecSource, roles: Roles | None = None, progress: Progress | None = None
    ) -> None:
        self.log, self.progress = log, progress
        self.spec = spec if isinstance(spec, HordeSpec) else validate_spec(load_spec(spec))
        self._actions = Actions(self.spec.actions)
        roles = roles or Roles()
        # A column that is named for a role has it, unless the spec takes it for a signal.
        free = [name for name in _SELF_NAMED if name not in self.spec.signals and name not in roles.columns.values()]
        named: dict[str, Any] = {
            n: n for n in free if not getattr(roles, n) and (n in log.columns or self.log.parts(n))
        }
        if reward_has_its_role(log, roles):
            named["reward"] = "reward"
        self.roles = replace(roles, **named)
        self._signals = {name: self._signal_columns(name, signal) for name, signal in self.spec.signals.items()}
        self._roles = {role: self._role_columns(role, name) for role, name in self.roles.columns.items()}

    def __iter__(self) -> Iterator[Transition]:
        return (step.transition for step in self.steps())

    def steps(self) -> Iterator[Step]:
        has_outcomes = bool(self.roles.action or self.roles.reward or self.roles.one_step)
        outcome: Transition | None = None
        for number, (row, following) in enumerate(itertools.pairwise(itertools.chain(self._rows(), [None])), 1):
            assert row is not None
            ending = self._ending(row, following, number)
            # The state after a truncation is not in the log, so that row's action cannot be learned from.
            has_last_step = ending == "terminated" and has_outcomes
            flags = {ending: True} if ending and not has_last_step else {}
            is_last = not has_last_step and (ending is not None or following is None)
            yield Step(self._arrival(outcome, row) | flags, number, True, is_last)
            outcome = None if is_last else self._outcome(row.roles, number)
            if has_last_step:
                yield Step(self._arrival(outcome, row) | {"terminated": True}, number, False, True)
                outcome = None

    def account(self, is_users_spec: bool = True) -> dict[str, Any]:
        """What was read of the log and what was left out, as plain data."""
        otherwise = "the spec does not use it" if is_users_spec else "as asked"
        signals, roles = (itertools.chain(*columns.values()) for columns in (self._signals, self._roles))
        account: dict[str, Any] = self.log.account(signals, roles, otherwise) | {"roles": self.roles.columns}
        clock = self.log.columns.get(self.spec.time) if isinstance(self.spec.time, str) else None
        if clock and clock.numbers and (clock.high - clock.low) / clock.numbers >= 1000 and not 1e9 < clock.low < 4e9:
            account["notes"].append(
                f"`time` is in seconds, and {shown(clock.name)} rises by over 1,000 a row. If it is in another unit, "
                f"divide it, as in time: obs[{clock.name!r}] / 1e9"
            )
        return account

    def located(self, error: InvalidInput, steps: Iterable[Step]) -> InvalidInput:
        """The engine's refusal of a batch of these steps, in terms of the log."""
        position, _, rest = str(error).removeprefix("transitions[").partition("].")
        if not position.isdigit():
            return error
        step, role = next(itertools.islice(steps, int(position), None)), rest.partition(":")[0]
        if role not in _SELF_NAMED:
            return InvalidInput(f"{self.log.path}: data row {step.row:,}: {rest.removeprefix('next_obs.')}")
        hint = "" if role in self._roles else f". Name its column with {flag(role)}"
        return InvalidInput(f"{self.log.path}: data row {step.row - step.is_new_row:,}: {rest}{hint}")

    def _arrival(self, outcome: Transition | None, row: _Row) -> Transition:
        outcome, obs = outcome or {}, row.obs
        if self.roles.reward == "reward" and self._signals.get("reward") == ["reward"]:
            # A row's reward follows its action, so as a signal it is seen on arriving in the next state.
            obs = obs | {"reward": outcome.get("reward", 0.0)}
        return {**outcome, "next_obs": obs}

    def _signal_columns(self, name: str, signal: Signal) -> list[str]:
        names = [f"{name}[{k}]" for k in range(signal.size or 0)] or [name]
        if signal.indices:
            names = self.log.parts(name) or names
        for column in (self.log.column(f"signals.{name}", part) for part in names):
            if not column.is_dated:
                self.log.check_numeric(column)
        return names

    def _role_columns(self, role: str, name: str) -> list[str]:
        names = [name]
        if role == "action" and not self._actions.names and name not in self.log.columns:
            names = self.log.parts(name) or names
        for column in (self.log.column(flag(role), part) for part in names):
            if not self._holds_labels(role):
                self.log.check_numeric(column)
        return names

    def _holds_labels(self, role: str) -> bool:
        return role == "episode" or (role == "action" and not self._actions.continuous)

    def _rows(self) -> Iterator[_Row]:
        for chunk in self.log.chunks():
            signals = {name: self._readings(chunk, name) for name in self._signals}
            roles = {role: self._role_values(chunk, role) for role in self._roles}
            for obs, values in zip(_by_row(signals, chunk.rows), _by_row(roles, chunk.rows), strict=True):
                yield _Row(obs, values)
            if self.progress:
                self.progress(chunk.rows)

    def _numbers(self, chunk: Chunk, names: list[str]) -> Numbers:
        numbers = np.full((chunk.rows, len(names)), np.nan)
        for k, name in enumerate(names):
            if name in chunk.cells:
                numbers[:, k], texts = self.log.cells.numbers(chunk.cells[name])
                for row in texts:
                    if (moment := seconds(chunk.cells[name][row])) is None:
                        field = f"{self.log.path}: column {shown(name)}"
                        raise expected(field, "an ISO 8601 date and time", chunk.cells[name][row])
                    numbers[row, k] = moment
        return numbers

    def _readings(self, chunk: Chunk, name: str) -> list[Any]:
        signal, numbers = self.spec.signals[name], self._numbers(chunk, self._signals[name])
        if signal.indices:
            return [row[~np.isnan(row)].tolist() for row in numbers]
        if signal.missing == "hold" and not signal.range:
            numbers[np.isinf(numbers)] = np.nan  # There is no range to clip it to.
        return list((numbers if signal.size else numbers[:, 0]).tolist())

    def _role_values(self, chunk: Chunk, role: str) -> list[Any]:
        names = self._roles[role]
        if self._holds_labels(role):
            return [self.label(cell, role) for cell in chunk.cells.get(names[0], [None] * chunk.rows)]
        numbers = self._numbers(chunk, names)
        if role == "action":
            return [None if np.isnan(row).all() else row.tolist() for row in numbers]
        return [None if math.isnan(number) else number for number in numbers[:, 0].tolist()]

    def label(self, cell: Cell, role: str) -> str | None:
        """2, 2.0 and "2" are one label. An action may be called `none`, which otherwise marks a missing cell."""
        text, number = str(cell).strip(), self.log.cells.number(cell)
        if number is None or (role == "action" and cell is not None and text in self._actions.worth):
            return text
        return None if math.isnan(number) else str(int(number)) if number.is_integer() and number < 2**53 else text

    def _ending(self, row: _Row, following: _Row | None, number: int) -> str | None:
        for role in ("terminated", "truncated"):
            if row.roles.get(role) not in (None, 0, 1):
                raise expected(f"{self.log.path}: data row {number:,}: {role}", "true, false, 1 or 0", row.roles[role])
            if row.roles.get(role):
                return role
        if self.roles.episode and (following is None or following.roles["episode"] != row.roles["episode"]):
            # Where the log says which episodes terminated, the others were cut short.
            return "truncated" if self.roles.terminated else "terminated"
        return "terminated" if self.roles.one_step else None

    def _outcome(self, values: Mapping[str, Any], number: int) -> Transition:
        outcome = {role: values[role] for role in ("action", "behavior_prob", "reward") if values.get(role) is not None}
        if "action" in outcome and self._actions.size:
            self._actions.read(f"{self.log.path}: data row {number:,}: action", outcome["action"])
        return outcome


def _by_row(columns: Mapping[str, list[Any]], rows: int) -> Iterator[dict[str, Any]]:
    values = zip(*columns.values(), strict=True) if columns else itertools.repeat((), rows)
    return (dict(zip(columns, row, strict=True)) for row in values)
