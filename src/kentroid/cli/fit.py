"""kentroid fit"""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from kentroid.cli import options
from kentroid.cli.terminal import note, progress

if TYPE_CHECKING:
    from collections.abc import Callable

    from kentroid.clustering import Result

_METRICS = "euclidean, manhattan, chebyshev, cosine, correlation or hamming."
_SCALES = "standard (the default), range, robust or none."


def fit(
    file: options.File,
    k: Annotated[
        str,
        Option(
            "-k",
            "--k",
            metavar="N",
            help="How many clusters: a number, a range like 2-12, or auto.",
        ),
    ] = "auto",
    metric: Annotated[str, Option(metavar="NAME", help=_METRICS)] = "euclidean",
    columns: options.Columns = None,
    exclude: options.Exclude = None,
    weights: Annotated[str | None, Option(metavar="COLUMN", help="Each row's weight.")] = None,
    scale: Annotated[str | None, Option(metavar="NAME", help=_SCALES)] = None,
    missing_codes: options.MissingCodes = True,
    effort: Annotated[
        float | None,
        Option(metavar="N", help="0 is plain k-means, 1 the usual search; more searches longer."),
    ] = None,
    seed: options.Seed = 0,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder for results; else a new one.")
    ] = None,
    force: options.Force = False,
    file_format: Annotated[
        str, Option("--format", metavar="NAME", help="Of the labeled rows: csv, parquet or xlsx.")
    ] = "csv",
    labels_only: options.LabelsOnly = False,
    report: Annotated[bool, Option(help="Write report.html.")] = True,
    as_json: options.Json = False,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Fit on this running Dask cluster.")
    ] = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
) -> None:
    """Cluster a table's rows; write them labeled, with a model and a report."""
    from kentroid.cli.summary import print_json, print_summary
    from kentroid.clustering.fitting import fit_table
    from kentroid.clustering.model import FILE_NAME
    from kentroid.clustering.options import FitOptions
    from kentroid.tables.files import results_folder
    from kentroid.tables.reading import read_table
    from kentroid.tables.writing import FORMATS, check_format

    settings = FitOptions(
        *(sheet, encoding, separator, decimal, header),
        k=options.parse_k(k),
        metric=metric.lower(),
        columns=columns,
        exclude=exclude,
        weights=weights,
        scale=scale and scale.lower(),
        missing_codes=missing_codes,
        effort="auto" if effort is None else effort,
        seed=seed,
        scheduler=scheduler,
    )
    check_format(file_format := file_format.lower())
    names = {"labeled": f"labeled.{file_format}", "model": FILE_NAME, "report": "report.html"}
    any_result = [*names.values(), *(f"labeled.{other}" for other in FORMATS)]
    if not report:
        del names["report"]

    with progress() as show:
        show(f"Reading {file}")
        table = read_table(file, settings)

        def folder() -> Path:
            holds = list(names.values()) if force else any_result
            return results_folder(out, table.path, "clusters", holds, force)

        folder()  # a refusal comes before the work, and a new folder's name is taken after it
        if file_format == "xlsx":
            check_format(file_format, sum(map(len, table.batches())), len(table.own_columns))
        result = fit_table(table, settings, show)
        judged = report or result.sweep is not None
        if judged:
            show("Judging the clusters")
            result.judgement  # noqa: B018
        place = folder()
        files = {kind: place / name for kind, name in names.items()}
        _write(result, files, labels_only, show)

    for name in dict.fromkeys(any_result):
        if name not in names.values() and (place / name).exists():
            note(f"Warning: {place / name} is from an earlier run.")
    (print_json if as_json else print_summary)(result, judged, files)


def _write(
    result: "Result", files: dict[str, Path], labels_only: bool, show: "Callable[[str], None]"
) -> None:
    """No file takes its place until all are written, so a failure leaves earlier results whole."""
    from kentroid.tables.files import atomic_path

    with ExitStack() as written:
        for kind, path in files.items():
            temporary = written.enter_context(atomic_path(path))
            show(f"Writing {path}")
            if kind == "labeled":
                result.write_labeled(temporary, labels_only)
            else:
                text = result.model.to_json() if kind == "model" else result.page.html()
                temporary.write_text(text, encoding="utf-8")
