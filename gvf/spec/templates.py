"""`each`: one entry of a spec that stands for many."""

import itertools
import math
import re
from collections.abc import Iterator
from typing import Any

from gvf import limits
from gvf.errors import InvalidInput, TooLarge, expected, shown, unknown

_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


def expand(field: str, entries: Any, limit: int) -> Any:
    """The list with its templates expanded. What is no list of mappings is left for validation to name."""
    if not isinstance(entries, list):
        return entries
    copies = _copies(field, {f"{field}[{k}]": entry for k, entry in enumerate(entries)}, limit)
    return [copy for each_copy in copies for copy in each_copy]


def expand_named(field: str, entries: dict[str, Any], limit: int) -> dict[str, Any]:
    """Likewise for a mapping, whose keys are filled in too. `limit` is for the entries that templates make."""
    templates = {
        name: {"each": entry["each"], "name": name, "entry": _without_each(entry)}
        for name, entry in entries.items()
        if isinstance(entry, dict) and entry.get("each") is not None
    }
    located = {f"{field}.{name}": template for name, template in templates.items()}
    copies = dict(zip(templates, _copies(field, located, limit), strict=True))
    expanded: dict[str, Any] = {}
    for key, entry in entries.items():
        for copy in copies.get(key, [{"name": key, "entry": entry}]):
            if (name := str(copy["name"])) in expanded:
                raise InvalidInput(
                    f"{field}.{key}: the name {shown(name)} is given twice; names must differ, so a template's "
                    'needs its placeholders, as in "open {level}"'
                )
            expanded[name] = copy["entry"]
    return expanded


def _copies(field: str, entries: dict[str, Any], limit: int) -> Iterator[list[Any]]:
    """What each entry stands for. Their keys say where they are."""
    choices = [_choices(f"{where}.each", entry) for where, entry in entries.items()]
    counts = [math.prod(map(len, each.values())) for each in choices]
    if sum(counts) > limit:
        raise TooLarge(f"{field}: {min(sum(counts), 10**18):,} entries is over the limit of {limit:,}")
    size = sum(count * _longest_copy(*pair) for count, *pair in zip(counts, entries.values(), choices, strict=True))
    if size > limits.SPEC_CHARACTERS:
        raise TooLarge(f"{field}: expands to over the limit of {limits.SPEC_CHARACTERS:,} characters")

    for (where, entry), each in zip(entries.items(), choices, strict=True):
        if not each:
            yield [entry]
            continue
        template, combinations = _without_each(entry), itertools.product(*each.values())
        yield [_fill(where, template, dict(zip(each, values, strict=True))) for values in combinations]


def _without_each(entry: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key != "each"}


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
    text = str(_without_each(entry))
    return len(text) + sum(text.count(f"{{{key}}}") * max(len(str(v)) for v in each[key]) for key in each)


def _fill(field: str, template: Any, values: dict[str, Any]) -> Any:
    def value_of(match: re.Match[str]) -> Any:
        if match[1] not in values:
            raise InvalidInput(f"{field}: {unknown('placeholder', match[1], values)}")
        return values[match[1]]

    if isinstance(template, dict):
        return {str(_fill(field, key, values)): _fill(field, item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [_fill(field, item, values) for item in template]
    if not isinstance(template, str):
        return template
    if whole := _PLACEHOLDER.fullmatch(template):
        return value_of(whole)
    return _PLACEHOLDER.sub(lambda match: str(value_of(match)), template)
