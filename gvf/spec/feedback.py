"""Where a spec reads its own answers, with `prediction("name")`."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from gvf.errors import InvalidInput, unknown
from gvf.expressions.syntax import predictions_in
from gvf.spec.models import GvfSpec, HordeSpec
from gvf.spec.validation import gvf_field


class Use(NamedTuple):
    field: str
    name: str
    """The GVF whose answer is read."""


def uses(spec: HordeSpec) -> list[Use]:
    return [*uses_in_state(spec), *_in_policies(spec, spec.policies), *uses_in_gvfs(spec, spec.gvfs)]


def uses_in_state(spec: HordeSpec) -> Iterator[Use]:
    for name, derived in spec.derived.items():
        yield from _found(spec, f"derived.{name}", derived.value)
    for k, block in enumerate(spec.features or ()):
        yield from _found(spec, f"features[{k}]", block.plain())
    yield from _found(spec, "time", spec.time)


def uses_for(spec: HordeSpec, gvf: GvfSpec) -> list[Use]:
    """All that bear on what one GVF learns."""
    policies = _in_policies(spec, [gvf.policy]) if gvf.policy else ()
    return [*uses_in_gvfs(spec, [gvf]), *policies, *uses_in_state(spec)]


def check_uses(spec: HordeSpec) -> None:
    found = uses(spec)
    names = {gvf.name for gvf in spec.gvfs} if found else set()
    for field, name in found:
        if name not in names:
            raise InvalidInput(f"{field}: in prediction(…), {unknown('GVF', name, sorted(names))}")


def _in_policies(spec: HordeSpec, names: Iterable[str]) -> Iterator[Use]:
    if spec.behavior:
        yield from _found(spec, "behavior", spec.behavior.plain())
    for name in names:
        if name in spec.policies:
            yield from _found(spec, f"policies.{name}", spec.policies[name].plain())


def uses_in_gvfs(spec: HordeSpec, gvfs: Iterable[GvfSpec]) -> Iterator[Use]:
    for gvf in gvfs:
        parts = [gvf.cumulant, gvf.gamma, gvf.terminal, gvf.ask and gvf.ask.subject]
        parts += gvf.learner.parameters.values() if gvf.learner else ()
        if any(isinstance(part, str) and "prediction" in part for part in parts):
            yield from _found(spec, gvf_field(gvf.name), parts)


def _found(spec: HordeSpec, field: str, part: Any) -> Iterator[Use]:
    if isinstance(part, dict | list):
        for inner in part.values() if isinstance(part, dict) else part:
            yield from _found(spec, field, inner)
    elif isinstance(part, str) and part not in spec.signals and part not in spec.derived:
        yield from (Use(field, name) for name in predictions_in(part))
