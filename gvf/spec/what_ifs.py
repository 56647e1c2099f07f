"""Which GVFs `dyna-v1` can serve, and for which it is the default."""

from collections.abc import Iterable, Iterator
from typing import Any

from gvf.expressions.syntax import names_in, predictions_in
from gvf.learners.kinds import DYNA
from gvf.spec.features import Ltu, Raw
from gvf.spec.models import QUESTION_FIELDS, GvfSpec, HordeSpec

MOST_VALUES = 128
MOST_ACTIONS = 64


def uses_model(gvf: GvfSpec) -> bool:
    return gvf.learner is not None and gvf.learner.kind == DYNA


def obstacle(spec: HordeSpec, gvf: GvfSpec) -> str | None:
    """Why the what-if learner cannot serve this GVF, in words that follow "since". Every such reason belongs here."""
    if gvf.policy is None:
        return "it follows a `policy`, and this GVF has none"
    if read := predictions_needed(spec, gvf):
        return f"it cannot imagine the answers that {read[0]!r} would give, which this GVF or its policy reads"
    if (actions := action_count(spec)) > MOST_ACTIONS:
        return f"it takes at most {MOST_ACTIONS} actions, and there are {actions:,}"
    if (values := readings_modelled(spec, _parts(spec, gvf))) > MOST_VALUES:
        return f"it models at most {MOST_VALUES} readings, and there are {values:,} without `feature: false` or in use"
    if any(isinstance(block, Ltu) and block.search for block in spec.features or ()):
        return "it has no weights on the features by which their `search` could judge them"
    return None


def predictions_needed(spec: HordeSpec, gvf: GvfSpec) -> list[str]:
    return answers_read_by(spec, _parts(spec, gvf))


def answers_read_by(spec: HordeSpec, parts: list[Any]) -> list[str]:
    return sorted({name for text in _expressions(spec, parts) for name in predictions_in(text)})


def action_count(spec: HordeSpec) -> int:
    return len(spec.actions) if isinstance(spec.actions, list) else spec.actions.size if spec.actions else 0


def readings_modelled(spec: HordeSpec, parts: list[Any]) -> int:
    """How many the model keeps, if it is to compute these expressions."""
    used = _names(spec, _expressions(spec, parts))
    return sum(s.size or 1 for name, s in spec.signals.items() if not s.indices and (s.feature or name in used))


def why_not_default(spec: HordeSpec, gvf: GvfSpec) -> str | None:
    """As `obstacle`, or why the what-if learner would miss the state although it can be chosen by name."""
    raw = (text for block in spec.features or () if isinstance(block, Raw) for text in block.signals)
    for name in sorted(_names(spec, raw) & spec.signals.keys()):
        if spec.signals[name].indices or spec.signals[name].size:
            return f"it models readings, and the state is coded in the `raw` features of {name!r}"
    return obstacle(spec, gvf)


def _parts(spec: HordeSpec, gvf: GvfSpec) -> list[Any]:
    """All that an imagined step has to compute for this GVF."""
    policy, plain = spec.policies.get(gvf.policy or ""), gvf.plain()
    question = [plain.get(key) for key in QUESTION_FIELDS if key != "policy"]
    return [*question, *(getattr(policy, key, None) for key in ("probs", "mean", "std", "condition"))]


def _expressions(spec: HordeSpec, parts: list[Any]) -> Iterator[str]:
    """Those in these parts of a spec and in its `time`, with the derived signals that they use."""
    unread = [*parts, spec.time]
    seen: set[str] = set()
    while unread:
        part: Any = unread.pop()
        if isinstance(part, dict | list):
            unread += part.values() if isinstance(part, dict) else part
        elif isinstance(part, str) and part not in seen:
            seen.add(part)
            unread += [spec.derived[name].value for name in _names(spec, [part]) if name in spec.derived]
            yield part


def _names(spec: HordeSpec, texts: Iterable[str]) -> set[str]:
    is_name = (spec.signals.keys() | spec.derived.keys()).__contains__
    return {name for text in texts for name in ({text} if is_name(text) else names_in(text))}
