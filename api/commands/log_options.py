"""The flags of every command that reads a log.

A command lists them as parameters under these names, and `open_log(context)` and `roles(context)` gather them:

    log: LogFile, separator: Separator = None, decimal_comma: DecimalComma = False, na_value: NaValue = None,
    encoding: Encoding = "utf-8", skip_lines: SkipLines = 0, action: Action = None,
    behavior_prob: BehaviorProb = None, reward: Reward = None, terminated: Terminated = None,
    truncated: Truncated = None, episode: Episode = None, one_step: OneStep = False, as_json: AsJson = False
"""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from api.commands.terminal import progress_bar
from gvf.errors import InvalidInput
from gvf.logs.options import Format, Roles, flag

if TYPE_CHECKING:
    from gvf.logs.log import Log


def _format(name: str, text: str, **more: Any) -> Any:
    return typer.Option(name, help=text, rich_help_panel="How the log is written", **more)


def _role(name: str, text: str, metavar: str | None = "COLUMN") -> Any:
    return typer.Option(name, help=text, metavar=metavar, rich_help_panel="Columns that are not readings")


LogFile = Annotated[Path, typer.Argument(metavar="LOG", help="A CSV, TSV, JSON Lines or Parquet file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

Spec = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A horde's spec. With none, every sensor is predicted.")
]
Gamma = Annotated[list[str] | None, typer.Option(metavar="G", help="A discount. Repeatable.", show_default="0.8, 0.95")]
Signal = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Use only this column. Repeatable.")]
Ignore = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Leave this column out. Repeatable.")]

Separator = Annotated[str | None, _format("--separator", "A character, 'tab' or 'space'.", metavar="C")]
DecimalComma = Annotated[bool, _format("--decimal-comma", "Numbers are written as 1,5.")]
NaValue = Annotated[list[str] | None, _format("--na-value", "Marks a missing reading. Repeatable.", metavar="V")]
Encoding = Annotated[str, _format("--encoding", "utf-8, utf-16 or latin-1.", metavar="NAME")]
SkipLines = Annotated[int, _format("--skip-lines", "Lines to pass over at the top.", min=0, max=10**9, metavar="N")]

Action = Annotated[str | None, _role("--action", "The action taken in the row's state.")]
BehaviorProb = Annotated[str | None, _role("--behavior-prob", "The probability with which it was taken.")]
Reward = Annotated[str | None, _role("--reward", "The reward that followed it.")]
Terminated = Annotated[str | None, _role("--terminated", "True on the last row of an episode that ended.")]
Truncated = Annotated[str | None, _role("--truncated", "True on the last row of an episode that was cut short.")]
Episode = Annotated[str | None, _role("--episode", "Changes when a new episode begins.")]
OneStep = Annotated[bool, _role("--one-step", "Every row is a whole episode, as in a bandit's log.", None)]


def open_log(context: typer.Context) -> "Log":
    from gvf.logs.log import Log  # DuckDB is slow to import, and --help does not need it.

    flags = context.params
    given = {field.name: flags[field.name] for field in fields(Format) if field.name in flags}
    with progress_bar("Checking the log") as advance:
        return Log(flags["log"], Format(**given, na_values=flags.get("na_value") or ()), advance)


def roles(context: typer.Context) -> Roles:
    return Roles(**{field.name: context.params[field.name] for field in fields(Roles) if field.name in context.params})


def log_and_spec(context: typer.Context) -> tuple["Log", dict[str, Any]]:
    """The spec is --spec, or else one made from the log with --gamma, --signal and --ignore."""
    from gvf.logs.sensors import choose_sensors, read_gammas, sensor_spec
    from gvf.spec.source import load_spec

    flags = context.params
    if flags.get("spec"):
        for name in ("gamma", "signal", "ignore"):
            if flags[name]:
                raise InvalidInput(f"{flag(name)}: the spec says what to predict; give this or --spec, not both")
        spec = load_spec(flags["spec"])
        return open_log(context), spec
    gammas, log = read_gammas(flags["gamma"] or ()), open_log(context)
    return log, sensor_spec(choose_sensors(log, roles(context), flags["signal"] or (), flags["ignore"] or ()), gammas)


def why_unused(context: typer.Context) -> str:
    """The reason that a sensor's column is left out."""
    return "the spec does not use it" if context.params.get("spec") else "as asked"


def reading_flags(context: typer.Context) -> list[str]:
    """The flags that another command needs to read the log in the same way."""
    words = [f"--na-value={value}" for value in context.params["na_value"] or ()]
    for field in (*fields(Format), *fields(Roles)):
        value = context.params.get(field.name, field.default)
        if value != field.default:
            words.append(flag(field.name) if value is True else f"{flag(field.name)}={value}")
    return words
