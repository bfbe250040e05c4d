"""kentroid study"""

import csv
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from kentroid.cli import options
from kentroid.cli.terminal import note, print_table, progress, say
from kentroid.engine.errors import InputError

if TYPE_CHECKING:
    from kentroid.analysis.study import Study

_SCALES = {"raw": "none", "equal range": "range", "equal variance": "standard"}
_NORMS = {"1": 1, "2": 2, "inf": math.inf, "infinity": math.inf, "∞": math.inf}
_RUNS_FILE, _REPORT_FILE = "runs.csv", "report.html"


def study(
    context: Context,
    file: options.File,
    k: Annotated[
        str, Option("-k", "--k", metavar="2-6", help="The numbers of clusters to try.")
    ] = "2-6",
    norms: Annotated[str, Option(metavar="1,2,inf", help="The distances to try.")] = "1,2,inf",
    runs: Annotated[
        int, Option(min=1, max=10_000, metavar="N", help="Random starts for each setting.")
    ] = 20,
    columns: options.Columns = None,
    exclude: options.Exclude = None,
    missing_codes: options.MissingCodes = True,
    seed: options.Seed = 0,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder for results; else a new one.")
    ] = None,
    force: options.Force = False,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
) -> None:
    """Run the classroom algorithm from many starts, for each k, norm and scaling, and report."""
    from kentroid.analysis.study import run_study
    from kentroid.report.study_report import study_page
    from kentroid.tables.files import atomic_path, results_folder
    from kentroid.tables.kinds import Kind
    from kentroid.tables.numeric import IDS_AND_DATES, numeric_columns
    from kentroid.tables.reading import ReadOptions, read_table

    ks, chosen_norms = _parse_ks(k), _parse_norms(norms)
    with progress() as show:
        table = read_table(file, ReadOptions(sheet, encoding, separator, decimal, header))
        folder = results_folder(out, table.path, "study", [_RUNS_FILE, _REPORT_FILE], force)
        left_out = IDS_AND_DATES | {Kind.ROW_NUMBERS}
        numeric = numeric_columns(table, columns, exclude, missing_codes, left_out)
        matrices = {name: numeric.matrix(scale, gaps=True) for name, scale in _SCALES.items()}
        found = run_study(
            matrices, ks, chosen_norms, runs, seed, lambda *at: show("Setting {} of {}".format(*at))
        )

    with atomic_path(folder / _RUNS_FILE) as runs_path, atomic_path(folder / _REPORT_FILE) as path:
        records = found.records()
        with runs_path.open("w", newline="", encoding="utf-8") as stream:
            writer = csv.DictWriter(stream, records[0])
            writer.writeheader()
            writer.writerows(records)
        page = study_page(found, numeric.names, table.name, options.as_command(context))
        path.write_text(page, encoding="utf-8")

    for remark in [*table.notes, *found.notes]:
        note(remark)
    say(f"{len(records):,} runs on {found.n_rows:,} rows of {', '.join(numeric.names)}.\n")
    _print_best(found)
    say(f"\nWrote {folder / _RUNS_FILE} and {folder / _REPORT_FILE}")


def _parse_ks(text: str) -> range:
    k = options.parse_k(text)
    ks = range(k, k + 1) if isinstance(k, int) else k
    if not isinstance(ks, range) or not ks or ks[0] < 2:
        raise InputError(f"-k must be a number from 2 up, or a range such as 2-6; got {text!r}")
    return ks


def _parse_norms(text: str) -> list[float]:
    words = text.lower().replace(",", " ").split()
    if not words or not set(words) <= _NORMS.keys():
        raise InputError(f"--norms must list some of 1, 2 and inf; got {text!r}")
    return sorted({_NORMS[word] for word in words})


def _print_best(found: "Study") -> None:
    rows = []
    for (scaling, norm, k), outcome in found.outcomes.items():
        if k == found.best_k(scaling, norm):
            figures = outcome.n_solutions, f"{outcome.best_share:.0%}", f"{outcome.iterations:.1f}"
            rows.append([scaling, f"{norm:g}", str(k), *map(str, figures)])
    print_table(["scaling", "norm", "best k", "solutions", "reached best", "iterations"], rows)
