"""Which of a log's columns hold the numbers of a continuous action."""

from collections.abc import Collection, Sequence

from gvf.errors import InvalidInput, shown
from gvf.readers.log import Log


def columns_under(log: Log, name: str) -> list[str]:
    """Those of a vector or a list; or else of a mapping of numbers, as `action.valve` and `action.pump` are."""
    if name in log.columns:
        return [name]
    members = [c for c in log.columns.values() if c.name.startswith(f"{name}.") and c.name not in log.structure]
    is_numeric = all(column.numbers and not column.is_text for column in members)
    return log.parts(name) or [column.name for column in members if is_numeric]


def columns_named(log: Log, labels: Sequence[str], taken: Collection[str]) -> list[str]:
    """Those that are named like the spec's actions and have no other use: all of them, or none."""
    found = [label for label in labels if label in log.columns and label not in taken]
    if found and (missing := [label for label in labels if label not in found]):
        cause = "has another use" if missing[0] in log.columns else "is not there"
        raise InvalidInput(
            f"{log.path}: it has a column for the action {shown(found[0])}, but the column {shown(missing[0])} "
            f"{cause}; name one for each action with --action, as in --action {','.join(labels)}"
        )
    return found
