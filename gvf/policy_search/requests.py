"""Requests to improve a searched policy or to roll it back, checked and made into journal entries."""

from typing import Any

from gvf.engine.answering.acting import versions_of
from gvf.engine.intake.batch import Entry
from gvf.engine.intake.fields import check_keys
from gvf.engine.protocols import HordeState
from gvf.errors import Conflict, expected, shown
from gvf.limits import check_name
from gvf.policy_search.fitting import Fit

_IMPROVE_KEYS = dict.fromkeys(["id"]).keys()
_ROLLBACK_KEYS = dict.fromkeys(["version"]).keys()


def earlier_reply(state: HordeState, policy: str, request: Any) -> dict[str, Any] | None:
    """The reply to a request to improve, if that is the last one sent again."""
    return versions_of(state, policy).reply_to(_request_id(request))


def fit_for(state: HordeState, policy: str, request: Any) -> Fit:
    versions, basis = versions_of(state, policy), state.compiled.questions.bases[policy]
    return Fit(policy, versions, state.searches.memories[policy], basis, _request_id(request))


def improvement_entry(state: HordeState, fit: Fit) -> Entry:
    versions = versions_of(state, fit.name)
    if versions.current is not fit.parent or state.compiled.spec.policies[fit.name] != fit.spec:
        raise Conflict(
            f"policy: another request changed {shown(fit.name)} during this fit, and its version is now "
            f"{versions.current.version}; send this again to improve on that"
        )
    return fit.entry(versions.newest + 1)


def rollback_entry(state: HordeState, policy: str, request: Any) -> Entry | None:
    """None if that version is the current one already."""
    versions = versions_of(state, policy)
    if (number := check_keys("request", request, _ROLLBACK_KEYS).get("version")) is None:
        raise expected("version", "the number of the version to go back to", number)
    is_current = versions.find(number) is versions.current
    return None if is_current else {"op": "rollback", "policy": policy, "version": number}


def _request_id(request: Any) -> str | None:
    given = check_keys("request", request, _IMPROVE_KEYS).get("id")
    return None if given is None else check_name("id", given)
