"""`gvf init`."""

from pathlib import Path
from typing import Annotated

import typer

from api.commands import log_options as flags
from api.commands.exits import fail, failing_clearly
from api.commands.outputs import drafts
from api.commands.terminal import print_account, print_json

commands = typer.Typer()


@commands.command()
def init(
    context: typer.Context,
    log: flags.LogFile,
    gamma: flags.Gamma = None,
    signal: flags.Signal = None,
    ignore: flags.Ignore = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.yaml", help="Write the spec here, not print it.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite a spec that is there.")] = False,
    separator: flags.Separator = None,
    decimal_comma: flags.DecimalComma = False,
    na_value: flags.NaValue = None,
    encoding: flags.Encoding = "utf-8",
    skip_lines: flags.SkipLines = 0,
    action: flags.Action = None,
    behavior_prob: flags.BehaviorProb = None,
    reward: flags.Reward = None,
    terminated: flags.Terminated = None,
    truncated: flags.Truncated = None,
    episode: flags.Episode = None,
    one_step: flags.OneStep = False,
    as_json: flags.AsJson = False,
) -> None:
    """Write a commented spec for a log, to start from."""
    # Slow to import, and --help does not need them.
    from api.rendering import spec_files, tables
    from gvf.logs.sensors import read_gammas
    from gvf.logs.transitions import Transitions
    from gvf.spec.source import parse_spec

    with failing_clearly(), drafts({"--out": out}, {"the log": log}) as paths:
        if out and out.exists() and out.stat().st_size and not force:
            fail(f"--out: {out} exists, and may hold your edits; give --force to overwrite it")
        opened, plain = flags.log_and_spec(context)
        transitions = Transitions(opened, plain, flags.roles(context))
        account = transitions.account(flags.why_unused(context))
        text = spec_files.starter(transitions, account, read_gammas(gamma or ()), flags.reading_flags(context))
        spec = parse_spec(text.encode(), is_json=False)
        if out:
            spec_files.write(paths["--out"], spec, text)

    if as_json:
        print_json({"log": account, "spec": spec})
    elif out:
        print_account(account)
        tables.print_written([out])
    else:
        typer.echo(text, nl=False)
