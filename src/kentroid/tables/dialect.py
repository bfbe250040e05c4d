"""What separates the cells of a text file."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from kentroid.engine.errors import InputError
from kentroid.tables.cells import quoted
from kentroid.tables.layout import HEAD_ROWS

STATED_SEPARATOR = re.compile("sep=(.)\n?")  # a first line that Excel understands
_NO_SEPARATOR = "\x1f"  # for a file of one column
_NUMBER = re.compile(r'"?([-+]?[.\d]+([eE][-+]?\d+)?|nan|NaN|NA|\?)"?')
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class Dialect:
    separator: str
    padded: bool  # a space follows each separator

    def records(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        if self.separator == " ":
            lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
        return csv.reader(
            lines, delimiter=self.separator, skipinitialspace=self.padded, strict=strict
        )


def find_dialect(lines: list[str], separator: str | None) -> Dialect:
    separator = _SEPARATOR_NAMES.get(separator or "", separator)
    if separator is None:
        stated = STATED_SEPARATOR.fullmatch(lines[0]) if lines else None
        separator = stated[1] if stated else _likeliest_separator(lines)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise InputError(f"The separator must be one plain character, not {quoted(separator)}.")
    text = "".join(lines)
    unquoted = re.sub(r'"[^"]*"', "x", text)
    padded = 2 * unquoted.count(separator + " ") > unquoted.count(separator)
    return Dialect(separator, padded or separator == " ")


def _likeliest_separator(lines: list[str]) -> str:
    """The one that cuts the most lines alike. csv.Sniffer takes decimal commas for separators."""
    lines = [line for line in lines[:HEAD_ROWS] if line.strip()]

    def lines_cut_alike(separator: str, lines: list[str]) -> int:
        widths = Counter(map(len, Dialect(separator, padded=True).records(lines)))
        width = max(widths, key=lambda width: width * widths[width], default=1)
        return widths[width] if width > 1 else 0

    # Under one name, 1,5 is a number and not two.
    is_one_name = lines and not re.search(r"[,;|\t]", lines[0])
    if is_one_name and all(re.fullmatch(r"-?\d+(,\d+)?\s*", line) for line in lines[1:]):
        return _NO_SEPARATOR
    best = max("\t;|,", key=lambda separator: lines_cut_alike(separator, lines))
    if all(map(_is_mostly_numbers, lines[-2:])):  # lined up with runs of spaces or tabs?
        numbers = list(filter(_is_mostly_numbers, lines))
        if lines_cut_alike(" ", numbers) > lines_cut_alike(best, numbers):
            return " "
    return best if lines_cut_alike(best, lines) else _NO_SEPARATOR


def _is_mostly_numbers(line: str) -> bool:
    words = line.split(maxsplit=100)
    return 2 * sum(bool(_NUMBER.fullmatch(word)) for word in words) > len(words)
