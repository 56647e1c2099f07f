"""Dates and times of day, as text, to Unix time. DuckDB parses them, with their zones taken off, as if in UTC."""

from collections.abc import Sequence

import duckdb
import numpy as np

from gvf.errors import InvalidInput
from gvf.readers.cells import Numbers
from gvf.readers.sources import cause_of, database

DAY = 86_400.0
ISO, TIME_OF_DAY = "ISO 8601", ""
_NUMBERED = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d")
_NAMED = ("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d/%b/%Y", "%d%b%Y", "%Y-%b-%d", "%b %d %Y", "%b %d, %Y", "%a, %d %b %Y")
_DATES = (
    *(date.replace("-", mark) for date in _NUMBERED for mark in "-/. "),
    *(date.replace("%b", month) for date in _NAMED for month in ("%b", "%B")),
    *("%Y-%m", "%Y%m%d", "%a %b %d %Y", "%a %b %d %H:%M:%S %Y"),
)
_TIMES = (
    *("%H:%M:%S", "%H:%M", "%H:%M:%S.%n", "%H:%M:%S,%n", "%H:%M:%S:%g", "%H.%M.%S", "%H-%M-%S"),
    *("%I:%M:%S %p", "%I:%M %p", "%I:%M:%S.%n %p", "%I:%M%p"),
)
# A stopwatch passes 24 hours, and pandas writes `1 days 02:00:00`.
_ELAPSED = r"try_cast(nullif(regexp_extract(text, '^(\d+ days? )?\d+:\d\d:\d\d(\.\d+)?$'), '') AS INTERVAL)"
# DuckDB would take whatever still follows the time for a zone, and `bst` for Bangladesh's.
_ISO = r"CASE WHEN NOT regexp_matches(text, ':\d\d[\d:.]*[^\d:.]') THEN try_cast(text AS TIMESTAMPTZ) END"
# Hour 24 is the next day's midnight.
_QUERY = r"""
    SELECT coalesce(epoch({}) + 86400 * (text != cell)::INT, 'nan') AS seconds
    FROM (SELECT cell, regexp_replace(cell, '(^|[ T])24([:.]00)', '\100\2') AS text
          FROM (SELECT unnest(string_split($cells, chr(10))) AS cell))
"""
_YEARS_1900_TO_2200 = (-2.21e9, 7.26e9)


class Dates:
    """A form is `ISO`, `TIME_OF_DAY`, or a `strptime` format that any usual time of day may follow."""

    def __init__(self) -> None:
        self._database = database()

    def seconds(self, texts: Sequence[str], form: str) -> Numbers:
        """NaN where a text is not in this form."""
        if form == ISO:
            seconds = self._parse(texts, _ISO)
        else:
            seconds = self._parse(texts, "try_strptime(text, $formats)", formats=_formats(form))
        if form == TIME_OF_DAY:
            seconds = (seconds + 25_567 * DAY).round(6)  # With no date, DuckDB gives 1 January 1900.
            return np.where(np.isnan(seconds), self._parse(texts, _ELAPSED), seconds)
        # `%Y` would take `25` for the year 25.
        return np.where((seconds > _YEARS_1900_TO_2200[0]) & (seconds < _YEARS_1900_TO_2200[1]), seconds, np.nan)

    def forms_of(self, sample: Sequence[str]) -> list[str]:
        """Those that fit most of the sample."""
        if np.isfinite(self.seconds(sample, ISO)).mean() > 0.9:
            return [ISO]
        fits = {form: int(np.isfinite(self.seconds(sample, form)).sum()) for form in (TIME_OF_DAY, *_DATES)}
        return [form for form, count in fits.items() if count and count == max(fits.values())]

    def spelt_out(self, text: str, form: str) -> str:
        """The whole format of this text."""
        whole = (f for f in _formats(form) if np.isfinite(self._parse([text], "try_strptime(text, $f)", f=f)[0]))
        return next(whole, form).replace("%n", "%f")

    def _parse(self, texts: Sequence[str], moment: str, **parameters: object) -> Numbers:
        cells = "\n".join(" ".join(text.split()) for text in texts)
        try:
            result = self._database.execute(_QUERY.format(moment), {"cells": cells, **parameters})
            return np.asarray(result.fetchnumpy()["seconds"], np.float64)
        except duckdb.Error as error:
            raise InvalidInput(f"--time-format: {cause_of(error)}") from None


def _formats(form: str) -> list[str]:
    if form == TIME_OF_DAY:
        return [*_TIMES, "%M:%S.%n"]
    if "%H" in form or "%I" in form:
        return [form.replace("%f", "%n")]
    return [form, *(f"{form}{gap}{time}" for gap in (" ", "T", ", ", "_") for time in _TIMES), f"{form}T%H%M%S"]
