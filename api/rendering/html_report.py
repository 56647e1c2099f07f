"""The report of `gvf replay`: one page that needs no network."""

import math
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gvf.api.rendering import tables
from gvf.api.rendering.templates import environment
from gvf.api.rendering.text import account_lines, printable


def render(result: Mapping[str, Any], rows: NDArray[np.int64], series: Mapping[str, NDArray[np.float64]]) -> str:
    vendor = files("gvf.api") / "dashboard" / "vendor"
    plotted = range(series["prediction"].shape[1])
    return environment.get_template("report.html").render(
        result=result,
        title=printable(Path(result["log"]["file"]).name),
        account=account_lines(result["log"]),
        tables=tables,
        data={"rows": rows.tolist(), "plots": [{key: _rounded(s[:, k]) for key, s in series.items()} for k in plotted]},
        vendored=lambda name: (vendor / name).read_text(encoding="utf-8"),
    )


def _rounded(values: NDArray[np.float64]) -> list[float | None]:
    """To four digits of the values' span, however large their offset."""
    known = values[np.isfinite(values)].tolist()
    span = max(known) - min(known) if known else 0.0
    digits = 4 - math.ceil(math.log10(span)) if 0 < span < math.inf else 12
    return [round(value, digits) if math.isfinite(value) else None for value in values.tolist()]
