"""kentroid predict"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kentroid.cli import options
from kentroid.cli.terminal import note, printable, progress


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model.json, or the folder it is in.")],
    file: options.File,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="A .csv, .parquet or .xlsx file; else CSV on standard output."),
    ] = None,
    force: options.Force = False,
    labels_only: options.LabelsOnly = False,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
) -> None:
    """Give a table's rows the clusters of a saved model."""
    from kentroid.clustering.model import load, model_path
    from kentroid.tables.files import atomic_path, refuse_overwrite
    from kentroid.tables.reading import ReadOptions, read_table
    from kentroid.tables.writing import format_of, write_labeled

    fitted = load(model)
    with progress() as show:
        show(f"Labeling {file}")
        table = read_table(file, ReadOptions(sheet, encoding, separator, decimal, header))
        labeled = fitted.label(table)
        if out is None:
            write_labeled(sys.stdout.buffer, table, labeled, "csv", labels_only)
        else:
            refuse_overwrite(out, [table.path, model_path(model)], force)
            with atomic_path(out) as temporary, temporary.open("wb") as stream:
                write_labeled(stream, table, labeled, format_of(out), labels_only)
    for text in table.notes:
        note(f"Note: {printable(text)}")
    if out is not None:
        note(f"Wrote {printable(str(out))}")
