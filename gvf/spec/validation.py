"""From plain data to a `HordeSpec`, with errors in the user's own terms."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from gvf import limits
from gvf.errors import InvalidInput, TooLarge, shown, unknown
from gvf.spec.models import HordeSpec
from gvf.spec.templates import expand, expand_named


def validate_spec(plain: dict[str, Any]) -> HordeSpec:
    data = dict(plain)
    for field, limit in (("features", limits.FEATURE_BLOCKS), ("gvfs", limits.GVFS)):
        if field in data:
            data[field] = expand(field, data[field], limit)
    if isinstance(policies := data.get("policies"), dict):
        policies = {name: _with_basis_expanded(name, policy) for name, policy in policies.items()}
        data["policies"] = expand_named("policies", policies, limits.POLICIES_FROM_TEMPLATES)
    try:
        # In YAML, a section with nothing under it is null.
        return HordeSpec.model_validate({key: value for key, value in data.items() if _is_given(key, value)})
    except ValidationError as error:
        raise (TooLarge if _is_past_a_limit(error) else InvalidInput)(describe(error, data, "spec")) from None


def gvf_field(name: object) -> str:
    return f"gvfs[{shown(name)}]"


def describe(error: ValidationError, data: Any, root: str) -> str:
    """The first fault. Where a field may take several forms, it is the fault of the nearest form."""
    faults = error.errors(include_url=False)[:8]
    paths = [_path(fault["loc"], data, fault["type"] == "missing") for fault in faults]
    rivals = [(path, fault) for path, fault in zip(paths, faults, strict=True) if path.startswith(paths[0])]
    path, fault = max(rivals, key=lambda rival: (not rival[1]["type"].endswith("_type"), len(rival[0])))
    return f"{path or root}: {_reason(fault)}"


def _is_past_a_limit(error: ValidationError) -> bool:
    bound = error.errors(include_url=False)[0].get("ctx", {}).get("le")
    return bound in (limits.FEATURES, limits.SIGNAL_VALUES)


def _with_basis_expanded(name: object, policy: Any) -> Any:
    if not isinstance(policy, dict) or "basis" not in policy:
        return policy
    blocks = [policy["basis"]] if isinstance(policy["basis"], dict) else policy["basis"]
    return policy | {"basis": expand(f"policies.{name}.basis", blocks, limits.BASIS)}


def _is_given(key: str, value: object) -> bool:
    return value is not None or key not in HordeSpec.model_fields


def _path(location: Sequence[int | str], data: Any, is_missing: bool) -> str:
    """Follows pydantic's location through the data, leaving out the names that it gives to types."""
    path = ""
    for part in location:
        if isinstance(data, dict) and part in data:
            path, data = f"{path}.{part}", data[part]
        elif isinstance(data, list) and isinstance(part, int):
            data = data[part]
            named = path == ".gvfs" and isinstance(data, dict) and "name" in data
            path = gvf_field(data["name"]) if named else f"{path}[{part}]"
    return (f"{path}.{location[-1]}" if is_missing else path).removeprefix(".")


def _reason(fault: ErrorDetails) -> str:
    context = fault.get("ctx", {})
    match fault["type"]:
        case "value_error":
            return str(context["error"])
        case "missing":
            return "this key is required"
        case "union_tag_invalid":
            return unknown("kind", context["tag"], context["expected_tags"].replace("'", "").split(", "))
        case "union_tag_not_found":
            return f"expected a `kind`, got {shown(fault['input'])}"
        case "model_type" | "model_attributes_type" | "dict_type":
            return f"expected a mapping of keys to values, got {shown(fault['input'])}"
    wanted = fault["msg"].replace("Input should be", "expected").split(", unable to")[0]
    return f"{wanted}, got {shown(fault['input'])}"
