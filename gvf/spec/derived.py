"""The order in which derived signals are computed. It is not the order of the keys, which JSON need not keep."""

import graphlib

from gvf.errors import InvalidInput
from gvf.expressions.syntax import names_in
from gvf.spec.models import HordeSpec


def derivation_order(spec: HordeSpec) -> list[str]:
    for name in spec.derived:
        if name in spec.signals:
            raise InvalidInput(f"derived.{name}: a signal has this name already")
    sources = {
        name: sorted(names_in(derived.value) & spec.derived.keys()) if isinstance(derived.value, str) else []
        for name, derived in spec.derived.items()
    }
    try:
        return list(graphlib.TopologicalSorter(sources).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1][:10]
        raise InvalidInput(f"derived.{cycle[0]}.value: it depends on itself: {' → '.join(cycle)}") from None
