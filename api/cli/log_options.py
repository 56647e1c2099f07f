"""The flags of the commands that read a log."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from gvf.api.cli.terminal import progress_bar
from gvf.errors import InvalidInput
from gvf.readers.options import Arrangement, Choice, Format, Roles, flag

if TYPE_CHECKING:
    from gvf.readers.frames import Frame
    from gvf.readers.log import Log
    from gvf.spec.source import SpecSource

_Options = TypeVar("_Options", Format, Arrangement, Roles)
LOG_HELP = "A table (CSV, JSON, Parquet, .xlsx) or a recording (.bag, .db3, .mcap, .ulg, a ROS 2 bag's folder)."
LogFile = Annotated[Path, typer.Argument(metavar="LOG", help=LOG_HELP)]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Spec = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A horde's spec. With none, every sensor is predicted.")
]


def _format(name: str, text: str, **more: Any) -> Any:
    return typer.Option(name, help=text, rich_help_panel="How the log is written", **more)


def _arrangement(name: str, text: str, metavar: str) -> Any:
    return typer.Option(name, help=text, metavar=metavar, rich_help_panel="Time and series, where they cannot be told")


def _role(name: str, text: str, metavar: str | None = "COLUMN") -> Any:
    return typer.Option(name, help=text, metavar=metavar, rich_help_panel="Columns that are not readings")


@dataclass(frozen=True)
class Reading:
    """How to read the log: the fields of `Format`, `Arrangement` and `Roles`."""

    separator: Annotated[str | None, _format("--separator", "A character, 'tab' or 'space'.", metavar="C")] = None
    decimal_comma: Annotated[bool, _format("--decimal-comma", "Numbers are written as 1,5.")] = False
    na_value: Annotated[
        list[str] | None, _format("--na-value", "Marks a missing reading. Repeatable.", metavar="V")
    ] = None
    encoding: Annotated[str, _format("--encoding", "Such as windows-1252 or utf-16.", metavar="NAME")] = "utf-8"
    skip_lines: Annotated[
        int, _format("--skip-lines", "Lines to pass over at the top.", min=0, max=10**9, metavar="N")
    ] = 0
    sheet: Annotated[str | None, _format("--sheet", "A workbook's sheet.", metavar="NAME")] = None
    keep_sentinels: Annotated[bool, _format("--keep-sentinels", "Values such as -9999 are real readings.")] = False
    quality: Annotated[
        str | None, _format("--quality", "Marks readings as good or bad; or 'none'.", metavar="COLUMN,…")
    ] = None
    good_quality: Annotated[str | None, _format("--good-quality", "The marks of good readings.", metavar="V,…")] = None

    time: Annotated[
        str | None, _arrangement("--time", "The clock's column(s), or 'none'. In a bag, 'log' or 'header'.", "COLUMN,…")
    ] = None
    time_format: Annotated[str | None, _arrangement("--time-format", "Such as '%d/%m/%Y %H:%M'.", "FORMAT")] = None
    time_unit: Annotated[str | None, _arrangement("--time-unit", "ns, us, ms, s, min, h or d.", "UNIT")] = None
    time_zone: Annotated[
        str | None,
        _arrangement("--time-zone", "That of times with no offset, and with no spec that of days and weeks.", "ZONE"),
    ] = None
    rate: Annotated[
        float | None,
        _arrangement("--rate", "Steps a second at which to join topics or tags, or resample a table.", "R"),
    ] = None
    long: Annotated[
        str | None, _arrangement("--long", "Each row is one reading of one sensor; or 'none'.", "TAG,VALUE")
    ] = None
    stream: Annotated[
        str | None, _arrangement("--stream", "Says which machine a row is from; or 'none'.", "COLUMN")
    ] = None

    action: Annotated[str | None, _role("--action", "The action taken in the row's state.")] = None
    behavior_prob: Annotated[str | None, _role("--behavior-prob", "The probability with which it was taken.")] = None
    reward: Annotated[str | None, _role("--reward", "The reward that followed it.")] = None
    terminated: Annotated[str | None, _role("--terminated", "True on the last row of an episode that ended.")] = None
    truncated: Annotated[str | None, _role("--truncated", "True on the last row of an episode cut short.")] = None
    episode: Annotated[str | None, _role("--episode", "Changes when a new episode begins.")] = None
    one_step: Annotated[bool, _role("--one-step", "Every row is a whole episode, as in a bandit's log.", None)] = False

    def open(self, source: "Path | Frame", wanted: dict[str, Any] | Choice) -> "Log":
        """For a spec, or for a choice of sensors."""
        # Slow to import, and --help does not need them.
        from gvf.readers.opening import open_log
        from gvf.spec.validation import validate_spec

        given: dict[str, Any] = vars(self) | {"na_values": self.na_value or ()}

        def group(kind: type[_Options]) -> _Options:
            return kind(**{field.name: given[field.name] for field in fields(kind)})

        checked = wanted if isinstance(wanted, Choice) else validate_spec(wanted)
        with progress_bar("Reading the log") as advance:
            options = group(Format), group(Arrangement), group(Roles), checked, advance
            return open_log(source, *options) if isinstance(source, Path) else source.open(*options)

    def as_typed(self) -> list[str]:
        """The flags that another command needs to read the log in the same way."""
        words = []
        for field in fields(self):
            given = getattr(self, field.name)
            for value in given if isinstance(given, list) else [given]:
                if value != field.default:
                    words.append(flag(field.name) if value is True else f"{flag(field.name)}={value}")
        return words


@dataclass(frozen=True)
class Sensors:
    """What to predict where there is no spec."""

    ahead: Annotated[
        list[str] | None,
        typer.Option("--in", metavar="6h", help="Predict each sensor's value this far ahead. Repeatable."),
    ] = None
    gamma: Annotated[
        list[str] | None,
        typer.Option(metavar="G", help="A discount. Repeatable.", show_default="0.8, 0.95, unless --in is given"),
    ] = None
    signal: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Use only this column or field; * is a wildcard. Repeatable."),
    ] = None
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Leave this one out, likewise. Repeatable.")
    ] = None
    known_ahead: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Do not predict this one, but tell its later rows, likewise. Repeatable."),
    ] = None


def log_and_spec(
    source: "Path | Frame", reading: Reading, sensors: Sensors, spec: "SpecSource | None"
) -> tuple["Log", dict[str, Any]]:
    """With no spec, one is made from the log."""
    from gvf.readers.durations import read_horizons, with_durations
    from gvf.readers.sensor_spec import read_gammas, sensor_spec, with_dates
    from gvf.readers.sensors import choose_known_ahead, choose_sensors
    from gvf.spec.source import load_spec

    if spec is not None:
        for name, given in vars(sensors).items():
            if given:
                named = "--in" if name == "ahead" else flag(name)
                raise InvalidInput(f"{named}: the spec says what to predict; give this or --spec, not both")
        plain = load_spec(spec)
        return reading.open(source, plain), plain
    horizons, choice = read_horizons(sensors.ahead or ()), Choice(sensors.signal or (), sensors.ignore or ())
    gammas = read_gammas(sensors.gamma or ()) if sensors.gamma or not horizons else {}
    told = sensors.known_ahead or ()
    # Of a recording, only what is chosen is read.
    log = reading.open(source, Choice([*choice.signal, *told], choice.ignore) if choice.signal else choice)
    chosen = choose_sensors(log, choice)
    plain = sensor_spec(log, chosen, gammas, choose_known_ahead(log, told, chosen), list(horizons))
    return log, with_durations(with_dates(plain, log, reading.time_zone or log.time_zone), log, horizons)
