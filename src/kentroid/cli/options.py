"""Arguments and options that several commands share."""

import re
from typing import Annotated

from typer import Argument, Context, Option

from kentroid.engine.errors import InputError

File = Annotated[
    str, Argument(metavar="FILE", help="CSV, TSV, Excel, Parquet or .npy; - for standard input.")
]
Columns = Annotated[
    list[str] | None, Option("--columns", metavar="A,B", help="Cluster on these columns only.")
]
Exclude = Annotated[
    list[str] | None, Option("--exclude", metavar="A,B", help="Leave these columns out.")
]
Sheet = Annotated[
    str | None, Option("--sheet", metavar="NAME", help="The workbook's sheet; else its first.")
]
Encoding = Annotated[
    str | None, Option("--encoding", metavar="NAME", help="The text's encoding, if not UTF-8.")
]
Separator = Annotated[
    str | None, Option("--separator", metavar="CHAR", help="What separates cells; else detected.")
]
Decimal = Annotated[
    str | None, Option("--decimal", metavar=".|,", help="The decimal mark; else detected.")
]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether there is a header; else detected.")
]
MissingCodes = Annotated[
    bool, Option(help="Whether a number such as -999, far outside its column, means missing.")
]
LabelsOnly = Annotated[
    bool, Option("--labels-only", help="Write the cluster column without the input's columns.")
]
Seed = Annotated[int, Option("--seed", min=0, help="The same seed gives the same result.")]
Force = Annotated[bool, Option("--force", help="Replace earlier results at --out.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object in place of the summary.")]


def as_command(context: Context) -> str:
    """The command that gives the same results again."""
    from kentroid.clustering.options import command_line

    defaults = {option.name: option.default for option in context.command.params}
    given = {
        name: value
        for name, value in context.params.items()
        if name == "k" or (name not in ("file", "out", "force") and value != defaults[name])
    }
    return command_line(str(context.info_name), context.params["file"], given)


def parse_k(text: str) -> int | range | str:
    """A number of clusters, a range of them such as 2-6, or "auto"."""
    if text.strip().lower() == "auto":
        return "auto"
    if match := re.fullmatch(r"\s*([0-9]{1,18})(?:\s*-\s*([0-9]{1,18}))?\s*", text):
        return range(int(match[1]), int(match[2]) + 1) if match[2] else int(match[1])
    raise InputError(f"-k must be a whole number, a range such as 2-12, or auto; got {text!r}")
