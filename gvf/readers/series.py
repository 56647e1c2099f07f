"""Several series in one table: a reading a row under a tag, which become columns, or machines, which become streams."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gvf.errors import InvalidInput, expected, shown
from gvf.readers.cells import Numbers, Positions
from gvf.readers.columns import Column
from gvf.readers.options import Arrangement
from gvf.readers.sheet import Labels, Sheet

_NUMBERED = r"( ?(id|name|no|nr|num|number))"
_MACHINE = re.compile(
    rf"(unit|machine|device|robot|vehicle|turbine|station|site|node|asset|host|mote|subject|patient|serial|stream)"
    rf"{_NUMBERED}?|(engine|pump|motor|meter|line|cell|battery|room|equipment|sensor){_NUMBERED}"
)
_TAG = re.compile(
    rf"(tag|variable|metric|parameter|param|key|field|channel|topic|measurement|measure|signal|sensor|entity|point"
    rf"|quantity|series|name)({_NUMBERED}| type)?"
)
_VALUE = re.compile(r"\w* ?value|(\w+ )?(val|reading|payload)|state")
_SOME_ID = re.compile(r"(.* )?(id|run|trial)|index")
_PIECE = re.compile(rf"(frame|packet|block){_NUMBERED}?")
"""It numbers the pieces of one series, though another column may count from 0 within each."""


class Series(NamedTuple):
    tag: str | None = None
    value: str | None = None
    stream: str | None = None


def find_series(sheet: Sheet, arrangement: Arrangement, times: Numbers | None, others: Sequence[str]) -> Series:
    """`others` are the columns that are known to be something else."""
    tag = value = stream = None
    if arrangement.long not in (None, "none"):
        if arrangement.long.count(",") != 1:
            raise expected("--long", "two columns, as in tag,value", arrangement.long)
        tag, value = (sheet.find("--long", name).name for name in arrangement.long.split(","))
    if arrangement.stream and (arrangement.stream != "none" or "none" in sheet.columns):
        stream = sheet.find("--stream", arrangement.stream).name
    free = [c for name, c in sheet.columns.items() if name not in (tag, value, stream, *others)]
    keys = [(c, labels) for c in free if _could_be_a_key(c) and _repeats(labels := sheet.labels(c.name))]
    if arrangement.long is None:
        tag, value = _find_long(sheet, keys, times, stream, arrangement.stream is None)
    if arrangement.stream is None:
        moments = times
        if tag and times is not None:
            moments = _pairs(sheet.labels(tag).codes, times).astype(np.float64)
        found = (c.name for c, labels in keys if c.name != tag and _is_machine(sheet, c, labels, moments, tag))
        stream = next(found, None)
    return Series(tag, value, stream)


def _could_be_a_key(column: Column) -> bool:
    if column.is_time or column.calendar_part or _PIECE.fullmatch(column.words):
        return False
    is_named = any(pattern.fullmatch(column.words) for pattern in (_MACHINE, _TAG, _SOME_ID))
    if column.is_text:
        return is_named or column.labels is not None
    return column.is_whole and not column.truths and column.low < column.high and (is_named or not column.falls)


def _repeats(labels: Labels) -> bool:
    return 1 < len(set(labels.names) - {""}) <= len(labels.codes) / 3


def _pairs(codes: Positions, times: Numbers | Positions) -> Positions:
    """A number for each distinct pair."""
    return np.unique(times, return_inverse=True)[1] * (int(codes.max()) + 1) + codes


def _tells_apart(codes: Positions, times: Numbers | None) -> bool:
    """Whether times repeat, and hardly ever under one label."""
    if times is None:
        return False
    pairs = len(np.unique(_pairs(codes, times)))
    return len(np.unique(times)) < 0.75 * pairs and pairs > 0.95 * len(times)


def _find_long(
    sheet: Sheet, keys: list[tuple[Column, Labels]], times: Numbers | None, stream: str | None, may_be_stream: bool
) -> tuple[str | None, str | None]:
    names = {stream, *(column.name for column, _ in keys if column.is_text or not _VALUE.fullmatch(column.words))}
    values = [c for c in sheet.columns.values() if c.name not in names and c.numbers and not c.why_no_sensor()]
    named = [c for c in sheet.columns.values() if _VALUE.fullmatch(c.words) and c.numbers and c.name not in names]
    if len(named) != 1 and len(values) != 1:
        return None, None
    value = named[0] if len(named) == 1 else values[0]
    is_alone = all(column is value or column.low == column.high or "quality" in column.words for column in values)
    for column, labels in sorted(keys, key=lambda key: not _TAG.fullmatch(key[0].words)):
        is_tag = _TAG.fullmatch(column.words)
        if column is value or (not is_tag and (_MACHINE.fullmatch(column.words) or not column.is_text)):
            continue
        if (is_tag and (is_alone or value in named)) or (is_alone and _tells_apart(labels.codes, times)):
            return column.name, value.name
        if is_alone and times is not None and may_be_stream and _are_interleaved(labels, sheet.column(value.name)):
            raise InvalidInput(
                f"{sheet.path}: {shown(value.name)} seems to hold a series for each {shown(column.name)}. If those are "
                f"sensors, give --long {shown(f'{column.name},{value.name}')}; if machines, --stream "
                f"{shown(column.name)}; if neither, --long none"
            )
    return None, None


def _are_interleaved(labels: Labels, values: Numbers) -> bool:
    """Whether the values are far smoother under each label than down the table."""
    by_label = values[np.argsort(labels.codes, kind="stable")]
    changes = [np.nansum(np.abs(np.diff(series))) for series in (by_label, values)]
    return bool(np.count_nonzero(np.diff(labels.codes)) > len(values) / 4 and changes[0] < changes[1] / 5)


def _is_machine(sheet: Sheet, column: Column, labels: Labels, times: Numbers | None, tag: str | None) -> bool:
    if tag and len(np.unique(_pairs(labels.codes, sheet.labels(tag).codes))) == len(sheet.labels(tag).names):
        return False  # It only describes the tag, as its `unit` does.
    if _MACHINE.fullmatch(column.words):
        return True
    changes = np.flatnonzero(np.diff(labels.codes))
    is_in_blocks = len(changes) == len(labels.names) - 1
    is_named = bool(_TAG.fullmatch(column.words) or _SOME_ID.fullmatch(column.words))
    if (column.is_text or is_named or is_in_blocks) and _tells_apart(labels.codes, times):
        return True
    # A label that takes turns is a machine's whatever its name. One that lingers may be a mode of one machine.
    least_changes = 0.25 if is_named else 0.8 if column.is_text else 1
    if times is not None and len(changes) > least_changes * len(labels.codes):
        sensors = (other for other in sheet.columns.values() if other is not column and not other.why_no_sensor())
        return any(_are_interleaved(labels, sheet.column(sensor.name)) for sensor in sensors)
    counters = (other for other in sheet.columns.values() if other.is_counter and other.falls == len(changes))
    return is_in_blocks and any((np.diff(sheet.column(counter.name))[changes] < 0).all() for counter in counters)
