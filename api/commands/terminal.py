"""What commands print. Results go to standard output, and progress to standard error if that is a terminal."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import orjson
import typer

_NAMES_LISTED = 12


@contextmanager
def progress_bar(what: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the number of further rows done."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (what, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(what, total=total)
        yield lambda done: bar.advance(task, done)


def print_json(result: Any) -> None:
    """NaN and infinity become null."""
    typer.echo(orjson.dumps(result, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY).decode())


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


def print_account(account: Mapping[str, Any]) -> None:
    typer.echo("\n".join(account_lines(account)))
