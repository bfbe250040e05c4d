"""Numbers that carry a unit, such as "3.5 kg" or "EUR 12"."""

import re
from collections import Counter

import polars as pl

from kentroid.tables.cells import MONTH

_SPACE = "[ \t\u00a0\u202f]"
_AMOUNT = "[-+−(]?[$€£]?[0-9.,'’ \u00a0\u202f]*[0-9](?:[eE][-+]?[0-9]+)?[)]?"
_LETTERS = "A-Za-z°µ-\u1fff\u3040-\ud7ff"  # as \p{L}, which is slow to compile
_CURRENCY = "AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|INR|JPY|MXN|NOK|NZD|PLN|SEK|SGD|USD|ZAR"
_WORD = f"(?:sq[. ]+)?[{_LETTERS}][{_LETTERS}0-9²³/.]*|[€£$]/[a-z0-9²]+"
MAY_HAVE_UNIT = "[0-9][^-+0-9.,:/]|^ *[A-Zkr].{1,3}[-+(0-9]"  # far cheaper than _BESIDE
_BESIDE = f"^ *(?:({_CURRENCY}|Rs[.]?|kr[.]?){_SPACE}*{_AMOUNT}|{_AMOUNT}({_SPACE}*(?:{_WORD}))) *$"
# With no space before them, other Latin letters make a code: 12B, 4G, 3rd.
_ATTACHED = re.compile(
    r"[kcmµμn]?m[23²³]?|[kmµμ]?g|m?[lLs]|[kKMGT](i?B|Wh?|Hz)|Hz|W|V|mAh|°[CF]|[kKM]|h|cc|hp|px"
    "|[\u0400-\ud7ff].*"
    rf"|(?i:kg|(lb|hr|min|sec|day|yr|year)s?|oz|ft|in|mi|mph|km/h|m/s|kcal|sq ?ft|{_CURRENCY})"
)
_PART_OF_A_DATE = re.compile(
    rf"(?i)\s*([ap]\.?m\.?|{MONTH}(r?uary|ch|il|e|y|ust|t|t?ember|ober)?\.?)"
)
_MULTIPLIER = re.compile(r"[MB]|(?i:k|mn|mio|bn|thousand|[mb]illion|lakh|crore|cr)")
_SLIPS = 0.1  # of the cells at most may hold something else; they are then named as mistakes


def units_beside(cells: pl.Series) -> pl.Series:
    """What stands beside each cell's number, with any space before it; null if nothing does."""
    groups = pl.first().str.extract_groups(_BESIDE)
    beside = pl.coalesce(" " + groups.struct[0], groups.struct[1])
    return cells.to_frame().select(beside).to_series()


def column_unit(cells: pl.Series, beside: pl.Series) -> str:
    """The one unit that a column's numbers are in, or "" if they have none or several."""
    spellings = Counter[str]()
    for text, count in Counter(beside.drop_nulls()).items():
        if (text[0].isspace() or _ATTACHED.fullmatch(text)) and not _PART_OF_A_DATE.fullmatch(text):
            spellings[text.strip()] += count
    unit = max(spellings, key=spellings.__getitem__, default="")
    carrying = sum(count for other, count in spellings.items() if _key(other) == _key(unit))
    bare = int(cells.str.contains(f"^ *{_AMOUNT} *$").sum())
    numbers = int(cells.str.contains("[0-9]").sum())
    is_uniform = carrying > bare and numbers - carrying - bare <= _SLIPS * numbers
    return unit if is_uniform and (not bare or units_agree(unit, "")) else ""


def units_agree(one: str, other: str) -> bool:
    """A bare number is taken to be in the unit of the rest, unless 900 would then mean 900k."""
    if one and other:
        return _key(one) == _key(other)
    return not _MULTIPLIER.fullmatch(one or other)


def without_unit(cells: pl.Series, unit: str) -> pl.Series:
    if not unit:
        return cells
    key, cell = _key(unit), pl.first()
    spelled = f"{_SPACE}*{pl.escape_regex(key)}{'s?' * (len(key) > 1)}[.]?{_SPACE}*"
    bare = cell.str.replace(f"(?i)^{spelled}|{spelled}$", "")
    number = pl.when(cell.str.contains("[0-9]")).then(bare).otherwise(cell)
    return cells.to_frame().select(number).to_series()


def _key(unit: str) -> str:
    """The same for "Day" and "days", but not for "m" and "ms"."""
    return re.sub(r"(?<=[a-z]{2})s$", "", unit.lower().rstrip("."))
