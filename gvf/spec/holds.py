"""A `hold` policy in a spec: the action that it holds, and who can learn about it."""

from gvf.actions import Actions
from gvf.errors import InvalidInput, shown
from gvf.spec.models import GvfSpec, HordeSpec
from gvf.spec.policies import HoldPolicy, Policy


def held_numbers(field: str, policy: HoldPolicy, actions: Actions) -> list[float]:
    if not actions.size:
        raise InvalidInput(f"{field}: a `hold` policy needs the spec's `actions`")
    numbers = actions.read(f"{field}.action", policy.action)
    actions.check_ranges(f"{field}.action", numbers)
    return numbers


def merge_hold(field: str, old: Policy | None, sent: HoldPolicy, actions: Actions) -> HoldPolicy:
    """It is stored in one spelling, so that writing the same action another way changes no question."""
    numbers = held_numbers(field, sent, actions)
    if isinstance(old, HoldPolicy) and old.action == numbers:  # From before the actions had names.
        return old
    action = actions.written(numbers)
    return sent.model_copy(update={"action": action if actions.continuous else str(action)})


def lacks_density(gvf: GvfSpec, spec: HordeSpec) -> bool:
    """Whether its policy holds a continuous action, and so gives no importance ratios."""
    return isinstance(spec.policies.get(gvf.policy or ""), HoldPolicy) and not isinstance(spec.actions, list | None)


def no_ratios(gvf: GvfSpec) -> str:
    return f"the policy {shown(gvf.policy)} holds one continuous action, which has no density and so gives no ratios"
