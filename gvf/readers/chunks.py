"""What a reader of any format gives: chunks of data rows, and an account of the rows that it left out."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from gvf.errors import shown
from gvf.readers.cells import Cell, Numbers

_T = TypeVar("_T")
CUT_OFF = "the last line is cut off"


class Chunk(NamedTuple):
    rows: int
    cells: Mapping[str, Sequence[Cell] | Numbers]
    """By column. One that these rows do not mention is absent."""


@dataclass
class Remarks:
    left_out: dict[str, tuple[int, str]] = field(default_factory=dict)
    """For each reason, the number of rows and the first of them."""
    notes: list[str] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)
    """Of the columns for which the file gives one."""
    columns_left_out: dict[str, str] = field(default_factory=dict)
    """A recording's topics and fields, or a long table's columns, that were not read, each with the reason."""

    def leave_out(self, reason: str, example: str = "", rows: int = 1) -> None:
        count, first = self.left_out.get(reason, (0, example and shown(example)))
        if rows:
            self.left_out[reason] = (count + rows, first)


def rows_at_once(width: int) -> int:
    """Enough to spread Python's cost, and few enough to take little memory."""
    return min(max(100_000 // max(width, 1), 16), 4096)


def batched(items: Iterable[_T], size: int) -> Iterator[list[_T]]:
    remaining = iter(items)
    return iter(lambda: list(itertools.islice(remaining, size)), [])
