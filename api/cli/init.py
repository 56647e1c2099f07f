"""`gvf init`."""

from pathlib import Path
from typing import Annotated

import typer

from gvf.api.cli import log_options as flags
from gvf.api.cli.exits import fail, failing_clearly
from gvf.api.cli.flag_groups import with_flag_groups
from gvf.api.cli.outputs import drafts
from gvf.api.cli.terminal import print_account, print_json, print_written

commands = typer.Typer()


@commands.command()
@with_flag_groups
def init(
    *,
    log: flags.LogFile,
    sensors: flags.Sensors,
    out: Annotated[Path | None, typer.Option(metavar="FILE.yaml", help="Write the spec here, not print it.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite a spec that is there.")] = False,
    reading: flags.Reading,
    as_json: flags.AsJson = False,
) -> None:
    """Write a commented spec for a log, to start from."""
    # Slow to import, and --help does not need them.
    from gvf.api.rendering import spec_files
    from gvf.api.rendering.starter import starter
    from gvf.readers.transitions import Transitions
    from gvf.spec.source import parse_spec

    with failing_clearly(), drafts({"--out": out}, {"the log": log}) as paths:
        if out and out.exists() and out.stat().st_size and not force:
            fail(f"--out: {out} exists, and may hold your edits; give --force to overwrite it")
        opened, plain = flags.log_and_spec(log, reading, sensors, None)
        transitions = Transitions(opened, plain)
        account = transitions.account(is_users_spec=False)
        text = starter(transitions, plain, account, reading.as_typed())
        spec = parse_spec(text.encode(), is_json=False)
        if out:
            spec_files.write(paths["--out"], spec, text)

    if as_json:
        print_json({"log": account, "spec": spec})
    elif out:
        print_account(account)
        print_written([out])
    else:
        typer.echo(text, nl=False)
