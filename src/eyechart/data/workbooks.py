"""Reads one sheet of an Excel workbook into a table, each cell as it is shown."""

import re
import warnings
import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator
from datetime import date, time, timedelta
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeAlias

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import to_excel
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from eyechart.core.errors import InputError, unknown_name
from eyechart.core.limits import MAX_WORKBOOK_BYTES
from eyechart.data.number_formats import shown
from eyechart.data.table import LINES_ABOVE_HEADER, CellError, Table, checked_header, header_fit

Cells: TypeAlias = dict[int, str | CellError]
"""A row's filled cells, by the number of their column."""

_FORMATS_BY_ID = {
    # These show in the order of the reader's country, which the file does not record.
    **dict.fromkeys([14, *range(27, 32), 36, 50, 51, 54, 57, 58], "yyyy-mm-dd"),
    22: "yyyy-mm-dd hh:mm",
    44: BUILTIN_FORMATS[44].replace(")_(", ");_("),  # openpyxl's copy lacks its semicolons.
}
_NEEDS_CALCULATION = re.compile(rb'fullCalcOnLoad="(?:1|true)"')


def read_workbook(path: Path, name: str | None, table: Table, known: Collection[str]) -> None:
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            with zipfile.ZipFile(file) as archive:
                _check_size(archive, table.origin)
                is_uncalculated = bool(_NEEDS_CALCULATION.search(archive.read("xl/workbook.xml")))
            book = openpyxl.load_workbook(file, read_only=True, keep_links=False)
            sheets = [SheetReader(sheet, is_uncalculated) for sheet in book.worksheets]
            _chosen(sheets, name, known, table.origin).read_into(table, known)
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # A damaged archive or its XML can raise anything.
        raise InputError(
            f"Cannot read {path} as a workbook ({error}). If it has a password or another "
            "format, save it as a plain Excel Workbook (.xlsx)."
        ) from error


def _check_size(archive: zipfile.ZipFile, origin: str) -> None:
    parts = (part for part in archive.infolist() if not part.filename.startswith("xl/media/"))
    if sum(part.file_size for part in parts) > MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{origin} unpacks past the limit of {MAX_WORKBOOK_BYTES:,} bytes. Save the sheet "
            "as CSV UTF-8."
        )


def _chosen(
    sheets: list["SheetReader"], name: str | None, known: Collection[str], origin: str
) -> "SheetReader":
    titled = {reader.sheet.title: reader for reader in sheets}
    if name is not None:
        for title, reader in titled.items():
            if title.strip().casefold() == name.strip().casefold():
                return reader
        raise InputError(f"{origin}: {unknown_name('sheet', name, titled)}")
    # A sheet of notes or totals is passed over; a second sheet of samples is not.
    fits = {
        title: min(max(fit for fit, _ in tops), 2)
        for title, reader in titled.items()
        if reader.sheet.sheet_state == "visible"
        and (tops := [header_fit(cells.values(), known) for cells in reader.top()])
    }
    best = [title for title, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1:
        raise InputError(f"{origin} has the sheets {', '.join(best)}. Choose one with sheet=NAME.")
    return titled[best[0]] if best else sheets[0]


class _FormulaParser(WorkSheetParser):
    """openpyxl's public readers give a formula or its value, and either pad rows or hold all."""

    def parse_cell(self, element: Any) -> dict[str, Any]:
        return super().parse_cell(element) | {"is_formula": element.find(FORMULA_TAG) is not None}


class SheetReader:
    def __init__(self, sheet: Any, is_uncalculated: bool) -> None:
        self.sheet = sheet
        self._is_uncalculated = is_uncalculated
        self._formats: dict[int, str] = {}
        self._merged: list[Any] = []

    def top(self) -> list[Cells]:
        return [cells for _, cells in takewhile(_may_be_header, self._rows()) if cells]

    def read_into(self, table: Table, known: Collection[str]) -> None:
        rows = {number: cells for number, cells in self._rows() if cells}
        if not rows:
            return
        self._spread_merged(rows)
        top = [number for number, _ in takewhile(_may_be_header, rows.items())] or [min(rows)]
        # A header that is merged over two rows shows in both; the lower has the finer names.
        first = max(top, key=lambda number: header_fit(rows[number].values(), known))
        last = max((m.max_row for m in self._merged if m.min_row == first), default=first)
        names = rows.get(last, rows[first])
        checked_header([name for name in names.values() if isinstance(name, str)], table.origin)
        for number, cells in rows.items():
            if number > last:
                row = {_name(names, at): cells.get(at, "") for at in sorted({*names, *cells})}
                table.add(number, row)

    def _spread_merged(self, rows: dict[int, Cells]) -> None:
        """A merged cell's value holds for each row and column that it covers."""
        numbers, columns = list(rows), sorted({at for cells in rows.values() for at in cells})
        for area in self._merged:
            if (value := rows.get(area.min_row, {}).get(area.min_col)) is not None:
                covered = _between(columns, area.min_col, area.max_col)
                for number in _between(numbers, area.min_row, area.max_row):
                    rows[number].update(dict.fromkeys(covered, value))

    def _rows(self) -> Iterator[tuple[int, Cells]]:
        with self.sheet._get_source() as source:
            parser: Any = _FormulaParser(source, self.sheet._shared_strings, data_only=True)
            for number, cells in parser.parse():
                yield number, {c["column"]: text for c in cells if (text := self._shown(c))}
        self._merged = list(parser.merged_cells.mergeCell) if parser.merged_cells else []

    def _shown(self, cell: dict[str, Any]) -> str | CellError:
        """A cell that cannot be read is a problem only once it is used."""
        value, kind, epoch = cell["value"], cell["data_type"], self.sheet.parent.epoch
        # Libraries that write formulas store no result, or a zero.
        has_no_result = kind != "str" if value is None else value == 0 and self._is_uncalculated
        if cell["is_formula"] and has_no_result:
            return CellError("its formula was never calculated; open the workbook and save it")
        if kind == "e":
            return CellError(f"the cell shows the error {value}")
        if value is None or isinstance(value, str):
            return unescape(value or "").replace("\r\n", "\n").strip()
        if isinstance(value, bool):
            return str(value).upper()
        if isinstance(value, date | time | timedelta):
            value = to_excel(value, epoch)  # type: ignore[no-untyped-call]
        try:
            return shown(value, self._format(cell["style_id"]), epoch)
        except CellError as error:
            return error

    def _format(self, style: int) -> str:
        if style not in self._formats:
            cell: Any = ReadOnlyCell(self.sheet, 1, 1, None, style_id=style)
            self._formats[style] = _FORMATS_BY_ID.get(cell.style_array.numFmtId, cell.number_format)
        return self._formats[style]


def _may_be_header(row: tuple[int, Cells]) -> bool:
    return row[0] <= LINES_ABOVE_HEADER


def _between(ordered: list[int], low: int, high: int) -> list[int]:
    return ordered[bisect_left(ordered, low) : bisect_right(ordered, high)]


def _name(names: Cells, column: int) -> str:
    name = names.get(column)
    return name if isinstance(name, str) else f"column {get_column_letter(column)}"
