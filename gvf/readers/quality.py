"""The columns in which a historian marks readings as good or bad. A reading that is not good is missing."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np

from gvf.errors import InvalidInput, shown
from gvf.readers.cells import Mask
from gvf.readers.chunks import Chunk, Remarks
from gvf.readers.columns import Column, words_of
from gvf.readers.options import Choice, Format, matching
from gvf.readers.series import could_be_a_key
from gvf.readers.sheet import Sheet
from gvf.spec.models import HordeSpec

_QUALITY = re.compile(r"\b((data|opc|tag|value) ?)?((quality|qual|qc)( ?(code|flag))?\b|(is ?)?(good|valid(ity)?)$)")
# These also name a machine's state or a flow, so they need marks that are known.
_PERHAPS_QUALITY = re.compile(r"\b(status( ?code)?|flag|q)\b")
_GOOD = re.compile(r"(\d+ |status code )?good\b|(ok|valid)$")
_NOT_GOOD = re.compile(r"(\d+ |status code )?(bad|uncertain|invalid|doubtful|questionable|suspect)\b")
_MOST_MARKS = 20
# OPC Classic's good codes are 192 to 219. It has none from 96 to 191, where a signal's strength may well be.
_CLASSIC_GOOD, _CLASSIC_UNUSED = range(192, 220), range(96, 192)
# In OPC UA, either of the top two of 32 bits says that a reading is not good.
_UA_SEVERITY = 0xC000_0000


@dataclass
class _Marks:
    """A column that may hold marks."""

    name: str
    counts: Counter[str]
    """Of each mark, with "" for none."""
    subject: str
    """The words of the name that say which reading is meant."""
    named_as: re.Pattern[str] | None
    good: set[str] | None = None
    """None if the marks are not understood."""
    readings: list[str] = field(default_factory=list)
    is_suspect: bool = False
    """Its readings cannot be learned until it is known whether, and how, it marks them."""
    is_certain: bool = False

    @property
    def said(self) -> set[str]:
        return self.counts.keys() - {""}

    def is_mostly(self, *marks: str) -> bool:
        """A column named for marks is empty where there is no reading. Any other that is mostly empty holds notes."""
        empty = self.counts[""] if self.named_as else 0
        return 2 * sum(self.counts[mark] for mark in marks) > self.counts.total() - empty


def without_bad_readings(
    sheet: Sheet, form: Format, remarks: Remarks, wanted: HordeSpec | Choice, others: Collection[str]
) -> Sheet:
    """`others` are known to be no readings."""
    signals, patterns = (wanted.signal, wanted.ignore) if isinstance(wanted, Choice) else (wanted.signals, ())
    if form.quality == "none":
        return sheet
    if found := _find(sheet, form, {*signals, *others}):
        sheet.survey(find_sentinels=False)
        _judge(sheet, found, others, are_given=bool(form.quality))
    ignored = {name for pattern in patterns for name in matching(pattern, sheet.columns) if not form.quality}
    found = [marks for marks in found if marks.readings and marks.name not in ignored]
    if form.good_quality is not None:
        _explain(sheet, found, form.good_quality)
    known = [marks for marks in found if marks.is_certain and marks.good is not None]
    explained = {name for marks in known for name in marks.readings}
    bad: dict[str, Mask] = {}
    for marks in found:
        failed = marks.said - (marks.good or set())
        if marks.is_suspect and failed and not explained.issuperset(marks.readings):
            raise _refusal(sheet, marks, found, form, may_ignore=isinstance(wanted, Choice) and not form.quality)
        if marks.is_certain and explained.issuperset(marks.readings):
            sheet.columns[marks.name].role = "quality marks"
        if marks in known and failed:
            labels = sheet.labels(marks.name)
            is_bad = np.array([mark in failed for mark in labels.names])[labels.codes]
            bad |= {name: is_bad | bad[name] if name in bad else is_bad for name in marks.readings}
    if not bad:
        return sheet
    remarks.notes.append(
        f"{sum(map(np.count_nonzero, bad.values())):,} reading(s) are not marked as good in "
        f"{shown([marks.name for marks in known])}, and are taken as missing. To learn them, give --quality none."
    )
    cleared = Sheet(sheet.path, _cleared(sheet, bad), sheet.reader)
    for name, column in sheet.columns.items():
        cleared.columns[name].role, cleared.columns[name].unit_above = column.role, column.unit_above
    return cleared


def _find(sheet: Sheet, form: Format, taken: Collection[str]) -> list[_Marks]:
    given = [sheet.find("--quality", name).name for name in form.quality.split(",")] if form.quality else []
    found = []
    for column in sheet.columns.values():
        name, few = _QUALITY.search(column.words) or _PERHAPS_QUALITY.search(column.words), column.labels or {}
        could_be = few and (name or (len(few) <= _MOST_MARKS and ("192" in few or _saying(_GOOD, few))))
        is_taken = column.name in taken or column.name.partition("[")[0] in taken
        if not (column.name in given if given else could_be and not is_taken):
            continue
        labels, counts = sheet.labels(column.name), Counter[str]()
        for mark, count in zip(labels.names, np.bincount(labels.codes).tolist(), strict=True):
            counts["" if sheet.reader.is_missing(mark) else mark] += count
        subject = column.words.replace(name[0], "", 1).strip() if name else ""
        # A second `Quality` is read as `Quality_2`.
        found.append(_Marks(column.name, counts, "" if subject.isdigit() else subject, name.re if name else None))
    # Alone, 0 may be either. A sensor that was dead throughout has nothing else, but its neighbours have.
    is_classic = any(marks.subject and marks.is_mostly("192") for marks in found)
    for marks in found:
        is_like_them = is_classic and bool(marks.subject) and "1" not in marks.said  # 0 and 1 are a vendor's own.
        marks.good = _good_marks(marks.said, marks.is_mostly("192") or is_like_them)
    return [marks for marks in found if given or marks.named_as is _QUALITY or _has_a_historians_marks(marks)]


def _saying(pattern: re.Pattern[str], marks: Collection[str]) -> set[str]:
    return {mark for mark in marks if pattern.match(words_of(mark))}


def _good_marks(said: set[str], is_classic: bool) -> set[str] | None:
    if (good := _saying(_GOOD, said)) | _saying(_NOT_GOOD, said) == said:
        return good
    try:
        codes = {mark: int(mark, 0) for mark in said}
    except ValueError:
        return None
    if any(code & _UA_SEVERITY for code in codes.values()):
        # Its lowest ten bits are 0 unless the next one is set, which tells it from -1 or a word of status bits.
        is_ua = all(code & 0xFFFF == 0 or code & 0xFC00 == 0x400 for code in codes.values())
        return {mark for mark, code in codes.items() if not code & _UA_SEVERITY} if is_ua else None
    if is_classic and not any(code in _CLASSIC_UNUSED for code in codes.values()):
        return {mark for mark, code in codes.items() if code in _CLASSIC_GOOD}
    return None


def _has_a_historians_marks(marks: _Marks) -> bool:
    """A `status` that is mostly `OK`, and otherwise `jammed`, is a machine's."""
    good = _saying(_GOOD, marks.said)
    if marks.is_mostly(*(mark for mark in good if mark.lower() != "ok")):
        return True
    if marks.named_as is None:
        return marks.good is not None and marks.is_mostly("192")
    return marks.good is not None or bool(good and _saying(_NOT_GOOD, marks.said)) or marks.said == {"0", "192"}


def _judge(sheet: Sheet, found: list[_Marks], others: Collection[str], are_given: bool) -> None:
    """Finds each column's readings: the one named like it, those beside it if each has some, or the row."""
    names, runs = {marks.name for marks in found}, [list[str]()]
    for name, column in sheet.columns.items():
        if name in names:
            runs.append([])
        elif name not in others and _is_a_reading(column):
            runs[-1].append(name)
    row, beside = [name for run in runs for name in run], runs[:-1] if runs[0] else runs[1:]
    take_turns = len(found) > 1 and all(beside)
    is_long = any(sheet.columns[name].words == "value" for name in row) or (
        len(row) == 1 and sheet.columns[row[0]].may_hold_values
    )
    whole, part = _by_subject(sheet, row)
    for marks, run in zip(found, beside, strict=True):
        is_quality, is_known = marks.named_as is _QUALITY, _has_a_historians_marks(marks)
        alike = whole.get(marks.subject) or part.get(marks.subject)
        # `air_quality` is a sensor, unless it has a historian's marks.
        if alike or not marks.subject or is_known or are_given:
            marks.readings = alike or (run if take_turns else row)
        # Most readings are good, whereas a product's grades are spread. Beside a column of values, it is no sensor.
        is_usual = is_long or 2 * max(marks.counts.values()) > sheet.rows
        marks.is_suspect = are_given or is_known or (1 < len(marks.counts) <= _MOST_MARKS and is_usual)
        # One word for several sensors may as well be said of the product, and `OK` of the machine.
        is_next = not marks.subject and (take_turns or (is_quality and len(row) == 1))
        is_own = is_next or marks.subject in whole or (is_long and not marks.subject)
        is_named = is_quality or (marks.named_as is not None and "ok" not in map(str.lower, marks.said))
        has_codes = marks.good is not None and not any(mark[0].isalpha() for mark in marks.said)
        is_placed = is_long or bool(alike) or (is_quality and not marks.subject)
        marks.is_certain = are_given or (is_own and is_named) or (has_codes and is_placed)


def _by_subject(sheet: Sheet, readings: list[str]) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """The readings by their whole names, and by the first words of them."""
    whole: dict[str, list[str]] = {}
    part: dict[str, list[str]] = {}
    for name in readings:
        words = sheet.columns[name].words
        subject = re.sub(r"\b(value|val|p?v)\b", "", words_of(re.sub(r"\(.*\)$|\s\[.*\]$", "", name)))
        for key in {subject.strip(), words} - {""}:
            whole.setdefault(key, []).append(name)
        for space in re.finditer(" ", words):
            part.setdefault(words[: space.start()], []).append(name)
    return whole, part


def _explain(sheet: Sheet, found: list[_Marks], listed: str) -> None:
    """Applies --good-quality. A vendor's 0 may be good beside OPC's, which is bad."""
    if not found:
        raise InvalidInput(f"--good-quality: no column of {sheet.path} seems to hold marks; name one with --quality")
    given = {text.strip().lower() for text in (listed, *listed.split(","))}
    unknown = [marks for marks in found if marks.good is None]
    # A sensor that was dead throughout has none of the good marks, but its neighbours have its bad ones.
    vendors = {mark for marks in unknown if given & set(map(str.lower, marks.counts)) for mark in marks.counts}
    for marks in found:
        named = {mark for mark in marks.counts if mark.lower() in given}
        if marks.good is not None:
            marks.good |= named - vendors
            marks.is_certain |= bool(named & marks.good)
        elif marks.said <= vendors:
            marks.good, marks.is_certain = named | _saying(_GOOD, marks.said), True


def _refusal(sheet: Sheet, marks: _Marks, found: list[_Marks], form: Format, may_ignore: bool) -> InvalidInput:
    if marks.good is None:
        known = _saying(_GOOD, marks.said) or {mark for mark in marks.said if mark.lower() in ("192", "true")}
        # Of more than two, the commonest need not be the only good one, nor the best.
        likely = sorted(known) or [mark for mark, _ in marks.counts.most_common(1) if len(marks.counts) <= 2]
        listed = ",".join(filter(None, [form.good_quality, *likely]))
        cure = f"say which marks are good, as in --good-quality{f'={listed!r}' if likely else ' A,B'}"
    else:
        cure = f"give --quality={','.join(other.name for other in found if other.is_suspect or other.is_certain)!r}"
    or_ignore = f" or --ignore={marks.name!r}" if may_ignore else ""
    return InvalidInput(
        f"{sheet.path}: {shown(marks.name)} may mark the quality of {shown(marks.readings)}, with "
        f"{shown(list(marks.counts))}. If so, {cure}. If not, give --quality none{or_ignore}"
    )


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
