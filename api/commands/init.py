"""`gvf init`."""

import typer

commands = typer.Typer()
