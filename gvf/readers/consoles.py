"""What a board prints to a console: lines behind the time of Arduino's Serial Monitor, and lines of `label:value`."""

import itertools
import operator
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from gvf.readers.cells import Cells, is_like_a_number, quantity
from gvf.readers.chunks import Chunk, Remarks, batched
from gvf.readers.columns import is_like_a_date
from gvf.rows import tidy

_STAMP = re.compile(r"(\d\d?:\d\d:\d\d(?:\.\d+)?) ->(?: |$)")
# After a space a label is one word, since a unit may stand before it. The hour of `Fri 10:00` ends none.
_LABEL = re.compile(r"(?:(?:^|[,;|\t])[ >]*([^\W\d][^:=,;|\t]*?)| ([^\W\d][^\s:=,;|]*)) *(?!(?<= \d\d):\d\d)[:=]")
_LEAD = re.compile(r"[0-9][-+0-9/:.TZ ]*")
_HEADING = re.compile(r"[^\W\d][^:=,;|\t.]*:?")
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
    if lower and _is_below_a_header(lower[0], head):
        return False
    # Lines such as `Sensor 1` may be headings.
    printed = [line for line in lower if re.search(r"[0-9]", unstamped(line)) and not _heading(line)]
    return _mostly([_are_whole(_split(_parts(line)[1], cells), cells) for line in printed])


def _is_below_a_header(line: str, head: list[str]) -> bool:
    """A table may have notes such as `code:5` in its last column, or tags such as `AI:1` in its first."""
    if _LEAD.match(unstamped(line)):
        headers = head[:1]
    elif len(_parts(line)[1]) == 1 and not re.search("[:=] ", line):
        headers = [above for above in head if not re.search(r"(^|[,;\t])[-+. ]*[0-9]", unstamped(above))]
    else:
        return False
    separators = re.findall("[,;\t]", line)
    return bool(separators) and any(
        re.findall("[,;\t]", header) == separators and not _LABEL.search(header) for header in headers
    )


def labelled_chunks(lines: Iterable[str], head: list[str], cells: Cells, remarks: Remarks) -> Iterator[Chunk]:
    for rows in batched(_labelled_rows(lines, head, cells, remarks), 1000):
        names = dict.fromkeys(name for row in rows for name in row)
        yield Chunk(len(rows), {name: [row.get(name, "") for row in rows] for name in names})


def _labelled_rows(lines: Iterable[str], head: list[str], cells: Cells, remarks: Remarks) -> Iterator[dict[str, str]]:
    """A sketch may print each reading on a line of its own, so a row ends where a label comes again."""
    naming = _Naming(head, cells)
    seen = Counter(label for _, _, readings in naming.read(head) for label in readings)
    usual = {label for label, count in seen.items() if count > 1} or set(seen)
    stray = seen.keys() - usual
    row: dict[str, str] = {}
    for line, lead, readings in naming.read(lines):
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


class _Naming:
    """Gives each sensor a name of its own, where several share a label, as the `Y` of `Accel X: 1, Y: 2` may."""

    def __init__(self, head: list[str], cells: Cells) -> None:
        self._cells = cells
        lines = [(_heading(line), _parts(line)[1]) for line in head]
        self._headings = {text for text, count in Counter(text for text, _ in lines).items() if text and count > 1}
        above, values, heading = defaultdict(list), defaultdict(list), ""
        for text, readings in lines:
            heading = text if text in self._headings else heading
            for label, value in readings.items():
                above[label].append(heading)
                values[label].append(value)
        # Headings end in a colon or take turns, whereas a message comes now and then.
        self._below_headings = {
            label
            for label, texts in above.items()
            if sum(text.endswith(":") for text in set(texts)) > 1
            or sum(map(operator.ne, texts, texts[1:])) > 0.75 * len(texts)
        }
        kinds = [kind for kind, count in Counter(tuple(readings) for _, readings in lines).items() if count > 1]
        later = {label for kind in kinds for label in kind[1:]}
        starts = {(label, kind[0]) for kind in kinds for label in kind[1:] if kind[0] not in later}
        self._after_starts = {label for label, count in Counter(label for label, _ in starts).items() if count > 1}
        # `20,5` is a vector only if another, such as `20,-5`, cannot be one number.
        self._vectors = {
            label
            for label, texts in values.items()
            if _mostly([_axes(text, cells) for text in texts])
            and any(_axes(text, cells) and not is_like_a_number(text) for text in texts)
        }

    def read(self, lines: Iterable[str]) -> Iterator[tuple[str, dict[str, str], dict[str, str]]]:
        """Each line, its times, and its values by their names."""
        heading = ""
        for line in filter(str.strip, lines):
            lead, readings = _parts(line)
            if self._below_headings and (text := _heading(line)) in self._headings:
                heading, readings = text.rstrip(": "), {}
            named, first = dict[str, str](), next(iter(readings), "")
            for label, value in readings.items():
                name = label
                if label in self._after_starts and label != first:
                    name = f"{first.removesuffix(' X').removesuffix(' x')} {label}"
                if label in self._below_headings:
                    name = f"{heading} {name}".strip()
                named |= _split({name: value}, self._cells) if label in self._vectors else {name: value}
            yield line, lead, named


def _heading(line: str) -> str:
    text = unstamped(line).strip(" \t\r\n-=*#[]")
    return tidy(text) if _HEADING.fullmatch(text) else ""


def _axes(value: str, cells: Cells) -> list[str]:
    """The numbers of `1,2,3`, `(1, 2, 3)` or `1 2 3`, or none."""
    text = value.strip("()[]")
    axes = re.split(r"[;\t]|, " if cells.decimal_comma else r"[,;\t]", text)
    if len(axes) == 1:
        axes = text.split()
        return axes if len(axes) > 1 and all(cells.number(axis) is not None for axis in axes) else []
    return axes if all(_is_reading(axis, cells) for axis in axes) else []


def _split(readings: dict[str, str], cells: Cells) -> dict[str, str]:
    split: dict[str, str] = {}
    for label, value in readings.items():
        split |= {f"{label}[{k}]": axis for k, axis in enumerate(_axes(value, cells))} or {label: value}
    return split


def _are_whole(readings: dict[str, str], cells: Cells) -> bool:
    """A broken line has cells with no label, and so has a table's row that starts with a tag such as `ns=2;i=5`."""
    marks = "[;|\t]|[A-Za-z]:" if cells.decimal_comma else "[,;|\t]|[A-Za-z]:"
    rest = " ".join(value for value in readings.values() if not is_like_a_number(value))
    return any(_is_reading(value, cells) for value in readings.values()) and not re.search(marks, rest)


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
