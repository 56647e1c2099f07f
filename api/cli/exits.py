"""How a command ends when it cannot do its work."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer

from gvf.errors import GvfError


def fail(reason: str) -> NoReturn:
    typer.echo(f"gvf: {reason}", err=True)
    raise typer.Exit(2)


@contextmanager
def failing_clearly() -> Iterator[None]:
    """Ends with one line, not a traceback, where the fault is in the user's input or files."""
    try:
        yield
    except GvfError as error:
        fail(str(error))
    except BrokenPipeError:
        raise
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
