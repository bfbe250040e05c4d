"""Excel and OpenDocument workbooks."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import fastexcel
import numpy as np
import polars as pl

from kentroid.engine.errors import InputError
from kentroid.tables.batch import Batch, frame_of
from kentroid.tables.cells import listed, name_key, quoted
from kentroid.tables.footer import without_footer
from kentroid.tables.layout import HEAD_ROWS, find_layout
from kentroid.tables.notation import find_notations
from kentroid.tables.table import ReadOptions, Table

# A sheet holds a table if one column has so many numbers, or two have so many words.
_FEWEST_NUMBERS, _FEWEST_WORDS = 3, 10

# It warns of each empty column, which is nothing that a user could act on.
logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)


def read_workbook(name: str, content: bytes, options: ReadOptions) -> Table:
    try:
        return _read(name, content, options)
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        advice = ". Unpack it first." * name.lower().endswith(".zip")
        raise InputError(f"{name} cannot be read as a workbook: {reason}{advice}") from None


def _read(name: str, content: bytes, options: ReadOptions) -> Table:
    workbook = fastexcel.read_excel(content)

    @cache
    def below(sheet: str, first_row: int, dtypes: "fastexcel.DType | None") -> pl.DataFrame:
        cells = fastexcel.read_excel(content).load_sheet(
            sheet,
            header_row=None,
            skip_rows=first_row,
            schema_sample_rows=None,
            dtypes=dtypes,
            whitespace_as_null=True,
        )
        return pl.DataFrame(cells)

    # Even its first rows cost a sheet's whole parse, so the usual layout is loaded meanwhile.
    with ThreadPoolExecutor(1) as meanwhile:
        meanwhile.submit(below, options.sheet or workbook.sheet_names[0], 1, None)
        sheet, text = _choose_sheet(name, workbook, options.sheet)
    head = text.fill_null("").rows()
    layout = find_layout(head, options.header)
    names = [""] * text.width if layout.header is None else list(head[layout.header])
    if len(workbook.sheet_names) > 1 and options.sheet is None:
        others = listed([other for other in workbook.sheet_names if other != sheet])
        layout.notes.insert(0, f"Read sheet {quoted(sheet)}; --sheet chooses from {others}.")

    frame = text[layout.first_row :]
    if frame.height:
        cells = below(sheet, layout.first_row, None)
        frame = _typed_cells(cells, lambda: below(sheet, layout.first_row, "float"))
    rows = np.flatnonzero(frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series())
    used = [
        place
        for place, column in enumerate(frame.get_columns())
        if names[place].strip() or column.null_count() < frame.height
    ]
    frame, names = frame_of(frame[:, used].get_columns()), [names[place] for place in used]

    def read() -> Iterator[Batch]:
        notations = find_notations(frame, table.columns, options.decimal)
        yield Batch(frame[rows], rows + layout.first_row + 1, notations)

    table = Table(name, names, lambda: without_footer(read(), layout.notes), layout.notes)
    return table


def _choose_sheet(
    name: str, workbook: fastexcel.ExcelReader, wanted: str | None
) -> tuple[str, pl.DataFrame]:
    """The named sheet, or else the first visible one that is more than a cover, and its head."""
    sheets = workbook.sheet_names
    if wanted is not None:
        matches = [sheet for sheet in sheets if name_key(sheet) == name_key(str(wanted))]
        if not matches:
            raise InputError(f"{name} has no sheet {quoted(wanted)}. It has {listed(sheets)}.")
        sheets = [wanted] if wanted in matches else matches
    cover = None
    for sheet in sheets:
        cells = workbook.load_sheet(
            sheet,
            header_row=None,
            skip_rows=0,
            n_rows=HEAD_ROWS,
            dtypes="string",
            whitespace_as_null=True,
        )
        if not cells.width or (wanted is None and cells.visible != "visible"):
            continue
        text = pl.DataFrame(cells)
        filled = text.count().to_numpy()
        numbers = text.cast(pl.Float64, strict=False).count().to_numpy()
        if numbers.max() >= _FEWEST_NUMBERS or (filled >= _FEWEST_WORDS).sum() > 1:
            return sheet, text
        if filled.any() and cover is None:
            cover = sheet, text
    if cover is None:
        raise InputError(f"{name if wanted is None else f'Sheet {quoted(wanted)}'} is empty.")
    return cover


def _typed_cells(cells: pl.DataFrame, as_floats: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    """Whole numbers and dates as such, and numbers among text with more than nine decimals."""
    columns = cells.get_columns()
    for place, column in enumerate(columns):
        if column.dtype == pl.Float64 and ((column % 1 == 0) & (column.abs() < 2**53)).all():
            columns[place] = column.cast(pl.Int64)
        elif column.dtype == pl.Datetime and (column == column.dt.truncate("1d")).all():
            columns[place] = column.cast(pl.Date)
        elif column.dtype in (pl.String, pl.Null):
            columns[place] = shown = column.cast(pl.String)
            if (rounded := shown.cast(pl.Float64, strict=False)).is_not_null().any():
                exact = as_floats().to_series(place)
                differs = (rounded != exact).fill_null(False)
                columns[place] = exact.cast(pl.String).zip_with(differs, shown)
    return frame_of(columns)
