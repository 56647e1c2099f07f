"""The lines of a CSV or TSV file, split into cells."""

import csv
import itertools
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import duckdb

from gvf.errors import InvalidInput, expected
from gvf.readers.cells import Cells
from gvf.readers.chunks import Chunk, Remarks
from gvf.readers.consoles import are_labelled, are_stamped, labelled_chunks, stamped_rows, unstamped
from gvf.readers.headers import HEAD_LINES
from gvf.readers.options import Format
from gvf.readers.sources import check_is_text, database, open_text
from gvf.readers.tables import Table

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_LINE_CHARACTERS = 2**22
_SNIFFED_LINES = 40
_SPACED = re.compile(r"-> +[-+0-9.]+( +[-+0-9.]+)+\s*$")


def delimited_chunks(path: Path, form: Format, remarks: Remarks) -> Iterator[Chunk]:
    with open_text(path, form.encoding) as file:
        lines = _Lines(path, file)
        rest = itertools.islice(lines, form.skip_lines, None)
        head = list(itertools.islice(rest, HEAD_LINES))
        check_is_text(path, form.encoding, head)
        every, cells = itertools.chain(head, rest), Cells(form)
        if are_labelled(head, cells):
            yield from labelled_chunks(every, head, cells, remarks)
            return
        is_stamped = are_stamped(head)
        separator = _separator(path, form, list(map(unstamped, head)) if is_stamped else head)
        if is_stamped and form.separator is None and 2 * sum(bool(_SPACED.search(line)) for line in head) > len(head):
            separator = " "
        reader = csv.reader(every, delimiter=separator, skipinitialspace=separator != " ")
        rows = stamped_rows(every, head, separator, cells, remarks) if is_stamped else reader
        try:
            yield from Table(path, form, rows, remarks, separator).chunks(lambda: lines.last.endswith(("\n", "\r")))
        except csv.Error as error:
            line = reader.line_num + form.skip_lines
            raise InvalidInput(
                f"{path}: line {line:,}: {error}. Look above it for a quote that is not closed"
            ) from None


class _Lines:
    def __init__(self, path: Path, file: TextIO) -> None:
        self._path, self._file, self.last = path, file, ""

    def __iter__(self) -> Iterator[str]:
        while line := self._file.readline(_LINE_CHARACTERS):
            if len(line) == _LINE_CHARACTERS:
                raise InvalidInput(f"{self._path}: a line is over the limit of {_LINE_CHARACTERS:,} characters")
            self.last = line
            yield line


def _separator(path: Path, form: Format, head: list[str]) -> str:
    if form.separator is not None:
        separator = _SEPARATOR_NAMES.get(form.separator, form.separator)
        if len(separator) != 1 or separator in '"\r\n':
            raise expected("--separator", "one character, `tab` or `space`", separator)
        return separator
    # The lower lines are data, and a header block above them may be written in any way.
    lines = [line.rstrip("\r\n") for line in head if line.strip() and not line.startswith("#")]
    lines = lines[len(lines) // 2 if len(lines) > _SNIFFED_LINES // 4 else 0 :][-_SNIFFED_LINES:]
    found = _sniff(path, lines) if lines else ","
    if found == ",":
        # Decimal commas split `1,5;2,5` as evenly as its separator does.
        for other in ";\t":
            between_numbers = re.compile(rf'[0-9"]{other}+ ?"?[-+]?[0-9]')
            if 2 * sum(between_numbers.search(line) is not None for line in lines) > len(lines):
                return other
        if form.decimal_comma and not any('"' in line for line in lines):
            return "\t" if any("\t" in line for line in lines) else ";"
    return found


def _sniff(path: Path, lines: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder, database() as connection:
        (sample := Path(folder) / "sample.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
        query = "SELECT Delimiter FROM sniff_csv(?, all_varchar = true, null_padding = true, strict_mode = false)"
        try:
            return str(connection.execute(query, [str(sample)]).fetchall()[0][0])
        except duckdb.Error:
            raise InvalidInput(f"{path}: its separator cannot be told; give --separator") from None
