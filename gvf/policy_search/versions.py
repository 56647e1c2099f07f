"""A searched policy's parameters, past and present."""

import copy
import itertools
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from gvf import limits
from gvf.errors import NotFound, expected
from gvf.learners.policy_search.episodes import Gaussian


class Version(BaseModel):
    """As the journal and snapshots hold it. Version 0 is the spec's own, and has no more than its parameters."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)
    version: int
    parameters: bytes
    """For each dimension of the action, its weights and then its std, as little-endian float64."""
    parent: int | None = None
    created_at: float | None = None
    nu: float | None = None
    cap: float | None = None
    ridge: float | None = None
    estimated_return: float | None = None
    ess: float | None = None
    episodes: int | None = None


def packed(policy: Gaussian) -> bytes:
    return np.column_stack(policy).astype("<f8").tobytes()


class Versions:
    def __init__(self, initial: Gaussian) -> None:
        self._shape = (len(initial.std), initial.weights.shape[1] + 1)
        self.kept = {0: Version(version=0, parameters=packed(initial))}
        self.current = self.kept[0]
        self.last_reply: tuple[str, dict[str, Any]] | None = None
        """The `id` of the request that made the newest version, and what it was told."""

    @property
    def newest(self) -> int:
        return next(reversed(self.kept))

    def find(self, number: object) -> Version:
        """The version that a request names, or else the current one."""
        if number is None:
            return self.current
        if type(number) is not int:
            raise expected("version", "a whole number", number)
        if number not in self.kept:
            later = f", and {next(itertools.islice(self.kept, 1, None))} to {self.newest}" if self.newest else ""
            raise NotFound(str(expected("version", f"one that is kept (0{later})", number)))
        return self.kept[number]

    def reply_to(self, request_id: str | None) -> dict[str, Any] | None:
        return copy.deepcopy(self.last_reply[1]) if self.last_reply and self.last_reply[0] == request_id else None

    def policy(self, version: Version) -> Gaussian:
        table = np.frombuffer(version.parameters, "<f8").reshape(self._shape)
        return Gaussian(table[:, :-1], table[:, -1])

    def add(self, version: Version) -> None:
        self.kept[version.version] = self.current = version
        if len(self.kept) > limits.POLICY_VERSIONS:
            del self.kept[next(itertools.islice(self.kept, 1, None))]

    def store(self) -> dict[str, Any]:
        later = [version.model_dump() for version in self.kept.values() if version.version]
        return {"later": later, "current": self.current.version, "last_reply": self.last_reply}

    @classmethod
    def restore(cls, stored: Any, initial: Gaussian) -> Self:
        versions, fields = cls(initial), _Stored.model_validate(stored)
        for version in fields.later:
            weights, std = versions.policy(version)
            if version.version <= versions.newest or not np.isfinite([*weights.T, std]).all() or std.min() <= 0:
                raise ValueError("a policy's version is not valid")
            versions.add(version)
        versions.current, versions.last_reply = versions.kept[fields.current], fields.last_reply
        return versions


class _Stored(BaseModel):
    later: list[Version]
    current: int
    last_reply: tuple[str, dict[str, Any]] | None
