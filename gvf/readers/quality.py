"""The columns in which a historian marks readings as good or bad. A reading that is not good is missing."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from gvf.errors import InvalidInput, shown
from gvf.readers.cells import Mask
from gvf.readers.chunks import Chunk, Remarks
from gvf.readers.columns import Column, words_of
from gvf.readers.options import Format
from gvf.readers.series import could_be_a_key
from gvf.readers.sheet import Sheet

_QUALITY = re.compile(r"\b((data|opc|tag|value) ?)?(quality|qual|qc)( ?(code|flag))?\b")
# These also name a machine's state or a flow, so they are marks only where the marks are understood.
_PERHAPS_QUALITY = re.compile(r"\b(status( ?code)?|flag|q)\b")
_GOOD = re.compile(r"(?i)good|ok$|valid$")
_NOT_GOOD = re.compile(r"(?i)bad|uncertain|invalid|doubtful|questionable|suspect")
_MOST_MARKS = 20
# OPC Classic's good codes are 192 to 219. It has none from 96 to 191, where a signal's strength may well be.
_CLASSIC_GOOD, _CLASSIC_UNUSED = range(192, 220), range(96, 192)
# In OPC UA, either of the top two of 32 bits says that a reading is not good.
_UA_SEVERITY = 0xC000_0000


class _Marks(NamedTuple):
    column: Column
    counts: dict[str, int]
    """Of each mark, with "" for none."""
    subject: str
    """The words of the name that say which reading is meant."""
    is_sure: bool
    """That these are marks, whatever they mean."""


def without_bad_readings(
    sheet: Sheet, form: Format, remarks: Remarks, signals: Collection[str], others: Collection[str]
) -> Sheet:
    """`signals` are wanted as readings, and `others` are known to be no readings."""
    if form.quality == "none" or not (found := _find(sheet, form, signals)):
        return sheet
    sheet.survey(find_sentinels=False)
    good = {marks.column.name: _good_marks(marks, found, form) for marks in found}
    found = [marks for marks in found if marks.is_sure or good[marks.column.name] is not None]
    covered = _covered(sheet, found, others, are_named=form.quality is not None)
    understood = {name for column, names in covered.items() if good[column] is not None for name in names}
    bad: dict[str, Mask] = {}
    for column, counts, subject, is_sure in found:
        names, passed = covered[column.name], good[column.name]
        if passed is None and not understood.issuperset(names):
            # Of more than two, the commonest need not be the only good one, nor the best.
            cure = f"={max(counts, key=counts.__getitem__)!r}" if len(counts) <= 2 else " A,B"
            raise InvalidInput(
                f"{sheet.path}: {shown(column.name)} seems to mark the readings' quality, with {shown(list(counts))}. "
                f"Say which marks are good, as in --good-quality{cure}, or give --quality none"
            )
        if passed is not None and is_sure and subject and not (names or form.quality) and counts.keys() - passed - {""}:
            listed = ",".join(marks.column.name for marks in found if covered[marks.column.name] or marks[0] is column)
            raise InvalidInput(
                f"{sheet.path}: {shown(column.name)} has marks such as good and bad, but no column is named like it. "
                f"If they are the readings' quality, give --quality={listed!r}; if not, --quality none"
            )
        if names:
            column.role = "quality marks"
        if names and passed is not None and (failed := counts.keys() - passed - {""}):
            labels = sheet.labels(column.name)
            is_bad = np.array([mark in failed for mark in labels.names])[labels.codes]
            bad |= {name: is_bad | bad[name] if name in bad else is_bad for name in names}
    if not bad:
        return sheet
    remarks.notes.append(
        f"{sum(map(np.count_nonzero, bad.values())):,} reading(s) are not marked as good in "
        f"{shown([name for name, c in sheet.columns.items() if c.role])}, and are taken as missing. "
        "To learn them, give --quality none."
    )
    cleared = Sheet(sheet.path, _cleared(sheet, bad), sheet.reader)
    for name, column in sheet.columns.items():
        cleared.columns[name].role, cleared.columns[name].unit_above = column.role, column.unit_above
    return cleared


def _find(sheet: Sheet, form: Format, signals: Collection[str]) -> list[_Marks]:
    given = [sheet.find("--quality", name).name for name in form.quality.split(",")] if form.quality else []
    found, has_values = [], any(column.words == "value" for column in sheet.columns.values())
    for column in sheet.columns.values():
        name = _QUALITY.search(column.words) or _PERHAPS_QUALITY.search(column.words)
        could_be = name and column.name not in signals and column.labels
        if not (column.name in given if given else could_be):
            continue
        labels, counts = sheet.labels(column.name), dict[str, int]()
        for mark, count in zip(labels.names, np.bincount(labels.codes).tolist(), strict=True):
            key = "" if sheet.reader.is_missing(mark) else mark
            counts[key] = counts.get(key, 0) + count
        subject = column.words.replace(name[0], "", 1).strip() if name else ""
        # Most readings are good, whereas a product's grades are spread. Beside a column of values, it is no sensor.
        is_like_marks = 1 < len(counts) <= _MOST_MARKS and (has_values or 2 * max(counts.values()) > sheet.rows)
        has_both = any(map(_GOOD.match, counts)) and any(map(_NOT_GOOD.match, counts))
        is_sure = has_both or (name and name.re is _QUALITY and is_like_marks)
        # A second `Quality` is read as `Quality_2`.
        found.append(_Marks(column, counts, "" if subject.isdigit() else subject, bool(given or is_sure)))
    if form.good_quality is not None and not found:
        raise InvalidInput(f"--good-quality: no column of {sheet.path} is named like one of marks; give --quality")
    return found


def _good_marks(marks: _Marks, found: list[_Marks], form: Format) -> set[str] | None:
    """None if the marks are not understood."""
    said = marks.counts.keys() - {""}
    given = [] if form.good_quality is None else [form.good_quality, *form.good_quality.split(",")]
    named = {mark for mark in said if mark.lower() in (text.strip().lower() for text in given)}
    if all(_GOOD.match(mark) or _NOT_GOOD.match(mark) for mark in said):
        return named | set(filter(_GOOD.match, said))
    if given and (marks.is_sure or named):
        return named
    try:
        codes = {mark: int(mark, 0) for mark in said}
    except ValueError:
        return None
    if any(code & _UA_SEVERITY for code in codes.values()):
        # Its lower half is nearly always 0, which tells it from -1 or a word of status bits.
        is_ua = all(code & 0xF000 == 0 for code in codes.values()) and any(not code & 0xFFFF for code in codes.values())
        return {mark for mark, code in codes.items() if not code & _UA_SEVERITY} if is_ua else None
    # Alone, 0 may be either. A sensor that was dead throughout has nothing else, but its neighbours have.
    is_classic = any(
        _is_mostly_192(other.counts) for other in found if other is marks or (marks.subject and other.subject)
    )
    if is_classic and not any(code in _CLASSIC_UNUSED for code in codes.values()):
        return {mark for mark, code in codes.items() if code in _CLASSIC_GOOD}
    return None


def _is_mostly_192(counts: dict[str, int]) -> bool:
    """Of the good codes. A flow called `Q` may pass through 192 too."""
    return 2 * counts.get("192", 0) > sum(counts.get(str(code), 0) for code in _CLASSIC_GOOD)


def _covered(sheet: Sheet, found: list[_Marks], others: Collection[str], are_named: bool) -> dict[str, list[str]]:
    """The readings that each column marks: the one named like it, those on its left if each has some, or the row."""
    lefts: dict[str, list[str]] = {}
    by_subject: dict[str, list[str]] = {}
    names, readings, start = {marks.column.name for marks in found}, list[str](), 0
    for name, column in sheet.columns.items():
        if name in names:
            lefts[name], start = readings[start:], len(readings)
        elif name not in others and _is_a_reading(column):
            readings.append(name)
            subject = re.sub(r"\b(value|val|v)\b", "", words_of(re.sub(r"\(.*\)$|\s\[.*\]$", "", name)))
            for words in {subject.strip(), column.words}:
                by_subject.setdefault(words, []).append(name)
    take_turns = len(lefts) > 1 and all(lefts.values())
    covered = {}
    for column, _, subject, _ in found:
        unnamed = [] if subject and not are_named else lefts[column.name] if take_turns else readings
        covered[column.name] = by_subject.get(subject, unnamed) if subject else unnamed
    return covered


def _is_a_reading(column: Column) -> bool:
    # A meter's whole numbers never fall either, but they rise far more often than a machine's number does.
    is_a_key = could_be_a_key(column) and (column.falls > 0 or 3 * column.rises <= column.numbers)
    return column.may_hold_values or not (column.why_no_sensor() or column.calendar_part or is_a_key)


def _cleared(sheet: Sheet, bad: dict[str, Mask]) -> Iterator[Chunk]:
    start = 0
    for rows, cells in sheet.chunks():
        cleared = dict(cells)
        for name, is_bad in bad.items():
            own, written = is_bad[start : start + rows], cells[name]
            if isinstance(written, np.ndarray):
                cleared[name] = np.where(own, np.nan, written)
            else:
                cleared[name] = [None if drop else cell for cell, drop in zip(written, own.tolist(), strict=True)]
        start += rows
        yield Chunk(rows, cleared)
