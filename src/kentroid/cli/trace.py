"""kentroid trace"""

from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from kentroid.cli import options
from kentroid.cli.terminal import note
from kentroid.engine.errors import InputError

_OPTIONS_OF = {
    "textbook": ("norm", "close_enough"),
    "matlab": ("distance", "replicates", "empty_action", "online_phase", "max_iter"),
}
_START = "Row numbers from 0, or under matlab plus, sample, uniform or cluster. Else at random."
_DISTANCES = "matlab: sqeuclidean (the default), cityblock, cosine, correlation or hamming."


def trace(
    context: Context,
    file: options.File,
    k: Annotated[int, Option("-k", "--k", metavar="N", help="How many clusters.")],
    style: Annotated[str, Option(metavar="NAME", help="textbook or matlab.")] = "textbook",
    start: Annotated[str | None, Option(metavar="0,1", help=_START)] = None,
    norm: Annotated[
        float | None, Option(metavar="1|2|inf", help="textbook: the distance; 2 by default.")
    ] = None,
    close_enough: Annotated[
        float | None, Option(metavar="X", help="textbook: stop under this movement; else 0.1.")
    ] = None,
    distance: Annotated[str | None, Option(metavar="NAME", help=_DISTANCES)] = None,
    replicates: Annotated[int | None, Option(metavar="N", help="matlab: how many starts.")] = None,
    empty_action: Annotated[
        str | None, Option(metavar="NAME", help="matlab: singleton (the default), error or drop.")
    ] = None,
    online_phase: Annotated[
        str | None, Option(metavar="on|off", help="matlab: single-row moves; on by default.")
    ] = None,
    max_iter: Annotated[int | None, Option(metavar="N", help="matlab: 100 by default.")] = None,
    columns: options.Columns = None,
    exclude: options.Exclude = None,
    scale: Annotated[str, Option(metavar="NAME", help="none, standard, range or robust.")] = "none",
    missing_codes: options.MissingCodes = True,
    seed: options.Seed = 0,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Also draw the steps on this HTML page.")
    ] = None,
    force: options.Force = False,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
) -> None:
    """Print each step of k-means on a file's numeric columns, as a textbook or MATLAB would."""
    from kentroid.cli.trace_views import Data, print_matlab, print_textbook
    from kentroid.matlab import chosen
    from kentroid.tables.files import atomic_path, refuse_overwrite
    from kentroid.tables.numeric import numeric_columns
    from kentroid.tables.reading import ReadOptions, read_table

    style = chosen("--style", style, list(_OPTIONS_OF))
    settings = _settings_for(style, context.params) | {"random_state": seed}
    if start is not None:
        settings["start"] = _parse_start(start)
    table = read_table(file, ReadOptions(sheet, encoding, separator, decimal, header))
    if out is not None:
        refuse_overwrite(out := out.expanduser(), [table.path], force)
    numeric = numeric_columns(table, columns, exclude, missing_codes)
    data = Data(numeric.names, numeric.matrix(scale.lower(), gaps=style == "matlab"))
    for remark in table.notes:
        note(remark)
    scaling = "unscaled" if scale.lower() == "none" else f"on the {scale.lower()} scale"
    note(f"Clustering {len(data.values):,} rows on {', '.join(data.names)}, {scaling}.")

    view = print_matlab if style == "matlab" else print_textbook
    with table.naming_rows(data.names):
        steps = view(data, k, settings, keep_steps=out is not None)
    if out is not None:
        from kentroid.report import TraceStep, trace_page

        drawn = [TraceStep(*step) for step in steps]
        page = trace_page(data.values, data.names, drawn, table.name, options.as_command(context))
        with atomic_path(out) as temporary:
            temporary.write_text(page, encoding="utf-8")
        note(f"Wrote {out}")


def _settings_for(style: str, given: dict[str, Any]) -> dict[str, Any]:
    """The style's own options. Another style's would do nothing, so it is a mistake."""
    settings = {}
    for owner, names in _OPTIONS_OF.items():
        for name in names:
            if given[name] is None:
                continue
            if owner != style:
                raise InputError(f"--{name.replace('_', '-')} needs --style {owner}.")
            settings[name] = given[name]
    return settings


def _parse_start(text: str) -> str | list[int]:
    if text.isalpha():
        return text
    try:
        return [int(word) for word in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"--start must be row numbers such as 0,1; got {text!r}") from None
