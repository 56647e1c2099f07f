"""A replay's answers, their bands and what followed, drawn with matplotlib."""

from collections.abc import Iterable, Sequence
from zoneinfo import ZoneInfo

import numpy as np

from gvf.api.notebook.frames import as_dates
from gvf.errors import InvalidInput, expected, unknown
from gvf.learners.chunk import HIGH, LOW, VALUE
from gvf.learners.kernel import Floats, Indices
from gvf.learners.outcomes import VALUE_THEN
from gvf.offline.hindsight import FOLLOWED, trusts_of
from gvf.offline.replay import Replay
from gvf.offline.units import shown_as
from gvf.questions import target_of
from gvf.readers.log import Log
from gvf.spec.models import GvfSpec

try:
    from matplotlib import dates, pyplot
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("plot() needs matplotlib: pip install matplotlib", name=error.name) from error

_PLOTTED_UNASKED = 6


class _ShownOnce(Figure):
    def _repr_html_(self) -> None:
        """A notebook shows a cell's value, and then every figure that is still open."""
        if "inline" in pyplot.get_backend():
            pyplot.close(self)


def plot(learner: Replay, log: Log, zone: str | None, names: str | Sequence[str] | None, rows: int) -> Figure:
    places = {gvf.name: k for k, gvf in enumerate(learner.spec.gvfs)}
    if names is None:
        names = list(places)[:_PLOTTED_UNASKED]
    names = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    for name in (name for name in names if name not in places):
        raise InvalidInput(f"names: {unknown('prediction', name, places)}")
    if not names:
        raise InvalidInput("names: there is no prediction to plot")
    if not isinstance(rows, int | np.integer) or rows < 2:
        raise expected("rows", "a whole number of at least 2", rows)
    positions = log.of_last_stream()[-rows:]
    is_timed = log.has_seconds and bool((np.diff(log.times(positions)) >= 0).all())

    figure = pyplot.figure(FigureClass=_ShownOnce, figsize=(10, 1 + 2.4 * len(names)), layout="constrained")
    charts = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    for chart, name in zip(charts, names, strict=True):
        gvf = learner.spec.gvfs[places[name]]
        units = shown_as(gvf, learner.spec)
        answers, (x, says) = learner.hindsight.read(places[name])[positions], _places(gvf, log, positions, is_timed)
        _draw(chart, as_dates(x) if is_timed and log.has_dates else x, answers, units.scale, log.breaks[positions])
        stream = f", of the stream {log.streams.names[log.streams.codes[-1]]}" if log.streams else ""
        title = f"{name}{', as an average' if units.scale != 1 else says}{stream}"
        # A name with two $ signs would be read as mathematics.
        chart.set_title(title, loc="left", fontsize="medium", parse_math=False)
        chart.set_ylabel(units.unit or "", parse_math=False)
    if is_timed and log.has_dates:
        charts[-1].xaxis.set_major_locator(locator := dates.AutoDateLocator(tz=ZoneInfo(zone or "UTC")))
        charts[-1].xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=locator.tz))
        charts[-1].set_xlabel(f"Time ({zone})" if zone else "Time")
    else:
        charts[-1].set_xlabel("Seconds" if is_timed else "Row")
    figure.legend(*charts[0].get_legend_handles_labels(), loc="outside upper right", ncols=4, frameon=False)
    return figure


def _places(gvf: GvfSpec, log: Log, positions: Indices, is_timed: bool) -> tuple[Floats, str]:
    """A value is drawn at the time that it is about, so the last forecasts reach beyond the log. Also says so."""
    x = log.times(positions) if is_timed else positions.astype(np.float64) + 1
    target, step = target_of(gvf), log.usual_step()
    if target.outcome != VALUE_THEN or not target.horizon or not is_timed or not step:
        return x, ""
    return x + target.horizon.length * (1.0 if target.horizon.is_seconds else step), ", at the time that it is about"


def _draw(chart: Axes, x: np.ndarray, answers: Floats, scale: float, breaks: np.ndarray) -> None:
    # No line is drawn across a gap in the log.
    gaps, is_good = np.flatnonzero(breaks[:-1]) + 1, trusts_of(answers) == 0
    x, is_good, shown = (
        np.insert(x, gaps, x[gaps]),
        np.insert(is_good, gaps, True),
        np.insert(scale * answers, gaps, np.nan, 0),
    )
    chart.fill_between(x, shown[:, LOW], shown[:, HIGH], color="C0", alpha=0.2, linewidth=0, label="90% band")
    chart.plot(x, shown[:, FOLLOWED], color="0.25", linewidth=1, label="What followed")
    chart.plot(x, shown[:, VALUE], color="C0", linewidth=1.5, label="Answer")
    chart.plot(x[~is_good], shown[~is_good, VALUE], ".", color="C1", markersize=4, label="Not good")
