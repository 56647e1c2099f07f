"""The `gvf` command."""

from importlib.metadata import version
from typing import Annotated

import typer

from gvf.api.cli import bridge, compiling, demo, evaluate, init, replay, serve, stability, tune
from gvf.api.cli.terminal import compiling_bar
from gvf.learners.compiling import workers

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(version("gvf-server"))
        raise typer.Exit


@app.callback()
def main(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Online prediction with general value functions."""
    workers.show_progress = compiling_bar


for module in (serve, demo, replay, init, tune, evaluate, stability, compiling):
    app.add_typer(module.commands)
app.add_typer(bridge.commands, name="bridge")
