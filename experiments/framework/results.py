"""What an experiment is given, and what it gives back."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Self, TypeVar

from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from experiments.framework.statistics import Estimate, mean, paired

_Size = TypeVar("_Size")
Cell = str | float | Estimate
Row = Mapping[str, Cell]
_STANDARD_ERRORS = 2


class MissingData(Exception):
    """The experiment needs a file that is not in the data folder."""


@dataclass(frozen=True)
class Settings:
    quick: bool = False
    data: Path | None = None

    def pick(self, full: _Size, quick: _Size) -> _Size:
        return quick if self.quick else full

    def data_path(self, name: str) -> Path | None:
        """None where no folder was given."""
        if self.data is None:
            return None
        if not (self.data / name).is_file():
            raise MissingData(f"--data is {self.data}; expected a folder that holds {name}")
        return self.data / name


class Verdict(StrEnum):
    HOLDS = "holds"
    UNRESOLVED = "unresolved"
    FAILS = "does not hold"


@dataclass(frozen=True)
class Claim:
    """Made by the methods below, so that the data decide. `source` is a section, and `text` the claim in our words."""

    source: str
    text: str
    ours: Estimate
    verdict: Verdict
    published: str = ""
    is_exact: bool = False
    """It does not depend on luck or on the number of runs, so the command fails if it breaks."""

    @classmethod
    def above(cls, source: str, text: str, ours: Estimate, bound: float, published: str = "") -> Self:
        """Unresolved within two standard errors of the bound."""
        return cls(source, text, ours, _verdict(ours.value - bound, ours.error), published)

    @classmethod
    def below(cls, source: str, text: str, ours: Estimate, bound: float, published: str = "") -> Self:
        return cls(source, text, ours, _verdict(bound - ours.value, ours.error), published)

    @classmethod
    def less(cls, source: str, text: str, a: ArrayLike, b: ArrayLike, published: str = "") -> Self:
        """That a is less than b, paired by run. Our number is a − b."""
        return cls.below(source, text, paired(a, b), 0.0, published)

    @classmethod
    def near(cls, source: str, text: str, ours: Estimate, published: float, within: float = 0.15) -> Self:
        """Holds within that share of the figure. Fails where two standard errors do not make up the rest."""
        room = within * abs(published) - abs(ours.value - published)
        return cls(source, text, ours, Verdict.HOLDS if room >= 0 else _verdict(room, ours.error), f"{published:g}")

    @classmethod
    def sometimes(cls, source: str, text: str, happened: ArrayLike) -> Self:
        """One case shows that it can happen, and no number of runs that it cannot. Our number is their share."""
        share = mean(happened)
        return cls(source, text, share, Verdict.HOLDS if share.value else Verdict.UNRESOLVED)

    @classmethod
    def exact(cls, source: str, text: str, ours: float, holds: bool, published: str = "") -> Self:
        """`holds` is a test of `ours`."""
        return cls(source, text, Estimate(float(ours)), Verdict.HOLDS if holds else Verdict.FAILS, published, True)


@dataclass(frozen=True)
class Result:
    title: str
    method: str
    """The set-up in paragraphs of Markdown, with the sizes that were run and any departure from the source."""
    figure: Figure
    table: Sequence[Row]
    """Rows that share their keys. Put a divergence that is expected in words, since a number must be finite."""
    claims: Sequence[Claim]

    def faults(self) -> list[str]:
        """What no lack of runs can excuse."""
        numbers: list[tuple[str, Cell]] = [(claim.text, claim.ours) for claim in self.claims]
        numbers += [cell for row in self.table for cell in row.items()]
        broken = [claim for claim in self.claims if claim.is_exact and claim.verdict != Verdict.HOLDS]
        return [
            *(f"not finite: {name}" for name, number in numbers if not _is_finite(number)),
            *(f"an exact claim broke, at {claim.ours}: {claim.text}" for claim in broken),
        ]


def _verdict(margin: float, error: float) -> Verdict:
    if margin > _STANDARD_ERRORS * error:
        return Verdict.HOLDS
    return Verdict.UNRESOLVED if margin > -_STANDARD_ERRORS * error else Verdict.FAILS


def _is_finite(cell: Cell) -> bool:
    if isinstance(cell, Estimate):
        return math.isfinite(cell.value) and math.isfinite(cell.error)
    return isinstance(cell, str) or math.isfinite(cell)
