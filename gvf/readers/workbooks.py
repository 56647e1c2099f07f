"""The rows of a spreadsheet's file."""

import datetime
import itertools
from collections.abc import Iterator
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from gvf.errors import InvalidInput, shown, unknown
from gvf.readers.chunks import Chunk, Remarks
from gvf.readers.options import Format
from gvf.readers.tables import Table


def workbook_chunks(path: Path, form: Format, remarks: Remarks) -> Iterator[Chunk]:
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            if form.sheet is not None and form.sheet not in names:
                raise InvalidInput(f"--sheet: {path} has an {unknown('sheet', form.sheet, names)}")
            visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            name = form.sheet or max(visible or names, key=lambda name: book.get_sheet_by_name(name).height)
            sheet = book.get_sheet_by_name(name)
    except CalamineError as error:
        raise InvalidInput(f"{path}: cannot be read as a workbook: {error}") from None
    if len(names) > 1 and form.sheet is None:
        remarks.notes.append(
            f"Of the sheets {shown(names)}, the longest visible one is read: {shown(name)}. --sheet names another."
        )
    rows = itertools.islice(sheet.iter_rows() if sheet.height else (), form.skip_lines, None)
    lines = ([_text(cell, form.decimal_comma) for cell in row] for row in rows)
    yield from Table(path, form, lines, remarks, "\t").chunks(lambda: True)


def _text(cell: object, decimal_comma: bool) -> str:
    """As a CSV file would have it."""
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", "," if decimal_comma else ".")
    return str(cell)
