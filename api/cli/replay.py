"""`gvf replay`."""

from pathlib import Path
from typing import Annotated

import typer

from gvf.api.cli import log_options as flags
from gvf.api.cli.exits import fail, failing_clearly
from gvf.api.cli.flag_groups import with_flag_groups
from gvf.api.cli.terminal import print_account, print_json, print_written

commands = typer.Typer()

_URL = "http://127.0.0.1:8000"


@commands.command()
@with_flag_groups
def replay(
    *,
    log: flags.LogFile,
    spec: flags.Spec = None,
    sensors: flags.Sensors,
    alarms: Annotated[
        bool, typer.Option("--alarms", help="List where a sensor was unlike itself, as with `alarms: {}` in a spec.")
    ] = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Write every row's predictions.")] = None,
    detail: Annotated[
        bool, typer.Option("--detail", help="Add each prediction's interval, trust and outcome to --out.")
    ] = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a report with plots.")] = None,
    snapshot: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the trained horde.")] = None,
    horde: Annotated[str | None, typer.Option(metavar="NAME", help="Also teach this horde on a server.")] = None,
    url: Annotated[str | None, typer.Option(help="That server.", show_default=_URL)] = None,
    token: Annotated[str | None, typer.Option(envvar="GVF_TOKEN", help="That server's token.")] = None,
    reading: flags.Reading,
    as_json: flags.AsJson = False,
) -> None:
    """Learn from a log, and show each prediction's error beside the naive predictors'."""
    if detail and not out:
        fail("--detail: it adds columns to a file; name that with --out")
    # Slow to import, and --help does not need them.
    from gvf.api.cli import replaying
    from gvf.api.rendering import tables

    outputs = replaying.Outputs(out, detail, report, snapshot, horde, url, token)
    with failing_clearly():
        opened, learner, result = replaying.run(log, spec, sensors, reading, alarms, outputs)

    if as_json:
        print_json(result)
        return
    print_account(result["log"])
    tables.print_scores(result)
    if "alarms" in result:
        tables.print_alarms(result, opened, learner.spec.time_zone)
    print_written(outputs.files.values())
    if horde is not None:
        typer.echo(f"Taught the horde {horde}.")
