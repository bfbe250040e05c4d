"""What a typed cell means: a number, a category or nothing."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import polars as pl

from kentroid.kernels.arrays import Array, Floats, Indices

# "None" and "unknown" are answers in a column of categories, but gaps in a column of numbers.
_NO_CATEGORY = ["", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "\\n", "?", "."]
_NO_CATEGORY += ["-", "--", "---", "–", "—"]
_NO_NUMBER = [*_NO_CATEGORY, "none", "nil", "missing", "unknown", "nd", "n.d.", "n.a", "..", "..."]
_NO_NUMBER += ["#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "(null)", "#nv", ":"]
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_WORD = "^[a-z][^$]*$"  # only a price such as R$ 5 starts with a letter
_LONGEST_QUOTE = 60


def _tidy(cells: pl.Expr) -> pl.Expr:
    return cells.str.normalize("NFKC").str.strip_chars().str.to_lowercase()


def _unsigned(mark: str) -> str:
    """The pattern of a number with this decimal mark, and perhaps marks between its thousands."""
    group = r"[,'’ ]" if mark == "." else r"[.'’ ]"
    whole = rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
    return rf"{whole}(?:[{mark}][0-9]*)?(?:e[+-]?[0-9]+)?"


def _bare(cells: pl.Expr) -> pl.Expr:
    """Tidy cells without quotes or signs such as $ and %, and with (5), 5- and −5 spelled -5."""
    unquoted = cells.str.strip_chars_start("=").str.strip_chars("'\"")
    zeroed = unquoted.str.replace(r"^\p{Sc} *-$|^- *\p{Sc}$", "0")  # an accountant's zero
    unitless = zeroed.str.replace(r"(?:r|us|[acs]|nz|hk)\$ *| *\p{Sc} *| ?[%°]$", "")
    return unitless.str.replace(r"^(?:\((.+)\)$|(.*[0-9])-$|[−–])", "-${1}${2}")


def parse_numbers(cells: pl.Series, mark: str) -> tuple[Floats, Indices]:
    """Text as numbers, NaN where there is none, and the places of those that are not gaps."""
    cell = pl.first()
    plain = cell
    if mark == ",":
        has_point = cell.str.contains(".", literal=True)
        plain = pl.when(~has_point).then(cell.str.replace(",", ".", literal=True))
    quick = cells.to_frame().select(plain.cast(pl.Float64, strict=False)).to_series()
    values = quick.to_numpy(writable=True)
    if quick.null_count() == cells.null_count():
        return values, np.empty(0, np.intp)

    others = (quick.is_null() & cells.is_not_null()).arg_true()
    tidy = cells.gather(others).to_frame().select(_tidy(cell)).to_series()
    is_gap = tidy.is_in(_NO_NUMBER)
    places, tidy = others.filter(~is_gap).to_numpy().astype(np.intp), tidy.filter(~is_gap)
    if not tidy.str.contains(_WORD).all():  # the patterns take milliseconds to compile
        digits = cell.str.replace_all(rf"[^0-9e+\-{mark}]", "").str.replace(",", ".", literal=True)
        number = pl.when(cell.str.contains(rf"^[+-]?{_unsigned(mark)}$")).then(digits)
        parsed = tidy.to_frame().select(_bare(cell)).select(number.cast(pl.Float64, strict=False))
        values[places] = parsed.to_series().to_numpy()
    return values, places[np.isnan(values[places])]


def decimal_votes(cells: pl.Series, columns: int) -> Array:
    """Per column, the cells that need a decimal point, that need a comma, and that fit both ways
    with a point in them (1.234) or a comma (1,234). `cells` holds the columns end to end.
    """
    cell = pl.first()
    bare = cells.to_frame().select(_bare(_tidy(cell)))
    point, comma = (cell.str.contains(rf"^[+-]?{_unsigned(mark)}$") for mark in ".,")
    counts = bare.select(
        point=point & ~comma & cell.str.contains("[0-9]"),
        comma=comma & ~point,
        either_point=point & comma & cell.str.contains(".", literal=True),
        either_comma=point & comma & cell.str.contains(",", literal=True),
    )
    return counts.fill_null(False).to_numpy().reshape(columns, -1, 4).sum(axis=1)


def category_keys(cells: pl.Series) -> pl.Series:
    """One spelling for each category, whatever its case, spacing or type; null for a gap."""
    text = cells.cast(pl.String)
    spellings = text.unique().drop_nulls()
    key = _tidy(pl.first()).str.replace(r"^0*([0-9]+)(?:[.,]0+)?$", "${1}")
    keys = spellings.to_frame().select(pl.when(~key.is_in(_NO_CATEGORY)).then(key)).to_series()
    return text.replace_strict(spellings, keys, default=None, return_dtype=pl.String)


def name_key(name: str) -> str:
    """A column's name without the case, spacing and punctuation that differ between exports."""
    letters = unicodedata.normalize("NFKC", name).casefold()
    return "".join(letter for letter in letters if letter not in " _-.\t\n")


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def quoted(text: object) -> str:
    """A user's text for a message: in quotes, on one line, and not endless."""
    return repr(shortened(str(text), _LONGEST_QUOTE))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + more
