"""`gvf stability`."""

from pathlib import Path
from typing import Annotated

import typer

from gvf.api.cli import log_options as flags
from gvf.api.cli.analysis import GvfName, Result, analyse, figure, print_lines
from gvf.api.cli.exits import fail, failing_clearly
from gvf.api.cli.flag_groups import with_flag_groups
from gvf.api.cli.terminal import print_account, print_json

commands = typer.Typer()


@commands.command()
@with_flag_groups
def stability(
    *,
    log: Annotated[Path | None, typer.Argument(metavar="[LOG]", help=flags.LOG_HELP)] = None,
    spec: Annotated[Path | None, typer.Option(metavar="FILE", help="A spec with the features and the GVF.")] = None,
    gvf: GvfName = None,
    mdp: Annotated[Path | None, typer.Option(metavar="FILE", help="A small MDP, in place of a log and spec.")] = None,
    learner: Annotated[str | None, typer.Option(metavar="KIND", help="Try this learner on the MDP instead.")] = None,
    reading: flags.Reading,
    as_json: flags.AsJson = False,
) -> None:
    """Say whether a learner will diverge, its largest safe step size, and what to use instead."""
    # Slow to import, and --help does not need them.
    from gvf.analysis.mdp import mdp_stability
    from gvf.analysis.stability import log_stability
    from gvf.offline.tuning import searches_features
    from gvf.spec.source import load_spec
    from gvf.spec.validation import validate_spec

    with failing_clearly():
        if mdp and not (log or spec or gvf):
            result = mdp_stability(mdp, learner)
        elif log and spec and not (mdp or learner):
            plain = load_spec(spec)
            result = analyse(reading.open(log, plain), plain, gvf, log_stability)
            if searches_features(validate_spec(plain)):
                result["warnings"].append("This is for the units that the horde starts with; search will replace them.")
        else:
            fail("expected either LOG --spec FILE [--gvf NAME], or --mdp FILE [--learner KIND]")
    if as_json:
        print_json(result)
        return
    if "log" in result:
        print_account(result["log"])
        typer.echo()
    print_lines(_lines(result), result["warnings"])


def _lines(result: Result) -> list[str]:
    error = "" if result["standard_error"] is None else f" ± {result['standard_error']:.2g}"
    rows = {
        "GVF": result.get("gvf"),
        "Learner": result["learner"],
        "Features": f"{result['features']:,}, of rank {result['rank']:,}",
        "Least eigenvalue": figure(result["min_eigenvalue"]) + error,
        "Largest safe α": result["max_alpha"] and f"{result['max_alpha']:.4g} on average; single steps need less",
        "α as set": result["alpha"] and figure(result["alpha"]),
    }
    table = [f"{label:18}{value}" for label, value in rows.items() if value]
    return [*table, "", result["summary"], *([result["advice"]] if result["advice"] else [])]
