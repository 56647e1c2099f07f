"""From a cell, as text or as a JSON value, to a number."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gvf.readers.options import Format

Cell = Any
Numbers = NDArray[np.float64]

_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "<na>", "-", "--", "?"}
_TRUTHS = {"true": 1.0, "false": 0.0}
_SWAP_MARKS = str.maketrans(",.", ".,")
_ACCOUNTANTS_NEGATIVE = re.compile(r"\([0-9][0-9.,]*\)|[0-9][0-9.,]*-")
_OTHER_MARKS = re.compile(
    r"[-+]?([0-9]*[.,][0-9]+|[0-9]{1,3}([.,' \xa0\u202f][0-9]{3})+([.,][0-9]+)?)([eE][-+]?[0-9]+)?"
)


class Cells:
    def __init__(self, form: Format, is_table: bool = True) -> None:
        self.decimal_comma = form.decimal_comma and is_table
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
            cell = _TRUTHS.get(word, word.translate(_SWAP_MARKS) if self.decimal_comma else word)
        try:
            number = math.nan if cell is None else float(cell)
        except (ValueError, OverflowError):
            return None
        return math.nan if number in self._placeholders else number

    def numbers(self, cells: Sequence[Cell]) -> tuple[Numbers, list[int]]:
        """The cells as numbers, with NaN for any other, and the positions of those that are text."""
        with suppress(ValueError, TypeError, OverflowError):
            text = "\n".join(cells) if isinstance(cells[0], str) else ""
            if "_" not in text:
                plain = text.translate(_SWAP_MARKS).split("\n") if self.decimal_comma else cells
                values = np.array(list(map(float, plain))).reshape(len(cells))
                if self._placeholders:
                    values[np.isin(values, self._placeholders)] = np.nan
                return values, []
        read = list(map(self.number, cells))
        return np.array(read, np.float64), [k for k, number in enumerate(read) if number is None]

    def is_missing(self, cell: Cell) -> bool:
        number = self.number(cell)
        return number is not None and math.isnan(number)


def is_like_a_number(text: str) -> bool:
    """Whether text that was not read as a number is one with other marks for its decimals, groups or sign."""
    return _OTHER_MARKS.fullmatch(text.strip()) is not None or is_accountants_negative(text)


def is_accountants_negative(text: str) -> bool:
    return _ACCOUNTANTS_NEGATIVE.fullmatch(text.strip()) is not None


def seconds(cell: Cell) -> float | None:
    """An ISO 8601 date and time as seconds since 1970. One with no zone is taken for UTC."""
    try:
        moment = datetime.fromisoformat(str(cell).strip())
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
