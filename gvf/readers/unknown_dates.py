"""Whether text that cannot be read as times may yet say that the rows are in another order."""

import itertools
import re
from collections.abc import Sequence

_YEAR = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)")
# Not a part of a hardware address, or a host's port.
_TIME_OF_DAY = re.compile(r"(?<![^\s_T,-])([01]?\d|2[0-4]):[0-5]\d(?!\d|(:\w\w){3})")
# Without these, a few random ids might count down by chance.
_SPARE_FALLS = 4


def have_years(texts: Sequence[str]) -> bool:
    return _is_in_most(_YEAR, texts)


def may_tell_the_order(texts: Sequence[str]) -> bool:
    """Ids count up, or go either way. Dates in any language have a time of day, or count down if newest first."""
    numbers = (re.findall(r"\d{1,20}", text) for text in texts)
    steps = list(itertools.starmap(_direction, itertools.pairwise(numbers)))
    # `5 mars` follows `26 févr.`, so one step in four may go the other way.
    return _is_in_most(_TIME_OF_DAY, texts) or steps.count(-1) > 2 * steps.count(1) + _SPARE_FALLS


def _direction(before: list[str], after: list[str]) -> int:
    """That of the year if it changes, and otherwise of the first number that does."""
    changes = [(old, new) for old, new in zip(before, after, strict=False) if old != new]
    old, new = min(changes, key=lambda change: not all(map(_YEAR.fullmatch, change)), default=("0", "0"))
    return (int(new) > int(old)) - (int(new) < int(old))


def _is_in_most(pattern: re.Pattern[str], texts: Sequence[str]) -> bool:
    return sum(pattern.search(text) is not None for text in texts) > len(texts) / 2
