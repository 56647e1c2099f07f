"""The rows of a spreadsheet's file."""

import datetime
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from gvf.errors import InvalidInput, shown, unknown
from gvf.readers.chunks import Chunk, Remarks
from gvf.readers.options import Format
from gvf.readers.tables import Table

# A cover has a date or a few totals, which would be learned in place of the data behind it.
_LEAST_ROWS = 10


def workbook_chunks(path: Path, form: Format, remarks: Remarks) -> Iterator[Chunk]:
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            if form.sheet is not None and form.sheet not in names:
                raise InvalidInput(f"--sheet: {path} has an {unknown('sheet', form.sheet, names)}")
            visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            heights = {name: book.get_sheet_by_name(name).height for name in ([form.sheet] if form.sheet else names)}
            name = form.sheet or max(visible or names, key=heights.__getitem__)
            sheet = book.get_sheet_by_name(name)
    except CalamineError as error:
        raise InvalidInput(f"{path}: cannot be read as a workbook: {error}") from None
    if len(names) > 1 and form.sheet is None:
        remarks.notes.append(
            f"Of the sheets {shown(names)}, the longest visible one is read: {shown(name)}. --sheet names another."
        )
    rows = itertools.islice(sheet.iter_rows() if sheet.height else (), form.skip_lines, None)
    lines = ([_text(cell, form.decimal_comma) for cell in row] for row in rows)
    longest = max(heights, key=heights.__getitem__)
    is_behind = heights[longest] > heights[name]
    cure = f"The hidden sheet {shown(longest)} is longer: to read it, give --sheet={longest!r}"
    numbered = (row for row in sheet.iter_rows() if re.search("[0-9]", str(row))) if sheet.height else iter(())
    if is_behind and len(list(itertools.islice(numbered, _LEAST_ROWS))) < _LEAST_ROWS:
        raise InvalidInput(f"{path}: the sheet {shown(name)} seems to be a cover. {cure}; if not, --sheet={name!r}")
    try:
        yield from Table(path, form, lines, remarks, "\t").chunks(lambda: True)
    except InvalidInput as error:
        if is_behind:
            raise InvalidInput(f"{error}. {cure}") from None
        raise


def _text(cell: object, decimal_comma: bool) -> str:
    """As a CSV file would have it."""
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", "," if decimal_comma else ".")
    return str(cell)
