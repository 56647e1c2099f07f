"""`gvf evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from gvf.api.cli import log_options as flags
from gvf.api.cli.analysis import GvfName, Result, analyse, figure, print_lines
from gvf.api.cli.exits import fail, failing_clearly
from gvf.api.cli.flag_groups import with_flag_groups
from gvf.api.cli.terminal import print_account, print_json
from gvf.readers.options import Choice

commands = typer.Typer()

_REMARKS = {"wis2": "the one to start from", "wpdis": "not consistent: for comparison only"}


@commands.command()
@with_flag_groups
def evaluate(
    *,
    log: flags.LogFile,
    spec: Annotated[Path | None, typer.Option(metavar="FILE", help="A spec with the GVF and its policy.")] = None,
    gvf: GvfName = None,
    policy: Annotated[
        str | None, typer.Option(metavar="NAME", help="With no spec: 'uniform', or an action to take always.")
    ] = None,
    gamma: Annotated[
        float | None, typer.Option(metavar="G", help="With --policy: the discount, 1 unless given.")
    ] = None,
    reading: flags.Reading,
    as_json: flags.AsJson = False,
) -> None:
    """Estimate a target policy's return from logged episodes, by importance sampling."""
    # Slow to import, and --help does not need them.
    from gvf.analysis import evaluation, simple_policy
    from gvf.spec.source import load_spec

    with failing_clearly():
        if spec and policy is None and gamma is None:
            rows = reading.open(log, question := load_spec(spec))
        elif policy is not None and not (spec or gvf):
            rows = reading.open(log, Choice())
            question = simple_policy.spec_for(rows, rows.roles, policy, 1.0 if gamma is None else gamma)
        else:
            fail("expected either --spec FILE [--gvf NAME], or --policy NAME [--gamma G]")
        result = analyse(rows, question, gvf, evaluation.evaluate)
    if as_json:
        print_json(result)
    else:
        print_account(result["log"])
        print_lines(_lines(result), result["warnings"])


def _lines(result: Result) -> list[str]:
    left_out = "".join(f"; {count:,} {reason} left out" for reason, count in result["left_out"].items() if count)
    lines = [
        "",
        f"{result['gvf']}: {result['episodes']:,} episodes, with an effective sample size of {result['ess']:,.1f}"
        + left_out,
        "",
        f"{'':8}{'estimate':>11}   95% interval",
    ]
    for name, estimate in result["estimates"].items():
        interval = f"{figure(estimate['low'])} to {figure(estimate['high'])}"
        lines.append(f"{name:8}{figure(estimate['value']):>11}   {interval:26}{_REMARKS.get(name, '')}".rstrip())
    return lines
