"""CSV and its relatives, read a block of lines at a time."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import IO

import numpy as np
import polars as pl

from kentroid.engine.errors import InputError
from kentroid.kernels.arrays import Array
from kentroid.tables.batch import Batch, Notation
from kentroid.tables.cells import quoted
from kentroid.tables.dialect import STATED_SEPARATOR, Dialect, find_dialect
from kentroid.tables.footer import without_footer
from kentroid.tables.layout import HEAD_ROWS, find_layout
from kentroid.tables.limits import MAX_COLUMNS, MAX_LINE, check_limit
from kentroid.tables.notation import find_notations
from kentroid.tables.table import ReadOptions, Table, add_note

BLOCK_CHARACTERS = 2**24
_HEAD_CHARACTERS = 2**20
_HEAD_LINES = 8, 5 * HEAD_ROWS  # at least and at most; a row may take several
_OTHER_FORMAT = re.compile(r'(?i)\s*(\[\s*[{\[]|\{\s*"|[{\[]\s*$|<(!doctype|\?xml|html|table)\b)')

_Opener = Callable[[], AbstractContextManager[IO[bytes]]]


def read_delimited(name: str, open_bytes: _Opener, options: ReadOptions) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    with _text(name, open_bytes, options.encoding) as stream:
        lines = _head_lines(stream)
        if lines and "\0" in lines[0]:  # as in UTF-16, which can pass for UTF-8
            raise UnicodeError
    if lines and _OTHER_FORMAT.match(lines[0]):
        raise InputError(f"{name} is JSON, HTML or XML, which is not read. Save it as CSV.")
    dialect = find_dialect(lines, options.separator)
    head = list(itertools.islice(dialect.records(lines), HEAD_ROWS))
    if head and STATED_SEPARATOR.fullmatch(lines[0]):
        head[0] = []
    if not any(cell.strip() for row in head for cell in row):
        raise InputError(f"{name} is empty.")
    check_limit(max(map(len, head)), MAX_COLUMNS, f"columns in {name}")

    layout = find_layout(head, options.header)
    body = [row for row in head[layout.first_row :] if not _is_blank(row)]
    header = [] if layout.header is None else head[layout.header]
    if dialect.separator == " " and header[:1] == ["#"] and len(header) > len((body or [[]])[0]):
        header = header[1:]  # as numpy.savetxt writes it
    names, fields = _names(header, body)
    notations: list[Notation] = []

    def read() -> Iterator[Batch]:
        with _text(name, open_bytes, options.encoding) as stream:
            for _ in itertools.islice(dialect.records(_lines(stream)), layout.first_row):
                pass
            next_row = layout.first_row + 1
            while block := stream.read(BLOCK_CHARACTERS):
                block += next(_lines(stream), "")
                frame = _regular_block(block, dialect, len(names), fields)
                if frame is None:
                    frame, row_numbers, next_row = _irregular_block(
                        name, block, stream, dialect, len(names), next_row
                    )
                else:
                    row_numbers = np.arange(next_row, next_row + frame.height)
                    next_row += frame.height
                if frame.height and not notations:
                    notations.extend(
                        find_notations(frame, table.columns, options.decimal, dialect.separator)
                    )
                yield _without_headers(Batch(frame, row_numbers, notations), names, layout.notes)

    table = Table(name, names, lambda: without_footer(read(), layout.notes), layout.notes)
    return table


def _without_headers(batch: Batch, names: list[str], notes: list[str]) -> Batch:
    """Files that were joined end to end repeat their header."""
    repeats = pl.repeat(len(set(names)) > 1, len(batch), eager=True)
    for cells, name in zip(batch.columns[::-1], names[::-1], strict=True):
        if not (repeats := repeats & cells.eq_missing(name or None)).any():
            return batch
    add_note(notes, "Skipped rows that repeat the header.")
    return batch.take((~repeats).arg_true().to_numpy())


@contextmanager
def _text(name: str, open_bytes: _Opener, encoding: str | None) -> Iterator[IO[str]]:
    with open_bytes() as raw:
        try:
            stream = io.TextIOWrapper(raw, encoding or "utf-8-sig")
        except LookupError:
            raise InputError(f"--encoding {quoted(encoding)} is not a text encoding.") from None
        try:
            yield stream
        except UnicodeError:
            raise InputError(
                f"{name} is not {encoding or 'UTF-8'} text. Name its encoding with --encoding "
                "(Windows programs often save cp1252, utf-16 or utf-16-le), or save it as UTF-8."
            ) from None


def _lines(stream: IO[str]) -> Iterator[str]:
    while line := stream.readline(MAX_LINE + 1):
        check_limit(len(line), MAX_LINE, "characters in one line")
        yield line


def _head_lines(stream: IO[str]) -> list[str]:
    lines: list[str] = []
    size, (fewest, most) = 0, _HEAD_LINES
    for line in _lines(stream):
        lines.append(line)
        size += len(line)
        if len(lines) >= most or (size > _HEAD_CHARACTERS and len(lines) >= fewest):
            break
    return lines


def _is_blank(record: list[str]) -> bool:
    return len(record) < 2 and not "".join(record).strip() and record != [""]


def _names(header: list[str], body: list[list[str]]) -> tuple[list[str], int]:
    """The columns' names, and how many fields a line has, counting any empty ones at its end."""
    widths = Counter(map(len, body))
    fields = max(len(header), max(widths, key=widths.__getitem__, default=0))
    names = header + [""] * (fields - len(header))
    while names and not names[-1].strip():
        if any("".join(row[len(names) - 1 : len(names)]).strip() for row in body):
            break
        names.pop()
    if header and len(names) == len(header) + 1:  # R gives its column of row names no name
        names = ["", *header]
    return names or [""], fields


def _regular_block(block: str, dialect: Dialect, width: int, fields: int) -> pl.DataFrame | None:
    """The cells by Polars' fast reader; None if quotes, spaces or blank lines need more care."""
    block = block.rstrip("\n") + "\n" if len(block) < BLOCK_CHARACTERS else block
    if '"' in block and (dialect.padded or block.count('"') % 2):
        return None
    if dialect.separator == " " and "\t" in block:
        return None
    # The header tells Polars the width, and keeps it from taking the text for compressed data.
    header = dialect.separator.join(map(str, range(fields)))
    with suppress(pl.exceptions.ComputeError):
        frame = pl.read_csv(
            f"{header}\n{block}".encode(), separator=dialect.separator, infer_schema=False
        )
        columns = frame.get_columns()
        if any(extra.null_count() < frame.height for extra in columns[width:]):
            return None
        if dialect.separator == " " and any(column.has_nulls() for column in columns):
            return None
        if (width == 1 or columns[1].has_nulls()) and re.search(r"(?m)^[^\S\n]*\n", block):
            return None
        frame = frame[:, :width]
        if dialect.padded and dialect.separator != " ":
            frame = frame.select(pl.all().str.strip_chars_start(" ").replace("", None))
        return frame
    return None


def _irregular_block(
    name: str, block: str, stream: IO[str], dialect: Dialect, width: int, row_number: int
) -> tuple[pl.DataFrame, Array, int]:
    """The cells, their row numbers and the next one. Reads on if the block ends inside quotes."""
    unread = io.StringIO(block)
    records = dialect.records(itertools.chain(unread, _lines(stream)), strict=True)
    rows, row_numbers = [], []
    while unread.tell() < len(block):
        try:
            record = next(records)
        except csv.Error as error:
            raise InputError(
                f"{name}, row {row_number}: a quotation mark is unclosed or out of place ({error})."
            ) from None
        # Between spaces, nothing shows which of a short row's cells is missing.
        is_short = dialect.separator == " " and 1 < len(record) < width
        if is_short or "".join(record[width:]).strip():
            raise InputError(
                f"{name}, row {row_number} has {len(record)} cells, but the table has {width} "
                "columns. Put quotes around any cell that holds the separator, or use --separator."
            )
        if not _is_blank(record):
            rows.append((record + [""] * width)[:width] if len(record) != width else record)
            row_numbers.append(row_number)
        row_number += 1
    schema = {str(place): pl.String for place in range(width)}
    frame = pl.DataFrame(rows, schema=schema, orient="row").select(pl.all().replace("", None))
    return frame, np.array(row_numbers, np.int64), row_number
