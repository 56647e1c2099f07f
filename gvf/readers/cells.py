"""From a cell, as text or as a JSON value, to a number."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gvf.readers.options import Format

Cell = Any
Numbers = NDArray[np.float64]
Positions = NDArray[np.int64]
Mask = NDArray[np.bool_]

TRUTHS = {"true": 1.0, "false": 0.0, "on": 1.0, "off": 0.0, "yes": 1.0, "no": 0.0}
_MISSING = {
    "",
    "na",
    "n/a",
    "#n/a",
    "null",
    "none",
    "<na>",
    "nat",
    "unavailable",
    "unknown",
    "-",
    "--",
    "---",
    "?",
    "–",
    "—",
}
MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_SWAP_MARKS = str.maketrans(",.", ".,")
_ACCOUNTANTS_NEGATIVE = re.compile(r"\([0-9][0-9.,]*\)|[0-9][0-9.,]*-")
_OTHER_MARKS = re.compile(
    r"[-+]?([0-9]*[.,][0-9]+|[0-9]{1,3}([.,'’ \xa0\u202f][0-9]{3})+([.,][0-9]+)?)([eE][-+]?[0-9]+)?"
)

_SYMBOL = r"([numµμckMGhd]?(s|m|g|l|L|V|A|VA|W|Wh|Ah|N|Nm|J|Pa|Hz|bar|rad|Ω|mol|S|B)|[mµμun]T|h|K|C|F|1)(\^?-?[23²³])?"
_SPELT = (
    r"(?i:[°º]\s?[CFK]?|\*[CF]|℃|deg\s?[CFKT]?|degrees?|celsius|kelvin|secs?|seconds?|min|minutes?|hours?|hr|#?yr|met(er|re)s?"
    r"|inch|in|ft|lbf?|volts?|amps?|ohms?|psi[ag]?|rpm|ppm|ppb|lux|lx|db[am]?|gauss|counts|percent|%\s?(rh)?|units?"
    r"|mph|kph|knots|(mm|in)hg|[nf]tu|psu|[lg]pm|bpm|[kmg]ib|[ymdhs]{2,4}([-/:.]\w+)+)"
)
_FACTOR = f"({_SYMBOL}|{_SPELT})"
UNIT = re.compile(rf"{_FACTOR}([/*·. ]{_FACTOR}){{0,3}}")
_QUANTITY = re.compile(r"([$€£]?)\s?([-+−]?[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)?)\s?([^0-9\s.,:/-].{0,15})?")
# One word, whose only digits are powers or a formula's, as in Nm3/h and cmH2O.
_LIKE_A_UNIT = re.compile(r"([^\W\d_]|[°%‰])([^\d\s,;:=_]|[123](?!\d))*")
# No id has a fraction and then a space, so more may follow there, such as `kg CO2` or `1/min`.
_MEASURED = re.compile(r"([-+−]?[0-9]+[.,][0-9]+)\s((?:1?/)?[^\W\d_][^,;:=.]{0,15})")
# Ordinals, and the ends of times and dates.
_NO_UNIT = re.compile(rf"st|nd|rd|th|(?i:[ap]\.?m\.?|z|utc|gmt|({MONTHS})[a-z]*\.?)")


class Cells:
    def __init__(self, form: Format) -> None:
        self.decimal_comma = form.decimal_comma
        self._missing = _MISSING | {value.strip().lower() for value in form.na_values}
        self._placeholders: list[float] = []
        for value in form.na_values:
            with suppress(ValueError):
                self._placeholders.append(float(value.replace(",", ".")))

    def number(self, cell: Cell) -> float | None:
        """NaN for a missing reading, and None for text."""
        if isinstance(cell, str):
            word = cell.strip().lower().replace("−", "-")
            if word in self._missing:
                return math.nan
            if "_" in word:  # Python would read 2024_01 as a number.
                return None
            if word.startswith(("+ ", "- ")):  # Loggers pad between the sign and the digits.
                word = word[0] + word[1:].lstrip()
            cell = TRUTHS.get(word, word.translate(_SWAP_MARKS) if self.decimal_comma else word)
        try:
            number = math.nan if cell is None else float(cell)
        except (ValueError, OverflowError):
            return None
        return math.nan if number in self._placeholders else number

    def plain_numbers(self, cells: Sequence[Cell] | Numbers) -> Numbers | None:
        """The usual case, with no Python loop: None unless every cell is written as a number."""
        try:
            if isinstance(cells[0], str):
                text = "\n".join(cells)
                if "_" in text:
                    return None
                plain = text.translate(_SWAP_MARKS).split("\n") if self.decimal_comma else cells
                values = np.array(list(map(float, plain))).reshape(len(cells))
            elif isinstance(cells, np.ndarray) or str not in set(map(type, cells)):
                values = np.array(cells, np.float64)
            else:
                return None
        except (ValueError, TypeError, OverflowError):
            return None
        if self._placeholders:
            values[np.isin(values, self._placeholders)] = np.nan
        return values

    def is_missing(self, cell: Cell) -> bool:
        number = self.number(cell)
        return number is not None and math.isnan(number)

    def label(self, cell: Cell) -> str:
        """2, 2.0 and "2" are one label. A word stays as it is, even `none` or `off`."""
        text, number = "" if cell is None else str(cell).strip(), self.number(cell)
        if number is None or (isinstance(cell, str) and text.isalpha()):
            return text
        return "" if math.isnan(number) else str(int(number)) if number.is_integer() and number < 2**53 else text


def quantity(text: str) -> tuple[str, str] | None:
    """The number and the unit of `20.5 °C` or `$3`. Only its whole column shows whether it is a reading."""
    if (match := _MEASURED.fullmatch(text.strip())) and not _NO_UNIT.fullmatch(match[2].split()[0]):
        return match[1], match[2]
    if match := _QUANTITY.fullmatch(text.strip()):
        currency, number, unit = match.groups("")
        is_unit = is_known_unit(unit) or (_LIKE_A_UNIT.fullmatch(unit) and not _NO_UNIT.fullmatch(unit))
        if not unit if currency else is_unit:
            return number, currency or unit
    return None


def is_known_unit(text: str) -> bool:
    return text in ("$", "€", "£") or UNIT.fullmatch(text) is not None


def is_like_an_id(text: str) -> bool:
    """As `3A` is, though it may be a current."""
    return re.fullmatch(r"[0-9]+([a-z]|[A-Z]{1,2})", text.strip()) is not None


def is_like_a_number(text: str) -> bool:
    """Whether text that was not read as a number is one with other marks for its decimals, groups or sign."""
    return _OTHER_MARKS.fullmatch(text.strip()) is not None or is_accountants_negative(text)


def is_accountants_negative(text: str) -> bool:
    return _ACCOUNTANTS_NEGATIVE.fullmatch(text.strip()) is not None


def filled_forward(values: Numbers) -> Numbers:
    """Each NaN replaced by the last number above it, if there is one."""
    rows = np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))
    return np.take_along_axis(values, np.maximum.accumulate(np.where(np.isnan(values), 0, rows)), axis=0)
