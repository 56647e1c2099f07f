"""Words that the terminal, the report and a starter spec share."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

_NAMES_LISTED, _CHARACTERS_LISTED = 12, 160
# Each unit, its length, and the least that is said in it.
_DURATIONS = (("days", 86_400, 172_800), ("h", 3600, 3600), ("min", 60, 60), ("s", 1, 1))


def printable(text: str) -> str:
    """A user's text, without the control characters that a terminal would obey."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def listed(names: Sequence[str]) -> str:
    lengths = itertools.accumulate(map(len, names[:_NAMES_LISTED]))
    count = max(sum(length <= _CHARACTERS_LISTED for length in lengths), 1)
    return ", ".join(names[:count]) + (f" and {len(names) - count:,} more" if len(names) > count else "")


def _gathered(columns: Sequence[str]) -> list[str]:
    """A message's header, and a run of an array's elements, each as one name."""
    names = []
    for array, group in itertools.groupby(columns, key=lambda name: re.sub(r"\[\d+\]$", "[…]", name)):
        elements = list(group)
        names += [f"{len(elements):,} of {array}"] if len(elements) > 2 else elements
    return list(dict.fromkeys(re.sub(r"(?<=\.header)\.(seq|stamp)\b.*", "", name) for name in names))


def duration(seconds: float, digits: int = 3) -> str:
    unit, length = next(((u, length) for u, length, least in _DURATIONS if seconds >= 0.9995 * least), ("ms", 1e-3))
    return f"{float(f'{seconds / length:.{digits}g}'):,g} {unit}"


def account_lines(account: Mapping[str, Any]) -> list[str]:
    """`Transitions.account()` in words."""
    lines = [f"Read {account['rows']:,} rows of {account['file']}.", *_clock_lines(account["clock"])]
    lines += [f"Column {column} is read as {role}." for role, column in account["roles"].items()]
    lines += account["notes"]
    by_reason: dict[str, list[str]] = {}
    for column, reason in account["columns_left_out"].items():
        by_reason.setdefault(reason, []).append(column)
    lines += [f"Left out ({reason}): {listed(_gathered(columns))}" for reason, columns in by_reason.items()]
    for rows in account["rows_left_out"]:
        first = f": {rows['first']}" if rows["first"] else ""
        lines.append(f"Left out {rows['count']:,} row(s) ({rows['reason']}){first}")
    if missing := [f"{column} ({count:,})" for column, count in account["missing"].items()]:
        lines.append(f"Missing readings hold the last value: {listed(missing)}")
    return list(map(printable, lines))


def _clock_lines(clock: Mapping[str, Any] | None) -> Iterator[str]:
    if not clock or not clock["step"]:
        return
    if not clock["columns"]:
        yield f"A row is a step of {clock['written_as']}, at a rate of {1 / clock['step']:.4g} Hz (--rate)."
    else:
        how = "taken as seconds (--time-unit)" if clock["is_assumed"] else f"in {clock['written_as']}"
        yield f"The clock is {', '.join(clock['columns'])}, {how}. Rows are {duration(clock['step'])} apart."
