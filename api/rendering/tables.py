"""The results of `gvf replay` and `gvf tune` as plain text."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import typer
from rich.cells import cell_len

from gvf.api.rendering import alarm_list
from gvf.api.rendering.text import listed, printable
from gvf.offline.results import NAIVE, PREDICTABLE
from gvf.readers.log import Log

Result = Mapping[str, Any]
NAIVE_NAMES = {
    "constant": "constant",
    "last_reading": "last reading",
    "running_average": "running average",
    "day_before": "day before",
    "week_before": "week before",
}
_SEASONAL_COLUMNS = {"relative_day_before_error": "Day before", "relative_week_before_error": "Week before"}
_ERROR_COLUMNS = {
    "relative_error": "Learned",
    "relative_last_reading_error": "Last reading",
    "relative_running_average_error": "Running average",
}
_RANKS_SHOWN = 12
_MOST_ROWS, _ENDS_SHOWN = 60, 12


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}" if 0.001 <= value < 1000 else f"{value:.2g}"


def typical(gvf: Result) -> str:
    """Its error in the sensor's units."""
    unit = "" if gvf["unit"] in (None, "probability") else printable(gvf["unit"])
    return "-" if gvf["typical_error"] is None else f"{gvf['typical_error']:.3g} {unit}".rstrip()


def share(value: float | None) -> str:
    return "-" if value is None else f"{value:.0%}"


def error_columns(result: Result) -> dict[str, str]:
    """The heading of each error that the log has a figure for."""
    seasonal = {key: text for key, text in _SEASONAL_COLUMNS.items() if result["summary"][f"median_{key}"] is not None}
    return _ERROR_COLUMNS | seasonal


def score_columns(result: Result) -> dict[str, str]:
    return error_columns(result) | {"ratio_to_best_naive": "Learned/naive"}


def legend(result: Result) -> str:
    return (
        f"Errors are against what really followed, from row {result['scored_from_row']:,} on, "
        "as RMSE over its standard deviation: 0 is perfect, and 1 is no better than a constant."
    )


def verdict(result: Result) -> str:
    summary = result["summary"]
    if not result["gvfs"]:
        return "The spec has no GVFs, so nothing was predicted."
    if not summary["compared"]:
        return "No prediction could be compared with the naive predictors."
    wins = f"{summary['better_than_naive']:,} of {summary['compared']:,} predictions"
    flat, unscored = summary["no_better_than_constant"], len(result["gvfs"]) - summary["compared"]
    rivals = "both naive predictors" if error_columns(result) == _ERROR_COLUMNS else "every naive predictor"
    losses = [gvf["best_naive"] for gvf in result["gvfs"] if gvf["verdict"] == NAIVE]
    seasonal = {span: count for span in ("day", "week") if (count := losses.count(f"{span}_before"))}
    plain, unproven = len(losses) - sum(seasonal.values()), summary["not_proven"]
    return (
        f"{wins} beat {rivals} and a constant."
        + (f" {unproven:,} had a lead that could be luck." if unproven else "")
        + (f" {plain:,} did no better than the last reading or its average, give or take 5%." if plain else "")
        + "".join(f" {count:,} did no better than the same time a {span} before." for span, count in seasonal.items())
        + (f" {flat:,} did no better than a constant, give or take 5%." if flat else "")
        + (f" {unscored:,} more could not be compared." if unscored else "")
    )


def standing(gvf: Result) -> tuple[bool, float]:
    """Sorts the best first: wins before the rest, and each by its error over the best naive one."""
    # There is no ratio to a naive forecast that is exact, nor where nothing was scored.
    ratio = math.inf if gvf["ratio_to_naive"] is None else max(gvf["ratio_to_naive"], gvf["relative_error"])
    return gvf.get("verdict") != PREDICTABLE, ratio


def print_scores(result: Result) -> None:
    columns = score_columns(result)
    rows = _rows(
        result["gvfs"],
        lambda gvf: [
            gvf["name"],
            *(figure(gvf[key]) for key in columns),
            NAIVE_NAMES.get(gvf["best_naive"], "-"),
            typical(gvf),
        ],
    )
    if len(rows) > 1:
        rows.append(["Median", *(figure(result["summary"][f"median_{key}"]) for key in columns), "", ""])
    if rows:
        _print_table(["Prediction", *columns.values(), "Best naive", "Typical error"], rows)
        typer.echo(legend(result))
    if rows or "alarms" not in result:
        typer.echo(verdict(result))
    _print_notes(result)


def print_alarms(result: Result, log: Log, spec_zone: str | None) -> None:
    shown, lines = alarm_list.longest(result["alarms"], _MOST_ROWS), [alarm_list.headline(result)]
    if shown:
        columns = alarm_list.columns(shown, log, alarm_list.zone_of(log, spec_zone))
        _print_table(list(columns), [list(row) for row in zip(*columns.values(), strict=True)], len(columns))
    if len(shown) < len(result["alarms"]):
        lines.append(f"The {len(shown)} longest are listed, and --json has them all.")
    typer.echo("\n".join([*lines, *alarm_list.caveats(result)]))


def print_ranking(result: Result) -> None:
    ranking, gvfs = result["ranking"], result["gvfs"]
    rows = [
        [f"{rank}. {entry['candidate']}", figure(entry["ratio_to_best"]), str(entry["wins"]), str(entry["diverged"])]
        for rank, entry in enumerate(ranking, 1)
        if rank <= _RANKS_SHOWN or entry["learner"] is None
    ]
    _print_table([f"Learner ({len(ranking):,} tried)", "Error/best", "Wins", "Diverged"], rows)
    rows = _rows(
        gvfs, lambda g: [g["name"], g["winner"], figure(g["relative_error"]), figure(g["given_relative_error"])]
    )
    _print_table(["Prediction", "Winner", "Its error", "As given"], rows, text_columns=2)
    typer.echo(f"{legend(result)}\nWinners are chosen on those same rows, so check them on another log.")
    _print_notes(result)


def _rows(gvfs: Sequence[Result], row: Callable[[Result], list[str]]) -> list[list[str]]:
    """Of too many to read, the best and the worst."""
    if len(gvfs) <= _MOST_ROWS:
        return list(map(row, gvfs))
    scored = [gvf for gvf in gvfs if gvf["ratio_to_naive"] is not None or gvf.get("best_naive")]
    scored.sort(key=standing)
    best, worst = scored[:_ENDS_SHOWN], scored[_ENDS_SHOWN:][-_ENDS_SHOWN:]
    between = [f"… {len(gvfs) - len(best) - len(worst):,} more: see --json", *[""] * (len(row(gvfs[0])) - 1)]
    return [*map(row, best), between, *map(row, worst)]


def _print_notes(result: Result) -> None:
    alike: dict[str, list[Result]] = {}
    for gvf in result["gvfs"]:
        if gvf["note"]:  # Notes that differ only in how many steps were skipped share a line.
            alike.setdefault(re.sub(r"^Skipped [\d,]+", "Skipped some", gvf["note"]), []).append(gvf)
    notes = [
        f"{listed([gvf['name'] for gvf in gvfs])}: {note if len({g['note'] for g in gvfs}) > 1 else gvfs[0]['note']}"
        for note, gvfs in alike.items()
    ]
    if len(notes) > _ENDS_SHOWN:
        notes[_ENDS_SHOWN:] = [f"… {len(notes) - _ENDS_SHOWN:,} more notes: see --json"]
    for note in (*notes, *result["notes"]):
        typer.echo(printable(note))


def _print_table(header: list[str], rows: list[list[str]], text_columns: int = 1) -> None:
    """No name is wrapped or cut to fit the terminal, so that the table can be searched."""
    widths = [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]
    lines = [
        "  ".join(
            cell + " " * (width - cell_len(cell)) if k < text_columns else cell.rjust(width)
            for k, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in (header, *rows)
    ]
    typer.echo("\n".join(["", typer.style(lines[0], bold=True), *lines[1:], ""]))
