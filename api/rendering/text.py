"""Words that the terminal, the report and a starter spec share."""

from collections.abc import Mapping
from typing import Any

_NAMES_LISTED = 12


def printable(text: str) -> str:
    """A user's text, without the control characters that a terminal would obey."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def account_lines(account: Mapping[str, Any]) -> list[str]:
    """`Transitions.account()` in words."""
    lines = [f"Read {account['rows']:,} rows of {account['file']}."]
    lines += [f"Column {column} is read as {role}." for role, column in account["roles"].items()]
    by_reason: dict[str, list[str]] = {}
    for column, reason in account["columns_left_out"].items():
        by_reason.setdefault(reason, []).append(column)
    lines += [f"Left out ({reason}): {', '.join(columns)}" for reason, columns in by_reason.items()]
    for rows in account["rows_left_out"]:
        first = f": {rows['first']}" if rows["first"] else ""
        lines.append(f"Left out {rows['count']:,} row(s) ({rows['reason']}){first}")
    if missing := [f"{column} ({count:,})" for column, count in account["missing"].items()]:
        more = f" and {len(missing) - _NAMES_LISTED:,} more columns" if len(missing) > _NAMES_LISTED else ""
        lines.append(f"Missing readings hold the last value: {', '.join(missing[:_NAMES_LISTED])}{more}")
    return [printable(line) for line in (*lines, *account["notes"])]
