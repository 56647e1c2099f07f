"""Several series in one table: a reading a row under a tag, which become columns, or machines, which become streams."""

import re
from collections.abc import Iterable, Sequence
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
_SOME_ID = re.compile(r"(.* )?(id|run|trial)|index")
_PIECE = re.compile(rf"(frame|packet|block){_NUMBERED}?")
"""It numbers the pieces of one series, though another column may count from 0 within each."""
_LEAST_TURNS = 10
"""With fewer rises or falls, the numbers may be those of a few series, each in a block."""

_Keys = list[tuple[Column, Labels]]


class Series(NamedTuple):
    """A tag or a stream may be several columns, with commas between them."""

    tag: str | None = None
    value: str | None = None
    stream: str | None = None


def find_series(sheet: Sheet, arrangement: Arrangement, times: Numbers | None, others: Sequence[str]) -> Series:
    """`others` are the columns that are known to be something else."""
    tag = value = stream = None
    if arrangement.long not in (None, "none"):
        if "," not in arrangement.long:
            raise expected("--long", "two columns, as in tag,value", arrangement.long)
        *tags, value = (sheet.find("--long", name).name for name in arrangement.long.split(","))
        tag = ",".join(tags)
    if arrangement.stream and (arrangement.stream != "none" or "none" in sheet.columns):
        stream = ",".join(sheet.find("--stream", name).name for name in sheet.listed(arrangement.stream))
    taken = {*others, *(name for given in (tag, value, stream) if given for name in sheet.listed(given))}
    free = [c for name, c in sheet.columns.items() if name not in taken and not c.role]
    keys = [(c, labels) for c in free if could_be_a_key(c) and _repeats(labels := sheet.labels(c.name))]
    keys = [key for key in keys if not _wanders(sheet, key[0]) or _tells_apart(key[1].codes, times)]
    if arrangement.long is None:
        tag, value = _find_long(sheet, keys, times, stream, arrangement.stream is None)
    if arrangement.stream is None:
        stream = _find_stream(sheet, [key for key in keys if key[0].name not in (tag, value)], times, tag, value)
        if not (stream or tag) and times is not None and _leave_ties([], times):
            stream = next((column.name for column in free if _numbers_machines(sheet, column, times)), None)
    if tag and stream and arrangement.long is None and arrangement.stream is None:
        parts = [name for name in sheet.listed(stream) if _is_part_of_the_tag(sheet, name, tag)]
        tag, stream = ",".join([*parts, tag]), ",".join(n for n in sheet.listed(stream) if n not in parts) or None
    if stream and not tag:
        _mark_numbering(sheet, keys, stream)
    return Series(tag, value, stream)


def could_be_a_key(column: Column) -> bool:
    if column.is_time or column.calendar_part or _PIECE.fullmatch(column.words):
        return False
    is_named = _is_named(column)
    if column.is_text:
        return is_named or column.labels is not None
    return column.is_whole and not column.truths and column.low < column.high and (is_named or not column.falls)


def _repeats(labels: Labels) -> bool:
    return 1 < len(set(labels.names) - {""}) <= len(labels.codes) / 3


def _wanders(sheet: Sheet, column: Column) -> bool:
    """A `sensor` that drifts up and down is a reading. Numbers of sensors jump about, or go round in one direction."""
    if column.is_text or re.search(f"{_NUMBERED}$", column.words):
        return False
    if min(column.rises, column.falls) < max(column.rises / 4, column.falls / 4, _LEAST_TURNS):
        return False
    values = sheet.column(column.name)
    steps = np.abs(np.diff(values))
    return bool(steps[steps > 0].mean() < np.nanstd(values) / 2)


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
    sheet: Sheet, keys: _Keys, times: Numbers | None, stream: str | None, may_be_stream: bool
) -> tuple[str | None, str | None]:
    names = {stream, *(column.name for column, _ in keys if not _holds_numbers(column))}
    values = [c for c in sheet.columns.values() if c.name not in names and c.numbers and not c.why_no_sensor()]
    named = [c for c in sheet.columns.values() if c.may_hold_values and c.name not in names]
    if len(named) != 1 and len(values) != 1:
        return None, None
    value = named[0] if len(named) == 1 else values[0]
    is_alone = all(column is value or column.low == column.high or "quality" in column.words for column in values)
    for column, labels in sorted(keys, key=_as_a_tag):
        is_tag = _TAG.fullmatch(column.words)
        if column is value or (not is_tag and (_MACHINE.fullmatch(column.words) or not column.is_text)):
            continue
        if (is_tag and (is_alone or value in named)) or (is_alone and _tells_apart(labels.codes, times)):
            return _finest(keys, column, labels).name, value.name
        if is_alone and times is not None and may_be_stream and _are_interleaved(labels, sheet.column(value.name)):
            raise InvalidInput(
                f"{sheet.path}: {shown(value.name)} seems to hold a series for each {shown(column.name)}. If those are "
                f"sensors, give --long {f'{column.name},{value.name}'!r}; if machines, --stream "
                f"{column.name!r}; if neither, --long none"
            )
    return None, None


def _holds_numbers(column: Column) -> bool:
    """A `state` of only `heat` and `off` does not."""
    return column.may_hold_values and (not column.is_text or column.numbers > column.truths)


def _as_a_tag(key: tuple[Column, Labels]) -> tuple[bool, bool]:
    """Sorts the likeliest first. Beside a `parameter`, a `sensor_id` or a `series` tells the machines apart."""
    words = key[0].words
    return not _TAG.fullmatch(words), bool(_MACHINE.fullmatch(words)) or words.startswith("series")


def _finest(keys: _Keys, tag: Column, tags: Labels) -> Column:
    """A `measurement` may be shared by several entities. A name made of the tag and the machine adds nothing."""
    for column, labels in keys:
        if column.is_text and not any(_as_a_tag((column, labels))) and len(labels.names) > len(tags.names):
            pairs = (Labels(_pairs(tags.codes, other.codes), []) for c, other in keys if c.is_text and c is not column)
            if _determines(labels, tags) and not any(_determines(pair, labels) for pair in pairs):
                return column
    return tag


def _determines(first: Labels, second: Labels) -> bool:
    return len(np.unique(_pairs(first.codes, second.codes))) == len(np.unique(first.codes))


def _find_stream(sheet: Sheet, keys: _Keys, times: Numbers | None, tag: str | None, value: str | None) -> str | None:
    """The fewest columns that tell the machines apart. One that only numbers the series is the last resort."""
    numberings: _Keys = []
    if tag:
        tags = sheet.labels(tag)
        times = None if times is None else _pairs(tags.codes, times).astype(np.float64)
        keys = [key for key in keys if not _determines(tags, key[1])]  # As a `unit` is, it may only describe the tag.
        # As streams, each would have one sensor, and so learn nothing from the others.
        numberings = [key for key in keys if _determines(key[1], tags) and not _MACHINE.fullmatch(key[0].words)]
        keys = [key for key in keys if all(key is not other for other in numberings)]
    keys = sorted(keys, key=lambda key: (not _MACHINE.fullmatch(key[0].words), not key[0].is_text))
    found = next(([key] for key in keys if _is_machine(sheet, *key, times)), [])
    joint = [key for key in keys if _may_name_machines(*key) and "," not in key[0].name]
    if _leave_ties(found, times) and joint and _tells_apart(sheet.labels(_listing(joint)).codes, times):
        for key in joint[::-1]:
            rest = [other for other in joint if other is not key]
            joint = rest if rest and _tells_apart(sheet.labels(_listing(rest)).codes, times) else joint
        found = joint
    for column, labels in numberings:
        if (not found or _leave_ties(found, times)) and _is_machine(sheet, column, labels, times):
            raise InvalidInput(
                f"{sheet.path}: a {shown(tag)} has several series, which only {shown(column.name)} tells apart. "
                f"If each is a sensor, give --long {f'{tag},{column.name},{value}'!r}; if a machine, --stream "
                f"{column.name!r}"
            )
    return _listing(found) or None


def _is_part_of_the_tag(sheet: Sheet, name: str, tag: str) -> bool:
    """Machines have the same sensors, whereas each `measurement` has fields of its own. A `name` may be anything's."""
    column, labels, tags = sheet.columns[name], sheet.labels(name), sheet.labels(tag)
    if any(_as_a_tag((column, labels))) or column.words == "name" or "," in name + tag:
        return False
    return len(np.unique(_pairs(labels.codes, tags.codes))) < len(labels.names) * len(tags.names)


def _listing(keys: _Keys) -> str:
    return ",".join(column.name for column, _ in keys)


def _leave_ties(keys: _Keys, times: Numbers | None) -> bool:
    """Whether many rows share their time and these labels."""
    if times is None:
        return False
    for _, labels in keys:
        times = _pairs(labels.codes, times).astype(np.float64)
    return len(np.unique(times)) <= 0.95 * len(times)


def _mark_numbering(sheet: Sheet, keys: _Keys, stream: str) -> None:
    """A column that counts the streams from 0 or 1 is no sensor."""
    streams = sheet.labels(stream)
    for column, labels in keys:
        counts = not column.is_text and column.low in (0, 1) and column.high - column.low + 1 == len(streams.names)
        if column.name in sheet.listed(stream) or (counts and _determines(streams, labels)):
            column.role = "it names the streams"


def _are_interleaved(labels: Labels, values: Numbers) -> bool:
    """Whether the values are far smoother under each label than down the table."""
    by_label = values[np.argsort(labels.codes, kind="stable")]
    changes = [np.nansum(np.abs(np.diff(series))) for series in (by_label, values)]
    return bool(np.count_nonzero(np.diff(labels.codes)) > len(values) / 4 and changes[0] < changes[1] / 5)


def _is_named(column: Column) -> bool:
    return any(pattern.fullmatch(column.words) for pattern in (_MACHINE, _TAG, _SOME_ID))


def _is_in_blocks(labels: Labels) -> bool:
    return int(np.count_nonzero(np.diff(labels.codes))) == len(labels.names) - 1


def _may_name_machines(column: Column, labels: Labels) -> bool:
    return column.is_text or _is_named(column) or _is_in_blocks(labels)


def _is_machine(sheet: Sheet, column: Column, labels: Labels, times: Numbers | None) -> bool:
    if _MACHINE.fullmatch(column.words):
        return True
    changes = np.flatnonzero(np.diff(labels.codes))
    if _may_name_machines(column, labels) and _tells_apart(labels.codes, times):
        return True
    sensors = (sheet.column(c.name) for c in sheet.columns.values() if c is not column and not c.why_no_sensor())
    # A label that takes turns is a machine's whatever its name. One that lingers may be a mode of one machine.
    least_changes = 0.25 if _is_named(column) else 0.8 if column.is_text else 1
    if times is not None and len(changes) > least_changes * len(labels.codes):
        return any(_are_interleaved(labels, readings) for readings in sensors)
    counters = (other for other in sheet.columns.values() if other.is_counter and other.falls == len(changes))
    restarts = _is_in_blocks(labels) and any((np.diff(sheet.column(c.name))[changes] < 0).all() for c in counters)
    # Minutes start again with each hour too, but then the readings run on.
    return restarts and not _run_on(sensors, changes)


def _numbers_machines(sheet: Sheet, column: Column, times: Numbers) -> bool:
    """Whole numbers that tell apart the rows of each time may also count one machine's, under a coarse clock."""
    if column.is_text or not column.is_whole or not column.labels or column.is_time or column.calendar_part:
        return False
    if not (_repeats(labels := sheet.labels(column.name)) and _tells_apart(labels.codes, times)):
        return False
    is_tick, by_label = np.diff(times) != 0, np.argsort(labels.codes, kind="stable")
    if is_tick.all():  # Each episode has the same times.
        return False
    for sensor in (c for c in sheet.columns.values() if c is not column and not c.why_no_sensor()):
        readings = sheet.column(sensor.name)
        steps, own_steps = (np.nan_to_num(np.abs(np.diff(values))) for values in (readings, readings[by_label]))
        # One machine's readings are smoothest down the table, and move alike whether the clock ticks or not.
        if 2 * own_steps.mean() < steps.mean() or 0 < 3 * steps[~is_tick].mean() < steps[is_tick].mean():
            return True
    return False


def _run_on(sensors: Iterable[Numbers], changes: Positions) -> bool:
    """Whether some sensor is plainly smooth, and nearly all such are as smooth across these steps."""
    is_smooth_across = []
    for readings in sensors:
        steps = np.abs(np.diff(readings))
        if np.isfinite(steps).all() and steps.mean() < readings.std() / 5:
            is_smooth_across.append(np.median(steps[changes]) <= 3 * steps.mean())
    return bool(is_smooth_across) and bool(np.mean(is_smooth_across) > 0.9)
