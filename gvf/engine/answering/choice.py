"""`choose`. It shares nothing that the horde changes, so any thread may run it."""

from collections.abc import Mapping
from typing import Any

from gvf.engine.answering.details import reason
from gvf.engine.answering.origin import Origin
from gvf.engine.intake.choices import read_choice
from gvf.learners.control.decision import Decision
from gvf.learners.scoring import doubts

_NO_PACE = "This stream's clock has not yet shown how many steps the horizon is; send another reading."
# Past any of these, candidates can take long enough to make a safety filter that queues behind them miss many ticks.
_QUICK_LENGTH, _QUICK_STEPS, _QUICK_RISK = 100, 2000, 0.01


class Choice:
    """Making one checks the request, and refuses all that will be refused."""

    def __init__(self, origin: Origin, request: Mapping[str, Any]) -> None:
        self._origin = origin
        self._question = read_choice(request, origin.compiled, origin.future, origin.pace)

    @property
    def is_quick(self) -> bool:
        if (question := self._question) is None:
            return True
        if question.candidates is None or question.risk < _QUICK_RISK:
            return False
        count, horizon, _ = question.candidates.shape
        return bool(max(count, horizon) <= _QUICK_LENGTH and count * horizon <= _QUICK_STEPS)

    def answer(self) -> dict[str, Any]:
        """This is the slow part, and may wait for a fit."""
        consult, compiled = self._origin.consult, self._origin.compiled
        if consult is None or self._question is None:
            return _no_answer(self._origin.obstacle or _NO_PACE)
        decision = consult(self._question.answer)
        if not isinstance(decision, Decision):
            return _no_answer(reason(compiled, decision))
        if decision.doubt >= doubts.NO_ANSWER:
            return _no_answer(reason(compiled, decision.doubt))
        actions, rows = compiled.actions, decision.plan.tolist()
        plan = [actions.written(row) if actions.continuous else actions.as_declared(int(row[0])) for row in rows]
        return {
            "action": plan[0],
            "plan": plan,
            "index": decision.index,
            "cost": decision.cost,
            "risk": decision.risk,
            "feasible": decision.is_feasible,
            "trust": "weak" if decision.doubt else "good",
            "reason": reason(compiled, decision.doubt) if decision.doubt else None,
        }


def _no_answer(why: str) -> dict[str, Any]:
    nothing = dict.fromkeys(["action", "plan", "index", "cost", "risk"])
    return nothing | {"feasible": False, "trust": "none", "reason": why}
