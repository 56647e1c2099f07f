"""What commands print. Results go to standard output, and progress to standard error if that is a terminal."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
import typer

from gvf.api.rendering.text import account_lines, printable


@contextmanager
def progress_bar(what: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the number of further rows done."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    clock = progress.TimeElapsedColumn() if total is None else progress.TimeRemainingColumn()
    columns = (what, progress.BarColumn(), progress.MofNCompleteColumn(), clock)
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(what, total=total)
        yield lambda done: bar.advance(task, done)


def print_json(result: Any) -> None:
    """NaN and infinity become null."""
    typer.echo(orjson.dumps(result, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY).decode())


def print_account(account: Mapping[str, Any]) -> None:
    typer.echo("\n".join(account_lines(account)))


def print_written(paths: Iterable[Path | None]) -> None:
    for path in filter(None, paths):
        typer.echo(printable(f"Wrote {path}."))
