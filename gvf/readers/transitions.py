"""From a log's rows to a horde's transitions, in columns.

A row holds a state, the action taken in it, that action's probability and reward, and whether it ended the
episode. So a transition takes those from one row, and its `next_obs` from the stream's next row. The first row of a
stream, and of each episode, gives a message with `next_obs` alone.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gvf.actions import Actions
from gvf.errors import InvalidInput, expected, shown
from gvf.readers.action_columns import columns_named, columns_under
from gvf.readers.cells import Mask, Numbers, Positions
from gvf.readers.chunks import rows_at_once
from gvf.readers.lerobot import episode_ends, outcome_column, outcome_columns
from gvf.readers.log import Log
from gvf.readers.options import Progress, flag
from gvf.readers.readings import Readings
from gvf.readers.sensors import reward_has_its_role
from gvf.readers.spec_time import time_notes
from gvf.rows import STAMP
from gvf.spec.models import HordeSpec
from gvf.spec.source import SpecSource, load_spec
from gvf.spec.stamps import takes_stamps
from gvf.spec.topics import UNAVAILABLE
from gvf.spec.validation import validate_spec

Transition = dict[str, Any]
_SELF_NAMED = ("action", "behavior_prob", "reward", "terminated", "truncated")


@dataclass
class Messages:
    """Transitions, each array having a row for each. A number that the log does not give is NaN."""

    position: Positions
    """In the log, of the row that `readings` are from."""
    previous: Positions
    """That of the row from which a step leads here, or -1."""
    stream: Positions
    readings: dict[str, Numbers]
    """By signal, each [messages, values]."""
    is_held: dict[str, Mask]
    """Alike: where the log has no new reading."""
    action: Numbers
    """[messages, the size of an action]. A named action is its worth."""
    behavior_prob: Numbers
    reward: Numbers
    terminated: Mask
    truncated: Mask
    is_last: Mask
    """No step goes on from here: the episode or the stream ends."""
    stamps: Numbers | None = None
    """Unix times, for a spec with a rate."""

    @property
    def is_new_row(self) -> Mask:
        """False for the step that ends an episode, which has no row to arrive in and so repeats the last."""
        return np.asarray(self.previous != self.position)


class Transitions:
    """Can be gone through as often as needed. Columns are matched to the spec when it is made."""

    def __init__(self, log: Log, spec: SpecSource, progress: Progress | None = None) -> None:
        self.log, self.progress = log, progress
        self.spec = spec if isinstance(spec, HordeSpec) else validate_spec(load_spec(spec))
        self.actions, roles = Actions(self.spec.actions), log.roles
        # A column that is named for a role has it, unless the spec takes it for a signal.
        free = [name for name in _SELF_NAMED if name not in self.spec.signals and name not in roles.columns.values()]
        named: dict[str, Any] = {n: n for n in free if not getattr(roles, n) and (n in log.columns or log.parts(n))}
        action_columns = self._find_actions() if "action" in free and not (roles.action or "action" in named) else []
        if action_columns:
            named["action"] = ",".join(action_columns)
        if reward_has_its_role(log, has_actions=bool(action_columns)):
            named["reward"] = "reward"
        elif not (roles.reward or "reward" in named) and (earned := outcome_column(log, "next.reward")):
            named["reward"] = earned
        self.roles = replace(roles, **named)
        self._readings = Readings(log, self.spec)
        self._stamps = log.stamps() if takes_stamps(self.spec) else None
        self._lacks_dates = takes_stamps(self.spec) and bool(self.spec.time_zone) and self._stamps is None
        if self._lacks_dates:
            self._stamps = np.full(log.rows, np.nan)  # A horde with a `time_zone` must be told that they are not known.
        self._roles = {role: self._role_columns(role, name) for role, name in self.roles.columns.items()}
        self.previous = log.previous()
        """By position: that of the row from which a step leads here, or -1."""
        self._is_final = np.ones(log.rows, bool)
        self._is_final[self.previous[self.previous >= 0]] = False
        self._terminates, self._truncates = self._endings()
        self.previous[(self._terminates | self._truncates)[self.previous]] = -1
        self._worths = self._action_worths() if "action" in self._roles and self.actions.names else None

    def __iter__(self) -> Iterator[Transition]:
        """As one stream: each of the log's in turn."""
        for messages in self.batches(rows_at_once(len(self.log.columns)), in_turn=True):
            yield from self.as_dicts(messages)

    def batches(self, size: int, in_turn: bool = False) -> Iterator[Messages]:
        """Of `size` rows each."""
        streams, latest = self.log.streams, self._readings.nothing_yet()
        order = np.argsort(streams.codes, kind="stable") if in_turn and streams else None
        for start in range(0, self.log.rows, size):
            positions = np.arange(start, min(start + size, self.log.rows))
            yield self._messages(positions if order is None else order[positions], latest)
            if self.progress:
                self.progress(len(positions))

    def as_dicts(self, messages: Messages) -> list[Transition]:
        columns: dict[str, list[Any]] = {}
        for name, values in messages.readings.items():
            signal = self.spec.signals[name]
            if signal.indices:
                columns[name] = [row[~np.isnan(row)].tolist() for row in values]
            else:
                if self.log.recorded and (is_unavailable := np.isinf(values)).any():
                    values = np.where(is_unavailable, UNAVAILABLE, values.astype(object))
                columns[name] = (values if signal.size else values[:, 0]).tolist()
        if messages.stamps is not None:
            columns[STAMP] = [None if math.isnan(stamp) else stamp for stamp in messages.stamps.tolist()]
        rows = zip(*columns.values(), strict=True) if columns else itertools.repeat((), len(messages.position))
        transitions: list[Transition] = [{"next_obs": dict(zip(columns, row, strict=True))} for row in rows]
        for k in np.flatnonzero(~np.isnan(messages.action).all(axis=1)).tolist():
            action = messages.action[k].tolist()
            transitions[k]["action"] = (
                self.actions.names[self.actions.position[action[0]]] if self.actions.names else action
            )
        for role, values in (("behavior_prob", messages.behavior_prob), ("reward", messages.reward)):
            for transition, value in zip(transitions, values.tolist(), strict=True):
                if not math.isnan(value):
                    transition[role] = value
        for role, flags in (("terminated", messages.terminated), ("truncated", messages.truncated)):
            for k in np.flatnonzero(flags).tolist():
                transitions[k][role] = True
        return transitions

    def check_has_actions(self) -> None:
        """For a spec with a `model`, which passes over a step with no action, and so would learn nothing."""
        columns = self._roles.get("action", ())
        if self._worths is not None:
            has_any = bool(np.isfinite(self._worths).any())
        else:
            has_any = bool(columns) and any(np.isfinite(block).any() for block in self.log.sheet.blocks(columns))
        if self.actions.size and not has_any:
            cure = "Say where they are with `action_from`" if self.log.recorded else "Name their column with --action"
            raise InvalidInput(f"{self.log.path}: the spec's `model` learns from actions, and the log has none. {cure}")

    def account(self, is_users_spec: bool = True) -> dict[str, Any]:
        """What was read of the log and what was left out, as plain data."""
        otherwise = "the spec does not use it" if is_users_spec else "as asked"
        signals, roles = (itertools.chain(*columns.values()) for columns in (self._readings.columns, self._roles))
        is_stamped = self._stamps is not None and not self._lacks_dates
        stamped = self.log.clock.columns if self.log.clock and is_stamped else []
        account = self.log.account(signals, [*roles, *stamped], otherwise)
        left_out = account["columns_left_out"]
        left_out |= {name: "it follows the row's action" for name in outcome_columns(self.log) if name in left_out}
        account["notes"] += time_notes(self.log, self.spec, self._lacks_dates)
        return account | {"roles": {} if self.log.recorded else self.roles.columns}

    def located(self, error: InvalidInput, messages: Messages | None = None) -> InvalidInput:
        """The engine's refusal of one of these messages, or of all that iterating gives, in terms of the log."""
        index, _, rest = str(error).removeprefix("transitions[").partition("].")
        if not index.isdigit():
            return error
        batches = [messages] if messages else self.batches(rows_at_once(len(self.log.columns)), in_turn=True)
        pairs = (pair for batch in batches for pair in zip(batch.position, batch.previous, strict=True))
        (position, previous), role = next(itertools.islice(pairs, int(index), None)), rest.partition(":")[0]
        if role not in _SELF_NAMED:
            rest = rest.removeprefix("next_obs.")
            column = self.log.columns.get(rest.partition(": ")[0])
            hint = (
                ". A sentinel counts as missing, unless you give --keep-sentinels"
                if column and column.sentinels
                else ""
            )
            return InvalidInput(f"{self._row(position)}: {rest}{hint}")
        cure = "Say where it is with `action_from`" if self.log.recorded else f"Name its column with {flag(role)}"
        is_curable = role not in self._roles and (role == "action" or not self.log.recorded)
        return InvalidInput(f"{self._row(max(previous, 0))}: {rest}{f'. {cure}' if is_curable else ''}")

    def _row(self, position: int) -> str:
        return f"{self.log.path}: data row {self.log.order[position] + 1:,}"

    def _find_actions(self) -> list[str]:
        """Where no flag names them, and no column is called `action`."""
        taken = {*self.spec.signals, *self.log.roles.columns.values()}
        if not self.actions.size:
            return [name for name in columns_under(self.log, "action") if name not in taken]
        nested = columns_named(self.log, [f"action.{label}" for label in self.actions.dimensions], taken)
        return nested or columns_named(self.log, list(self.actions.dimensions), taken)

    def _role_columns(self, role: str, name: str) -> list[str]:
        names = [name]
        if role == "action" and not self.actions.names and name not in self.log.columns:
            names = self.actions.arranged(columns_under(self.log, name) or names)
        columns = [self.log.column(flag(role), part) for part in names]
        if role != "episode" and (role != "action" or self.actions.continuous):
            for column in columns:
                self.log.check_numeric(column)
        if role == "action" and self.actions.continuous and len(names) != self.actions.size:
            raise InvalidInput(f"--action: expected {self.actions.size} column(s), as in the spec, got {shown(names)}")
        return [column.name for column in columns]

    def _flags(self, role: str) -> Mask:
        if role not in self._roles:
            return np.zeros(self.log.rows, bool)
        values = np.nan_to_num(self.log.sheet.column(self._roles[role][0])[self.log.order])
        for position in np.flatnonzero((values != 0) & (values != 1))[:1]:
            raise expected(f"{self._row(position)}: {role}", "true, false, 1 or 0", values[position].item())
        return np.asarray(values == 1)

    def _endings(self) -> tuple[Mask, Mask]:
        log, terminates = self.log, self._flags("terminated")
        truncates = self._flags("truncated") & ~terminates
        ends = np.full(log.rows, self.roles.one_step)
        if self.roles.episode:
            episodes, follows = log.sheet.labels(self._roles["episode"][0]).codes[log.order], self.previous >= 0
            ends = self._is_final.copy()
            ends[self.previous[follows]] = episodes[self.previous[follows]] != episodes[follows]
        # Where the log says which episodes terminated, the others were cut short.
        if not self.roles.one_step and (self.roles.terminated or log.ends_by_truncation or not self.roles.episode):
            if outcome_columns(log) and not self.roles.terminated:
                ends, terminates = episode_ends(log, self.previous, ends)
                terminates &= ~truncates
            truncates, ends = truncates | ends, np.zeros(log.rows, bool)
        terminates |= (ends | self.roles.one_step) & ~truncates
        return terminates, (truncates | log.breaks | (self._is_final & (log.streams is not None))) & ~terminates

    def _action_worths(self) -> Numbers:
        """By position. An action may be called `none`, which otherwise marks a missing cell."""
        labels = self.log.sheet.labels(self._roles["action"][0])
        codes, worths = labels.codes[self.log.order], np.full(len(labels.names), np.nan)
        is_used = self._terminates | ~(self._truncates | self._is_final)
        for code, first in zip(*np.unique(codes[is_used], return_index=True), strict=True):
            label = labels.names[code]
            if label in self.actions.worth or not self.log.cells.is_missing(label):
                (worths[code],) = self.actions.read(f"{self._row(np.flatnonzero(is_used)[first])}: action", label)
        return worths[codes]

    def _messages(self, positions: Positions, latest: Numbers) -> Messages:
        # The state after a truncation is not in the log, so that row's action cannot be learned from.
        has_outcomes = bool(self.roles.action or self.roles.reward or self.roles.one_step)
        position = np.repeat(positions, 1 + (self._terminates[positions] & has_outcomes))
        is_repeat = np.append(False, np.diff(position) == 0)
        is_end = np.append(~is_repeat[1:], True)
        previous = np.where(is_repeat, position, self.previous[position])
        terminated, truncated = self._terminates[position] & is_end, self._truncates[position]
        readings, is_held = self._readings.take(position, latest, previous)
        reward = self._outcomes("reward", previous, 1)[:, 0]
        if (name := self.roles.reward) and self._readings.columns.get(name) == [name]:
            # A row's reward follows its action, so as a signal it is seen on arriving in the next state.
            readings[name] = np.nan_to_num(reward)[:, None]
        return Messages(
            position,
            previous,
            self.log.streams.codes[position] if self.log.streams else np.zeros(len(position), np.int64),
            readings,
            is_held,
            self._outcomes("action", previous, self.actions.size),
            self._outcomes("behavior_prob", previous, 1)[:, 0],
            reward,
            terminated,
            truncated,
            terminated | truncated | (self._is_final[position] & is_end),
            None if self._stamps is None else self._stamps[position],
        )

    def _outcomes(self, role: str, previous: Positions, size: int) -> Numbers:
        if role not in self._roles or not size:
            return np.full((len(previous), size), np.nan)
        if role == "action" and self._worths is not None:
            values = self._worths[previous, None]
        else:
            values = self.log.sheet.numbers(self._roles[role], self.log.order[previous])
        return np.where(previous[:, None] >= 0, values, np.nan)
