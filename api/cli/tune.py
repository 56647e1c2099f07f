"""`gvf tune`."""

from pathlib import Path
from typing import Annotated

import typer

from gvf.api.cli import log_options as flags
from gvf.api.cli.exits import failing_clearly
from gvf.api.cli.flag_groups import with_flag_groups
from gvf.api.cli.outputs import drafts
from gvf.api.cli.terminal import print_account, print_json, print_written, progress_bar

commands = typer.Typer()


@commands.command()
@with_flag_groups
def tune(
    *,
    log: flags.LogFile,
    spec: flags.Spec = None,
    sensors: flags.Sensors,
    learner: Annotated[list[str] | None, typer.Option(metavar="KIND", help="A learner to try. Repeatable.")] = None,
    grid: Annotated[
        list[str] | None, typer.Option(metavar="NAME=V,V", help="A parameter's values to try. Repeatable.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.yaml", help="Write the winning spec.")] = None,
    reading: flags.Reading,
    as_json: flags.AsJson = False,
) -> None:
    """Try a grid of learners in one pass over a log, and keep the best for each GVF."""
    # Slow to import, and --help does not need them.
    from gvf.api.rendering import spec_files, tables
    from gvf.offline.tuning import Tuning
    from gvf.readers.transitions import Transitions

    with failing_clearly(), drafts({"--out": out}, {"the log": log, "the spec": spec}) as paths:
        opened, plain = flags.log_and_spec(log, reading, sensors, spec)
        tuning = Tuning(plain, learner or (), grid or ())
        transitions = Transitions(opened, plain)
        with progress_bar(f"Learning {len(tuning.horde.names):,} GVFs", opened.rows) as transitions.progress:
            result = tuning.run(transitions)
        result = {"log": transitions.account(is_users_spec=spec is not None), **result}
        if out:
            spec_files.write(paths["--out"], result["spec"])

    if as_json:
        print_json(result)
        return
    print_account(result["log"])
    tables.print_ranking(result)
    print_written([out])
    if not out:
        typer.echo("Give --out FILE.yaml to write the winning spec.")
