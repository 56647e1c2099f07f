"""`gvf replay`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from gvf.api.cli import log_options as flags
from gvf.api.cli.exits import fail, failing_clearly
from gvf.api.cli.flag_groups import with_flag_groups
from gvf.api.cli.outputs import drafts
from gvf.api.cli.terminal import print_account, print_json, print_written, progress_bar

commands = typer.Typer()

_URL = "http://127.0.0.1:8000"
# Seconds. A new server holds requests until it has compiled the learners, which takes minutes on a slow machine.
_FIRST_START = 600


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
        bool, typer.Option("--detail", help="Add each prediction's interval and trust to --out.")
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
    if url and horde is None:
        fail("--url: name the horde to teach with --horde")
    if detail and not out:
        fail("--detail: it adds columns to a file; name that with --out")
    # Slow to import, and --help does not need them.
    from gvf.api.rendering import html_report, tables
    from gvf.api.rendering.predictions_file import PredictionsFile
    from gvf.client import connect
    from gvf.limits import check_name
    from gvf.offline.replay import Replay, feed
    from gvf.readers.transitions import Transitions

    outputs = {"--out": out, "--report": report, "--snapshot": snapshot}
    with failing_clearly(), ExitStack() as connections:
        with drafts(outputs, {"the log": log, "the spec": spec}) as paths, ExitStack() as files:
            if horde is not None:
                check_name("--horde", horde)
                client = connections.enter_context(connect(url or _URL, token=token, timeout=_FIRST_START, retry_for=5))
                with progress_bar("Waiting for the server"):
                    client.hordes()  # A wrong address or token is better found before the work.
            opened, plain = flags.log_and_spec(log, reading, sensors, spec)
            if alarms and plain.get("alarms") is None:
                plain = plain | {"alarms": {}}
            learner, transitions, write = Replay(plain), Transitions(opened, plain), None
            if out:
                file = files.enter_context(paths["--out"].open("w", encoding="utf-8", newline=""))
                write = PredictionsFile(file, opened, learner.names, detail, learner.spec.alarms is not None).write
            with progress_bar("Learning", opened.rows) as transitions.progress:
                result = learner.run(transitions, write)
            result = {"log": transitions.account(is_users_spec=spec is not None), **result}
            if report:
                paths["--report"].write_text(html_report.render(result, learner, opened), encoding="utf-8")
            if snapshot:
                learner.save(paths["--snapshot"])
        # Only now is every row known to be good, so a bad one never leaves the server half taught.
        if horde is not None:
            if spec is None and not opened.recorded and horde in client.hordes():
                # Nobody asked for this rate, and it could change what the horde's own questions mean.
                plain = {key: value for key, value in plain.items() if key != "time"}
            with progress_bar("Teaching the server", opened.rows) as transitions.progress:
                feed(client.horde(horde, plain), transitions)

    if as_json:
        print_json(result)
        return
    print_account(result["log"])
    tables.print_scores(result)
    if "alarms" in result:
        tables.print_alarms(result, opened, learner.spec.time_zone)
    print_written(outputs.values())
    if horde is not None:
        typer.echo(f"Taught the horde {horde}.")
