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
from gvf.readers.chunks import Chunk, Remarks
from gvf.readers.headers import HEAD_LINES
from gvf.readers.options import Format
from gvf.readers.sources import database, open_text, wrong_encoding
from gvf.readers.tables import Table

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_LINE_CHARACTERS = 2**22
_SNIFFED_LINES = 40


def delimited_chunks(path: Path, form: Format, remarks: Remarks) -> Iterator[Chunk]:
    with open_text(path, form.encoding) as file:
        lines = _Lines(path, file)
        rest = itertools.islice(lines, form.skip_lines, None)
        head = list(itertools.islice(rest, HEAD_LINES))
        if head and "\0" in head[0].strip("\0"):
            raise wrong_encoding(path, form.encoding)
        separator = _separator(path, form, head)
        rows = csv.reader(itertools.chain(head, rest), delimiter=separator, skipinitialspace=separator != " ")
        try:
            yield from Table(path, form, rows, remarks, separator).chunks(lambda: lines.last.endswith(("\n", "\r")))
        except csv.Error as error:
            line = rows.line_num + form.skip_lines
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
