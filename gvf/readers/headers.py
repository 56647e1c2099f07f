"""What tells a row of names from the other rows of words at the top of a table."""

import itertools
import re
from collections.abc import Sequence

_SYMBOL = r"([numµμckMGhd]?(s|m|g|l|L|V|A|W|Wh|Ah|N|Nm|J|Pa|Hz|bar|rad|Ω|mol)|[mµμun]T|h|K|C|F|1)(\^?-?[23²³])?"
_SPELT = (
    r"(?i:°\s?[CFK]?|deg\s?[CFK]?|degrees?|celsius|kelvin|secs?|seconds?|min|minutes?|hours?|met(er|re)s?|inch|in|ft"
    r"|lbf?|volts?|amps?|ohms?|psi[ag]?|rpm|ppm|ppb|lux|db|gauss|counts|percent|%\s?(rh)?|units?|[ymdhs]{2,4}([-/:.]\w+)+)"
)
_FACTOR = f"({_SYMBOL}|{_SPELT})"
_UNIT = re.compile(rf"\[.*\]|\(.*\)|{_FACTOR}([/*·. ]{_FACTOR}){{0,3}}")
_FAULT = re.compile(r"(?i)err(or)?|fail(ed)?|fault|invalid|bad|timeout|ovf|overflow|#[A-Z/0]+[!?]")


def are_units(words: Sequence[str]) -> bool:
    """No list has every unit, so half will do."""
    return 2 * sum(_UNIT.fullmatch(word.strip()) is not None for word in words) >= max(len(words), 1)


def are_faults(words: Sequence[str]) -> bool:
    """What a logger writes in place of a reading."""
    return bool(words) and all(_FAULT.fullmatch(word.strip()) for word in words)


def is_an_axis(numbers: Sequence[float]) -> bool:
    """Columns may be named for the points of a scale, as in `wavelength,400.5,410.5`."""
    return {(a < b) - (a > b) for a, b in itertools.pairwise(numbers)} in ({1}, {-1})
