"""A data frame's row as an observation. Neither pandas nor polars is imported: a frame has brought its own."""

import re
import sys
from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from numbers import Real
from typing import Any

import numpy as np

from gvf.errors import InvalidInput

STAMP = "@time"
"""The key of an observation's time."""
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d|$)")
# No frame has so many rows, so such a label is no row's number.
_PLAINLY_UNIX = 1e9, 4e9


def is_a(value: object, library: str, *kinds: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, kind) for kind in kinds))


def is_frame(value: object) -> bool:
    return is_a(value, "pandas", "DataFrame") or is_a(value, "polars", "DataFrame")


def is_pandas_missing(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def with_observations(transition: dict[str, Any]) -> dict[str, Any]:
    """Changes the transition in place. Only these two keys hold rows: elsewhere a Series is a list of numbers."""
    for key in ("next_obs", "obs"):
        if (row := transition.get(key)) is not None:
            transition[key] = observation(key, row)
    return transition


def observation(field: str, row: Any) -> Any:
    """Its names are those that the frame's columns have in a replay. Whatever is no row is left as it is."""
    if type(row) is dict:  # A control loop's, which should not wait for the checks below.
        return row
    if is_frame(row) and len(row) != 1:
        raise InvalidInput(f"{field}: expected one row, got a frame of {len(row):,}; gvf.replay learns a whole frame")
    if is_a(row, "pandas", "DataFrame"):
        row = row.iloc[0]
    if is_a(row, "pandas", "Series"):
        cells, label = row, row.name
    elif is_a(row, "polars", "DataFrame"):
        cells, label = row.row(0, named=True), None
    elif isinstance(row, tuple) and hasattr(row, "_asdict"):
        cells = row._asdict()
        if any(name.startswith("_") for name in cells):  # Its signal would be taken as missing.
            raise InvalidInput(f"{field}: itertuples() has renamed a column of this row; use iterrows() instead")
        label = cells.pop("Index", None)
    else:
        return row
    obs = {}
    for key, cell in cells.items():
        obs[name := column_name(key)] = cell
        obs.update(leaves(name, cell))
    parts = label if isinstance(label, tuple) else (label,)
    return next(({STAMP: part} for part in parts if _is_a_time(part)), {}) | obs


def _is_a_time(label: object) -> bool:
    if isinstance(label, str):
        return _ISO_DATE.match(label) is not None
    if isinstance(label, Real):
        return _PLAINLY_UNIX[0] < float(label) < _PLAINLY_UNIX[1]
    return isinstance(label, date | timedelta) or is_a(label, "pandas", "Period")


def column_name(label: object) -> str:
    """The levels of a column's label are joined by dots."""
    parts = label if isinstance(label, tuple) else (label,)
    return ".".join(filter(None, (tidy(str(part)) for part in parts)))


def leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The parts of a nested value, under names such as `imu.gyro[0]`."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from leaves(f"{name}.{column_name(key)}", item)
    elif isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
        for k, item in enumerate(value):
            yield from leaves(f"{name}[{k}]", item)
    else:
        yield name, value


def tidy(name: str) -> str:
    """A name with plain, single spaces, and nothing invisible."""
    return "".join(filter(str.isprintable, " ".join(name.split())))
