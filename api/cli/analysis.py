"""What `gvf evaluate` and `gvf stability` share: one GVF of a spec, put to a log."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gvf.api.cli.terminal import progress_bar
from gvf.api.rendering.text import printable
from gvf.errors import InvalidInput

if TYPE_CHECKING:
    from gvf.readers.log import Log

GvfName = Annotated[
    str | None, typer.Option("--gvf", metavar="NAME", help="The GVF to ask about, where the spec has several.")
]
Result = dict[str, Any]


def analyse(log: "Log", spec: dict[str, Any], name: str | None, analysis: Callable[..., Result]) -> Result:
    # Slow to import, and --help does not need them.
    from gvf.analysis.bounds import COMMAND
    from gvf.engine.answering.dry_run import DryRun
    from gvf.engine.engine import Engine
    from gvf.engine.keeper import Keeper
    from gvf.readers.transitions import Transitions

    # A horde must have a signal, though a question about rewards needs none.
    stand_in = {} if spec.get("signals") else {"signals": {"unread": {"missing": "hold"}}}
    state = Engine.create(spec | stand_in, Keeper()).state
    name = _chosen(name, state.compiled.names)
    run = DryRun(state, name)
    COMMAND.check_steps(log.rows)
    with progress_bar("Reading", log.rows) as advance:
        transitions = Transitions(log, spec, advance)
        try:
            result = analysis(run, transitions, COMMAND)
        except InvalidInput as error:
            raise transitions.located(error) from error
    return {"gvf": name} | result | {"log": transitions.account()}


def print_lines(lines: Iterable[str], warnings: Iterable[str]) -> None:
    typer.echo("\n".join(map(printable, [*lines, *(f"Warning: {warning}" for warning in warnings)])))


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.4g}"


def _chosen(name: str | None, names: tuple[str, ...]) -> str:
    if name is None and len(names) != 1:
        listed = f": {', '.join(names[:24])}" if names else ""
        raise InvalidInput(f"--gvf: expected the name of one of the spec's {len(names):,} GVFs{listed}")
    return names[0] if name is None else name
