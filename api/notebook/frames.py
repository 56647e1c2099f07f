"""Columns of numpy arrays as a frame of the library that came in."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gvf.readers.frames import Frame, PandasFrame
from gvf.readers.log import Log

Columns = dict[str, NDArray[Any]]


def by_name(columns: Columns, like: Frame | None) -> Any:
    return _table(columns, like).set_index("name") if isinstance(like, PandasFrame) else _table(columns, like)


def by_row(columns: Columns, log: Log, like: Frame | None, zone: str | None) -> Any:
    """`columns` are by position in the log. They go back to the input's rows, unless those were joined into others."""
    if like and not log.has_new_rows:
        placed = {name: _placed(values, log.order, like.rows) for name, values in columns.items()}
        return _table(placed, like).set_axis(like.index) if isinstance(like, PandasFrame) else _table(placed, like)
    keys: Columns = {}
    stream, time = (f"log:{key}" if key in columns else key for key in ("stream", "time"))
    if log.streams:
        keys[stream] = np.array(log.streams.names, object)[log.streams.codes]
    if log.has_seconds:
        keys[time] = as_dates(log.times()) if log.has_dates else log.times()
    table = _table(keys | columns, like)
    if isinstance(like, PandasFrame):
        if log.has_dates and zone:
            table[time] = table[time].dt.tz_localize("UTC").dt.tz_convert(zone)
        return table.set_index(list(keys)) if keys else table
    if like and log.has_dates and zone:
        return table.with_columns(table[time].dt.replace_time_zone("UTC").dt.convert_time_zone(zone))
    return table


def as_dates(seconds: NDArray[np.float64]) -> NDArray[np.datetime64]:
    """In UTC."""
    return np.round(seconds * 1e6).astype("datetime64[us]")


def _placed(values: NDArray[Any], rows: NDArray[np.int64], count: int) -> NDArray[Any]:
    """A row that was left out has no answer."""
    placed = np.full(count, "none" if values.dtype == object else np.nan, values.dtype)
    placed[rows] = values
    return placed


def _table(columns: Columns, like: Frame | None) -> Any:
    if like is None:
        return columns
    if isinstance(like, PandasFrame):
        return like.library.DataFrame(columns)
    polars = like.library
    return polars.DataFrame(
        polars.Series(name, values.tolist(), polars.String)
        if values.dtype == object
        else polars.Series(name, values, nan_to_null=True)
        for name, values in columns.items()
    )
