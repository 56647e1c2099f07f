"""`each`: one entry of a spec that stands for many."""

import itertools
import math
import re
from typing import Any

from gvf import limits
from gvf.errors import InvalidInput, TooLarge, expected, unknown

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


def expand(field: str, entries: Any, limit: int) -> Any:
    """The list with its templates expanded. What is no list of mappings is left for validation to name."""
    if not isinstance(entries, list):
        return entries
    choices = [_choices(f"{field}[{k}].each", entry) for k, entry in enumerate(entries)]
    counts = [math.prod(map(len, each.values())) for each in choices]
    if sum(counts) > limit:
        raise TooLarge(f"{field}: {min(sum(counts), 10**18):,} entries is over the limit of {limit:,}")
    size = sum(count * _longest_copy(*pair) for count, *pair in zip(counts, entries, choices, strict=True))
    if size > limits.SPEC_CHARACTERS:
        raise TooLarge(f"{field}: expands to over the limit of {limits.SPEC_CHARACTERS:,} characters")

    expanded = []
    for k, (entry, each) in enumerate(zip(entries, choices, strict=True)):
        if not each:
            expanded.append(entry)
            continue
        template = {key: value for key, value in entry.items() if key != "each"}
        for values in itertools.product(*each.values()):
            expanded.append(_fill(f"{field}[{k}]", template, dict(zip(each, values, strict=True))))
    return expanded


def _choices(field: str, entry: Any) -> dict[str, list[Any]]:
    each = entry.get("each") if isinstance(entry, dict) else None
    if each is None:
        return {}
    if not isinstance(each, dict) or not each:
        raise expected(field, "a mapping of placeholders to lists of values", each)
    for key, values in each.items():
        if not isinstance(values, list) or not values:
            raise expected(f"{field}.{key}", "a list of one or more values", values)
    return each


def _longest_copy(entry: Any, each: dict[str, list[Any]]) -> int:
    if not each:
        return 0
    text = str({key: value for key, value in entry.items() if key != "each"})
    return len(text) + sum(text.count(f"{{{key}}}") * max(len(str(v)) for v in each[key]) for key in each)


def _fill(field: str, template: Any, values: dict[str, Any]) -> Any:
    def value_of(match: re.Match[str]) -> Any:
        if match[1] not in values:
            raise InvalidInput(f"{field}: {unknown('placeholder', match[1], values)}")
        return values[match[1]]

    if isinstance(template, dict):
        return {key: _fill(field, item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [_fill(field, item, values) for item in template]
    if not isinstance(template, str):
        return template
    if whole := _PLACEHOLDER.fullmatch(template):
        return value_of(whole)
    return _PLACEHOLDER.sub(lambda match: str(value_of(match)), template)
