"""`gvf replay`."""

import typer

commands = typer.Typer()
