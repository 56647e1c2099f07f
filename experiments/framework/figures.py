"""Figures that need no display."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike


def panels(columns: int = 1, rows: int = 1) -> tuple[Figure, list[Axes]]:
    """A figure, and its axes row by row."""
    figure = Figure(figsize=(4.6 * columns, 3.5 * rows), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def band(axes: Axes, x: ArrayLike, runs: ArrayLike, label: str, style: str = "-") -> None:
    """Draw the mean of [runs, x], shaded one standard error either side."""
    values = np.asarray(runs, np.float64)
    middle, error = values.mean(axis=0), values.std(axis=0, ddof=1) / np.sqrt(len(values))
    (line,) = axes.plot(x, middle, style, label=label)
    axes.fill_between(x, middle - error, middle + error, color=line.get_color(), alpha=0.2, linewidth=0)
    axes.legend(fontsize="small")
