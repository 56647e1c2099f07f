"""What commands print. Results go to standard output, and progress to standard error if that is a terminal."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson
import typer

from gvf.api.rendering.text import account_lines, printable

if TYPE_CHECKING:
    from rich.progress import Progress

_displays: "list[Progress]" = []


@contextmanager
def progress_bar(what: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the number of further rows done. A bar begun meanwhile shows beneath this one."""
    from rich import progress
    from rich.console import Console

    with ExitStack() as stack:
        if not _displays:
            console = Console(stderr=True)
            clock = progress.TimeElapsedColumn() if total is None else progress.TimeRemainingColumn()
            columns = ("{task.description}", progress.BarColumn(), progress.MofNCompleteColumn(), clock)
            display = progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
            _displays.append(stack.enter_context(display))
            stack.callback(_displays.remove, display)
        else:
            display = _displays[0]
        task = display.add_task(what, total=total)
        stack.callback(display.remove_task, task)
        yield lambda done: display.advance(task, done)


def compiling_bar() -> AbstractContextManager[Callable[[int], None]]:
    return progress_bar("Compiling kernels, for this first run only")


def print_json(result: Any) -> None:
    """NaN and infinity become null."""
    typer.echo(orjson.dumps(result, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY).decode())


def print_account(account: Mapping[str, Any]) -> None:
    typer.echo("\n".join(account_lines(account)))


def print_written(paths: Iterable[Path | None]) -> None:
    for path in filter(None, paths):
        typer.echo(printable(f"Wrote {path}."))
