"""Which values a spec's `time`, or any other expression, is made of."""

from gvf.expressions.syntax import elements_in, names_in
from gvf.spec.models import HordeSpec


def clock_values(spec: HordeSpec) -> dict[str, set[int] | None]:
    return values_in(spec.time, spec) if isinstance(spec.time, str) else {}


def values_in(expression: str, spec: HordeSpec) -> dict[str, set[int] | None]:
    """Each signal that it reads, through derived ones too: the positions in a vector, or None for all of it."""
    found: dict[str, set[int] | None] = {}
    texts = [expression]
    while texts:
        text = texts.pop()
        is_name = text in spec.signals or text in spec.derived
        for name in {text} if is_name else names_in(text):
            if name in spec.derived and name not in found:
                found[name] = None
                texts.append(str(spec.derived[name].value))
            elif name in spec.signals:
                size, earlier = spec.signals[name].size or 1, found.get(name, set())
                picked = None if is_name else elements_in(text, name)
                whole = picked is None or earlier is None
                found[name] = None if whole else {k % size for k in (*(picked or ()), *(earlier or ()))}
    return found
