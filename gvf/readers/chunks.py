"""What a reader of any format gives: chunks of data rows, and an account of the rows that it left out."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from gvf.errors import shown
from gvf.readers.cells import Cell

_T = TypeVar("_T")
CUT_OFF = "the last line is cut off"


class Chunk(NamedTuple):
    rows: int
    cells: dict[str, Sequence[Cell]]
    """By column. One that these rows do not mention is absent."""


@dataclass
class Remarks:
    left_out: dict[str, tuple[int, str]] = field(default_factory=dict)
    """For each reason, the number of rows and the first of them."""
    notes: list[str] = field(default_factory=list)

    def leave_out(self, reason: str, example: str = "") -> None:
        count, first = self.left_out.get(reason, (0, example and shown(example)))
        self.left_out[reason] = (count + 1, first)


def batched(items: Iterable[_T], size: int = 1000) -> Iterator[list[_T]]:
    remaining = iter(items)
    return iter(lambda: list(itertools.islice(remaining, size)), [])
