"""What each learner's expected update is, which decides the key matrix that speaks for it."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from learners.key_matrix import Correction


class Update(Enum):
    TD = auto()
    EMPHATIC = auto()
    GRADIENT = auto()
    LEAST_SQUARES = auto()
    MONTE_CARLO = auto()


class Family(NamedTuple):
    update: Update
    by_usage: bool = False
    """Each feature has a step size of its own, so the key matrix is only that of the update's direction."""
    of_actions: bool = False


def _each(kinds: str, family: Family) -> dict[str, Family]:
    return dict.fromkeys(kinds.split(), family)


# A true online learner's expected update is its plain form's, to first order in α. The blend's weights are TD(λ)'s.
FAMILIES = {
    **_each("td to-td blend-v1", Family(Update.TD)),
    **_each("u-td u-to-td wis-td", Family(Update.TD, by_usage=True)),
    **_each("etd", Family(Update.EMPHATIC)),
    **_each("gtd tdrc to-gtd", Family(Update.GRADIENT)),
    **_each("wis-gtd wis-to-gtd", Family(Update.GRADIENT, by_usage=True)),
    **_each("lstd lstd-to wis-lstd", Family(Update.LEAST_SQUARES)),
    **_each("ois-ls wis-ls ois2-ls wis2-ls delayed", Family(Update.MONTE_CARLO)),
    **_each("abq ab-trace gq tree-backup retrace", Family(Update.GRADIENT, of_actions=True)),
}


class Subject(NamedTuple):
    """The learner that is judged, with its step sizes as numbers."""

    kind: str
    family: Family
    alpha: float | None
    correction: Correction | None

    @classmethod
    def of(cls, kind: str, parameters: Mapping[str, Any], norm: float, emphasis: float = 1.0) -> "Subject":
        """`norm` is the mean ‖φ‖² and `emphasis` the mean M, by which scaled step sizes are divided."""
        family, norm = FAMILIES[kind], norm or 1.0
        alpha = _number(parameters.get("alpha"), 1.0 / (norm * max(emphasis, 1.0)))
        beta, correction = _number(parameters.get("beta"), 1.0 / norm), None
        # A usage step size settles at about η.
        step = _number(parameters["eta"], 1.0 / norm) if family.by_usage else alpha
        if family.update is Update.GRADIENT and beta:
            correction = Correction(beta / (step or beta), _number(parameters.get("regularizer"), norm) or 0.0)
        elif family.update is Update.GRADIENT:
            family = family._replace(update=Update.TD)
        return cls(kind, family, alpha, correction)

    @property
    def has_step_size(self) -> bool:
        return self.family.update not in (Update.LEAST_SQUARES, Update.MONTE_CARLO)


def _number(value: Any, scale: float) -> float | None:
    return None if value is None else float(value["scaled"] * scale if isinstance(value, dict) else value)
