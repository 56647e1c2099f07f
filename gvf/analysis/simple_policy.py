"""A spec for the commonest targets, so that a log can be evaluated without writing one."""

from typing import Any

from gvf.errors import InvalidInput, expected, shown, unknown
from gvf.readers.lerobot import outcome_column
from gvf.readers.log import Log
from gvf.readers.options import Roles

_UNIFORM = "uniform"


def spec_for(log: Log, roles: Roles, policy: str, gamma: float) -> dict[str, Any]:
    """The return of always taking the action `policy`, or of choosing uniformly among the log's actions."""
    if not 0 <= gamma <= 1:
        raise expected("--gamma", "a number from 0 to 1", gamma)
    column = log.column("--action", roles.action or "action")
    log.column("--reward", roles.reward or outcome_column(log, "next.reward") or "reward")
    if not column.labels:
        found = "too many" if column.labels is None else "none"
        raise InvalidInput(f"--action: expected a few distinct actions in {shown(column.name)}, got {found}")
    actions = list(column.labels)
    if policy in actions:
        name, probs = f"always {policy}", {policy: 1.0}
    elif policy == _UNIFORM:
        name, probs = f"uniform over {len(actions)} actions", dict.fromkeys(actions, 1 / len(actions))
    else:
        raise InvalidInput(f"--policy: {unknown('policy', policy, [_UNIFORM, *actions])}")
    return {
        "features": [{"kind": "bias"}],
        "actions": actions,
        "policies": {"target": {"kind": "discrete", "probs": probs}},
        "gvfs": [{"name": name, "cumulant": "reward", "gamma": gamma, "policy": "target"}],
    }
