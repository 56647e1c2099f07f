"""The reply to a request of transitions, and its two forms on the wire."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Predictions = dict[str, Any]
"""By GVF: a number, or None where there is no answer; with `detail`, a mapping."""
_DETAIL_ROWS = 4


class Legend(NamedTuple):
    """What it takes to read answers in detail, whose rows are the value, `low`, `high`, and a code for the doubt."""

    reasons: Mapping[float, str]
    units: Sequence[str | None]
    updated_at: float | None


def by_name(names: Sequence[str], values: NDArray[np.floating[Any]]) -> Predictions:
    numbers = values.tolist()
    if math.isnan(sum(numbers)):
        numbers = [None if math.isnan(number) else number for number in numbers]
    return dict(zip(names, numbers, strict=True))


def in_detail(names: Sequence[str], rows: NDArray[np.floating[Any]], legend: Legend) -> Predictions:
    stamp = {} if legend.updated_at is None else {"updated_at": legend.updated_at}
    predictions = {}
    for name, unit, column in zip(names, legend.units, rows.T.tolist(), strict=True):
        value, low, high, doubt = (None if math.isnan(number) else number for number in column)
        trust = "none" if value is None else "weak" if doubt else "good"
        answer = {"value": value, "low": low, "high": high, "trust": trust}
        predictions[name] = answer | {"reason": legend.reasons[doubt] if doubt else None, "unit": unit} | stamp
    return predictions


@dataclass(slots=True)
class Reply:
    steps: int
    seq: int | None
    learned: int
    duplicates: int
    names: Sequence[str]
    values: NDArray[np.float64] | None
    each: list[NDArray[np.float64] | None] | None
    legend: Legend | None = None
    """Set where `values` and `each` are in detail."""

    def predictions(self) -> Predictions:
        return {} if self.values is None else self.named(self.values, self.legend)

    def as_json(self) -> dict[str, Any]:
        reply = self._counts()
        if self.values is not None:
            reply["predictions"] = self.predictions()
        if self.each is not None:
            earlier = self.legend and self.legend._replace(updated_at=None)
            reply["each"] = [None if values is None else self.named(values, earlier) for values in self.each]
        return reply

    def as_binary(self, dtype: str) -> dict[str, Any]:
        """Without `names`, which the caller adds when the other side does not have them."""
        reply = self._counts()
        with np.errstate(over="ignore"):
            if self.values is not None:
                reply["values"] = self.values.astype(dtype).tobytes()
            if self.each is not None:
                reply["each"] = [None if values is None else values.astype(dtype).tobytes() for values in self.each]
        if self.legend:
            reply |= self.legend._asdict() | {"reasons": list(self.legend.reasons.items())}
        return reply

    @classmethod
    def from_binary(cls, reply: Mapping[str, Any], names: Sequence[str]) -> Reply:
        """Reads `as_binary("<f8")`."""
        legend = Legend(dict(reply["reasons"]), reply["units"], reply["updated_at"]) if "reasons" in reply else None
        shape = (_DETAIL_ROWS, len(names)) if legend else (len(names),)

        def unpack(packed: bytes | None) -> NDArray[np.float64] | None:
            return None if packed is None else np.frombuffer(packed, "<f8").reshape(shape)

        each = [unpack(packed) for packed in reply["each"]] if "each" in reply else None
        counts = reply["steps"], reply["seq"], reply["learned"], reply["duplicates"]
        return cls(*counts, names, unpack(reply.get("values")), each, legend)

    def named(self, values: NDArray[np.float64], legend: Legend | None) -> Predictions:
        return in_detail(self.names, values, legend) if legend else by_name(self.names, values)

    def _counts(self) -> dict[str, Any]:
        return {"steps": self.steps, "seq": self.seq, "learned": self.learned, "duplicates": self.duplicates}
