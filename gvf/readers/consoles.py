"""What a board prints to a console: lines behind the time of Arduino's Serial Monitor, and lines of `label:value`."""

import itertools
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator

from gvf.readers.cells import Cells, is_like_a_number, quantity
from gvf.readers.chunks import Chunk, Remarks, batched
from gvf.readers.columns import is_like_a_date
from gvf.rows import tidy

_STAMP = re.compile(r"(\d\d?:\d\d:\d\d(?:\.\d+)?) ->(?: |$)")
# After a space a label is one word, since a unit may stand before it. The hour of `Fri 10:00` ends none.
_LABEL = re.compile(r"(?:(?:^|[,;|\t])[ >]*([^\W\d][^:=,;|\t]*?)| ([^\W\d][^\s:=,;|]*)) *(?!(?<= \d\d):\d\d)[:=]")
_LEAD = re.compile(r"[0-9][-+0-9/:.TZ ]*")
_SEPARATORS = " ,;|\t\r\n"
_MESSAGE = "a message or a broken line"


def are_stamped(head: list[str]) -> bool:
    return _mostly([_STAMP.match(line) for line in head if line.strip()])


def unstamped(line: str) -> str:
    return line[stamp.end() :] if (stamp := _STAMP.match(line)) else line


def stamped_rows(
    lines: Iterable[str], head: list[str], separator: str, cells: Cells, remarks: Remarks
) -> Iterator[list[str]]:
    """The time is each row's first cell. A line that is left out gives no cells."""
    ending = separator if _mostly([line.rstrip(" \r\n").endswith(separator) for line in head]) else ""

    def split(line: str) -> list[str]:
        text = unstamped(line).strip(" \r\n").removesuffix(ending)
        return text.split(None if separator == " " else separator) if text else []

    def has_reading(row: list[str]) -> bool:
        return any(_is_reading(cell, cells) for cell in row)

    width = statistics.median_high([len(row) for row in map(split, head) if has_reading(row)] or [0])
    has_begun = False
    for line in lines:
        row, stamp = split(line), _STAMP.match(line)
        if len(row) == width and stamp and has_reading(row):
            has_begun = True
            yield [stamp[1], *row]
        elif len(row) == width > 1 and not (has_begun or has_reading(row)):
            yield ["time", *row]
        else:
            remarks.leave_out(_MESSAGE, line.strip(), rows=int(bool(row)))
            yield []


def are_labelled(head: list[str], cells: Cells) -> bool:
    lower = head[len(head) // 2 :][-40:]
    # A table with a header may have notes such as `code:5` in its last column.
    if lower and _LEAD.match(unstamped(lower[0])) and not _LABEL.search(head[0]):
        separators = re.findall("[,;\t]", lower[0])
        if separators and separators == re.findall("[,;\t]", head[0]):
            return False
    return _mostly([_are_whole(_parts(line)[1], cells) for line in lower if re.search(r"[0-9]", unstamped(line))])


def labelled_chunks(lines: Iterable[str], head: list[str], cells: Cells, remarks: Remarks) -> Iterator[Chunk]:
    for rows in batched(_labelled_rows(lines, head, cells, remarks), 1000):
        names = dict.fromkeys(name for row in rows for name in row)
        yield Chunk(len(rows), {name: [row.get(name, "") for row in rows] for name in names})


def _labelled_rows(lines: Iterable[str], head: list[str], cells: Cells, remarks: Remarks) -> Iterator[dict[str, str]]:
    """A sketch may print each reading on a line of its own, so a row ends where a label comes again."""
    seen = Counter(label for line in head for label in _parts(line)[1])
    usual = {label for label, count in seen.items() if count > 1} or set(seen)
    stray = seen.keys() - usual
    row: dict[str, str] = {}
    for line in filter(str.strip, lines):
        lead, readings = _parts(line)
        # A console is opened in the middle of a line, and a sketch may first print its settings.
        is_stray = stray.issuperset(readings) if row else not stray.isdisjoint(readings)
        is_text = bool(readings) and usual.issuperset(readings) and all(map(str.isalpha, readings.values()))
        if is_stray or not (is_text or _are_whole(readings, cells)):
            remarks.leave_out(_MESSAGE, line.strip())
            continue
        if not row.keys().isdisjoint(readings):
            yield row
            row = {}
        row |= lead | readings
    if row:
        yield row


def _are_whole(readings: dict[str, str], cells: Cells) -> bool:
    """A broken line has cells with no label, and so has a table's row that starts with a tag such as `ns=2;i=5`."""
    marks = "[;|\t]|[A-Za-z]:" if cells.decimal_comma else "[,;|\t]|[A-Za-z]:"
    values = readings.values()
    return any(_is_reading(value, cells) for value in values) and not re.search(marks, " ".join(values))


def _parts(line: str) -> tuple[dict[str, str], dict[str, str]]:
    """The times before the first label, and the values by their labels."""
    first, *parts = _LABEL.split(unstamped(line).strip())
    lead = {"time": stamp[1]} if (stamp := _STAMP.match(line)) else {}
    if first := first.strip(_SEPARATORS):
        if not _LEAD.fullmatch(first) or (" " in first and not is_like_a_date(first)):
            return {}, {}
        lead["time" if is_like_a_date(first) and not lead else "column1"] = first
    readings: dict[str, str] = {}
    for words, word, value in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        label = tidy(words or word)
        copies = itertools.chain([label], (f"{label}_{k}" for k in itertools.count(2)))
        readings[next(name for name in copies if name not in readings and name not in lead)] = value.strip(_SEPARATORS)
    return lead, readings


def _is_reading(cell: str, cells: Cells) -> bool:
    return cells.number(cell) is not None or is_like_a_number(cell) or quantity(cell) is not None


def _mostly(found: list[object]) -> bool:
    return 2 * sum(map(bool, found)) > len(found)
