"""The reply to a request of transitions, and its two forms on the wire."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Predictions = dict[str, float | None]


def by_name(names: Sequence[str], values: NDArray[np.floating[Any]]) -> Predictions:
    predictions: Predictions = dict(zip(names, values.tolist(), strict=True))
    for k in np.flatnonzero(np.isnan(values)).tolist():
        predictions[names[k]] = None
    return predictions


@dataclass
class Reply:
    steps: int
    seq: int | None
    learned: int
    duplicates: int
    names: Sequence[str]
    values: NDArray[np.float64] | None
    each: list[NDArray[np.float64] | None] | None

    def as_json(self) -> dict[str, Any]:
        reply = self._counts()
        if self.values is not None:
            reply["predictions"] = by_name(self.names, self.values)
        if self.each is not None:
            reply["each"] = [None if values is None else by_name(self.names, values) for values in self.each]
        return reply

    def as_binary(self, dtype: str) -> dict[str, Any]:
        """Without `names`, which the caller adds when the other side does not have them."""
        reply = self._counts()
        with np.errstate(over="ignore"):
            if self.values is not None:
                reply["values"] = self.values.astype(dtype).tobytes()
            if self.each is not None:
                reply["each"] = [None if values is None else values.astype(dtype).tobytes() for values in self.each]
        return reply

    @classmethod
    def from_binary(cls, reply: Mapping[str, Any], names: Sequence[str]) -> Reply:
        """Reads `as_binary("<f8")`."""

        def unpack(packed: bytes | None) -> NDArray[np.float64] | None:
            return None if packed is None else np.frombuffer(packed, "<f8")

        each = [unpack(packed) for packed in reply["each"]] if "each" in reply else None
        counts = reply["steps"], reply["seq"], reply["learned"], reply["duplicates"]
        return cls(*counts, names, unpack(reply.get("values")), each)

    def _counts(self) -> dict[str, Any]:
        return {"steps": self.steps, "seq": self.seq, "learned": self.learned, "duplicates": self.duplicates}
