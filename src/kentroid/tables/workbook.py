"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator

import fastexcel
import numpy as np
import polars as pl

from kentroid.engine.errors import InputError
from kentroid.tables.cells import listed, name_key, quoted
from kentroid.tables.decimals import decimal_marks
from kentroid.tables.footer import without_footer
from kentroid.tables.layout import HEAD_ROWS, find_layout
from kentroid.tables.table import Batch, ReadOptions, Table, frame_of


def read_workbook(name: str, content: bytes, options: ReadOptions) -> Table:
    try:
        return _read(name, fastexcel.read_excel(content), options)
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{name} cannot be read as a workbook: {reason}") from None


def _read(name: str, workbook: fastexcel.ExcelReader, options: ReadOptions) -> Table:
    sheet, text = _choose_sheet(name, workbook, options.sheet)
    head = text.head(HEAD_ROWS).fill_null("").rows()
    layout = find_layout(head, options.header)
    names = [""] * text.width if layout.header is None else list(head[layout.header])
    if len(workbook.sheet_names) > 1 and options.sheet is None:
        others = listed([other for other in workbook.sheet_names if other != sheet])
        layout.notes.insert(0, f"Read sheet {quoted(sheet)}; --sheet chooses from {others}.")

    text = text[layout.first_row :]
    frame = _typed_cells(workbook, sheet, layout.first_row, text) if text.height else text
    used = [
        place
        for place, column in enumerate(frame.get_columns())
        if names[place].strip() or column.null_count() < frame.height
    ]
    frame, names = frame_of(frame[:, used].get_columns()), [names[place] for place in used]
    rows = np.flatnonzero(text.select(pl.any_horizontal(pl.all().is_not_null())).to_series())

    def read() -> Iterator[Batch]:
        marks = decimal_marks(frame, table.columns, options)
        yield Batch(frame[rows], rows + layout.first_row + 1, marks)

    table = Table(name, names, lambda: without_footer(read(), layout.notes), layout.notes)
    return table


def _choose_sheet(
    name: str, workbook: fastexcel.ExcelReader, wanted: str | None
) -> tuple[str, pl.DataFrame]:
    """The named sheet, or else the first visible one that is more than a cover, as text."""
    sheets = workbook.sheet_names
    if wanted is not None:
        matches = [sheet for sheet in sheets if name_key(sheet) == name_key(str(wanted))]
        if not matches:
            raise InputError(f"{name} has no sheet {quoted(wanted)}. It has {listed(sheets)}.")
        sheets = [wanted] if wanted in matches else matches
    cover = None
    for sheet in sheets:
        cells = workbook.load_sheet(
            sheet, header_row=None, skip_rows=0, dtypes="string", whitespace_as_null=True
        )
        if not cells.width or (wanted is None and cells.visible != "visible"):
            continue
        text = pl.DataFrame(cells)
        filled = text.head(HEAD_ROWS).count().to_numpy()
        numbers = text.head(HEAD_ROWS).cast(pl.Float64, strict=False).count().to_numpy()
        if numbers.max() >= 3 or (filled >= 10).sum() >= 2:
            return sheet, text
        if filled.any() and cover is None:
            cover = sheet, text
    if cover is None:
        raise InputError(f"{name if wanted is None else f'Sheet {quoted(wanted)}'} is empty.")
    return cover


def _typed_cells(
    workbook: fastexcel.ExcelReader, sheet: str, first_row: int, text: pl.DataFrame
) -> pl.DataFrame:
    """The cells with numbers and dates as such, since as text numbers keep only nine decimals."""

    def load(dtypes: "fastexcel.DType | None") -> list[pl.Series]:
        cells = workbook.load_sheet(
            sheet, header_row=None, skip_rows=first_row, schema_sample_rows=None, dtypes=dtypes
        )
        return pl.DataFrame(cells).get_columns()

    columns, numbers = load(None), None
    for place, (cells, shown) in enumerate(zip(columns, text.get_columns(), strict=True)):
        if cells.dtype == pl.Float64 and ((cells % 1 == 0) & (cells.abs() < 2**53)).all():
            columns[place] = cells.cast(pl.Int64)
        elif cells.dtype == pl.Datetime and (cells == cells.dt.truncate("1d")).all():
            columns[place] = cells.cast(pl.Date)
        elif cells.dtype in (pl.String, pl.Null):
            columns[place] = shown
            if (rounded := shown.cast(pl.Float64, strict=False)).is_not_null().any():
                numbers = numbers or load("float")
                differs = (rounded != numbers[place]).fill_null(False)
                columns[place] = numbers[place].cast(pl.String).zip_with(differs, shown)
    return frame_of(columns)
