"""How a command ends when it cannot do its work."""

from typing import NoReturn

import typer


def fail(reason: str) -> NoReturn:
    typer.echo(f"gvf: {reason}", err=True)
    raise typer.Exit(2)
