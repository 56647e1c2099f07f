"""`gvf compile`."""

import typer

commands = typer.Typer()


@commands.command("compile")
def compile_kernels() -> None:
    """Compile every learner now, so that no first run has to."""
    from gvf.engine.warm_up import warm_up  # Slow to import, and --help does not need it.

    warm_up()
