"""What kind of thing a column holds, going by its name and its cells."""

import re
from enum import Enum, auto

import polars as pl

from kentroid.tables.cells import MONTH, category_keys
from kentroid.tables.survey import ColumnFacts, Numbers

NOT_PLAIN_NUMBERS = "numbers with mixed units or remarks"

# The reasons of columns that can name a row to a reader, the most telling first.
NAMES_ROWS = _A_NAME, _AN_ID, _PADDED_ID = (
    "text that differs in nearly every row",
    "an id",
    "an id, by its leading zeros",
)


class Kind(Enum):
    NUMBER = auto()
    FEW_VALUES = auto()  # whole numbers that are codes or measurements, depending on the rest
    CODE = auto()
    TEXT = auto()
    ROW_NUMBERS = auto()
    LABEL = auto()  # ids, years and free text: they tell rows apart, and no more
    DATE = auto()
    CONSTANT = auto()
    EMPTY = auto()


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


# These are matched against a name's lower-case words, joined by single spaces.
_THING = _any_of(
    "account acct book booking card case client cust customer device emp employee game invoice "
    "item loan member movie order participant passenger patient person phone player policy "
    "product record ref reference respondent row s sample seq serial session sl song sr store "
    "student subject team ticket track transaction user"
)
_NUMBER = _any_of("no nr num number")
_ID = re.compile(
    rf"(.* )?(id|uid|uuid|guid|sku|ssn|isbn|ean|upc)( \d+)?|id .*"
    rf"|(.* )?{_THING} ?(id|key|{_NUMBER})"
    r"|index|idx|row|rownames|unnamed \d+|index level \d+"
)
_ID_IF_LONG = re.compile("phone|telephone|tel|mobile|contact|ticket|invoice")  # or else amounts
_ID_IF_UNIQUE = re.compile(rf"(.* )?{_NUMBER}|{_THING}|\w{{3,}}(?<![abop])(?<!ac)id")
_CODE_IF_FEW = re.compile(
    "branch|channel|city|country|department|dept|district|participant|patient|region|species"
    "|state|store|subject|target|variety"
)
_CODE = re.compile(
    r"(.* )?(zip|zipcode|postcode|postal|plz|fips|class|pclass|cluster|label|category|segment"
    r"|type|group|(?<!of )code)( \d+)?"
)
_AMOUNT = re.compile(r"(.* )?(per|of|in|by|since|to|n|num|count|total|avg|mean|days) .*")
_YEAR = re.compile(
    r".*(year|jahr).*|(.* )?(yr|yob|yyyy|fy|vintage|año|année|anno|built|founded|released)( .*)?"
)
_TIME_NAME = re.compile(r".*(time|date|epoch|unix|utc|login|seen|created|updated).*|(.* )?ts")
_DATE_NAME = re.compile(
    r"(?!.*(to date|since))(.* )?(date|datetime|timestamp|dob|datum|fecha)( .*)?|.*ed (at|on)"
    r"|joined|created|updated|modified|hired|born|birthday|birthdate|signup|signed up|day"
)
_DATE_PARTS = {"month": 12, "day": 31, "quarter": 4, "weekday": 7, "day of week": 7}
_DATE = (
    r"(?i)^\s*((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{4}[-/.]\d\d?([-/.]\d\d?)?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?:\d\d(:\d\d)?"
    rf"|(\d\d?[-. ]+)?{MONTH}[a-z]*\.?[- ]+(\d\d?,? )?\d{{2,4}})([ T,].*)?$"
)
_PADDED = r"^[ ='\"]*0[0-9]{3,}[ '\"]*$"
_NEARLY_NUMBER = r"^[<>~≈]? ?[-+]?\p{Sc}?\d[\d.,]*( ?[\p{L}°/%²³*]{1,6})?$"

_MOST_CELLS, _NEARLY_ALL_CELLS = 0.8, 0.9
_MANY_TEXTS = 10  # different ones; fewer are categories, whatever they look like
_MANY_IDS = 30  # fewer measurements may all differ by chance
_FEW_VALUES = 3
_LARGEST_CODE = 99
_SMALLEST_LONG_ID = 1e6
_YEARS = 1500, 2100
_YYYYMMDD = 19e6, 21.1e6
# Years, a spreadsheet's serial days, digits such as 202401 and 20240131, and Unix times.
_DATE_SPANS = (1900, 2100), (10_000, 60_000), (190_001, 210_012), _YYYYMMDD, (1e8, 1e19)
# From 1995 to 2039, in seconds and down to nanoseconds.
_UNIX_TIMES = [(8e8 * unit, 22e8 * unit) for unit in (1, 1e3, 1e6, 1e9)]


def holds_numbers(facts: ColumnFacts) -> bool:
    """Whether this is a column of numbers, perhaps with a few slips of the keyboard."""
    count = facts.numbers.count if facts.numbers else 0
    return count > 0 and count >= facts.unreadable


def kind_of(facts: ColumnFacts, rows: int) -> tuple[Kind, str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", facts.name)
    words = " ".join(re.findall(r"[^\W_]+", spaced.replace("#", " number ").lower()))
    if facts.dtype.is_temporal():
        return Kind.DATE, "a date or time"
    if facts.dtype.is_nested() or facts.dtype in (pl.Binary, pl.Object):
        return Kind.EMPTY, "its cells are not single values"
    if facts.numbers and holds_numbers(facts):
        return _kind_of_numbers(facts, facts.numbers, words, rows)
    if facts.glance is None or (facts.numbers and not facts.unreadable):
        return Kind.EMPTY, "it is empty"
    return _kind_of_text(facts.glance, words, rows)


def _kind_of_text(glance: pl.Series, words: str, rows: int) -> tuple[Kind, str]:
    keys = category_keys(glance).drop_nulls()
    distinct = keys.n_unique()
    if len(keys) and keys.str.contains(_DATE).sum() >= _MOST_CELLS * len(keys):
        return Kind.DATE, "a date or time"
    if _ID.fullmatch(words):
        return Kind.LABEL, _AN_ID
    if distinct == 1 and len(keys) == rows:
        return Kind.CONSTANT, "the same in every row"
    if distinct >= _MANY_TEXTS and keys.str.contains(_NEARLY_NUMBER).sum() >= _MOST_CELLS * len(
        keys
    ):
        return Kind.LABEL, NOT_PLAIN_NUMBERS
    if distinct >= _MANY_TEXTS and distinct > _NEARLY_ALL_CELLS * len(keys):
        return Kind.LABEL, _A_NAME
    return Kind.TEXT, "text"


def _kind_of_numbers(
    facts: ColumnFacts, numbers: Numbers, words: str, rows: int
) -> tuple[Kind, str]:
    is_amount = _AMOUNT.fullmatch(words)  # "students per class", "days since order date"
    if numbers.low == numbers.high and not facts.unreadable:
        return Kind.CONSTANT, "the same in every row"
    if _DATE_NAME.fullmatch(words) and _within(numbers, *_DATE_SPANS):
        return Kind.DATE, "a date or time"
    if _are_yyyymmdd(numbers) or (_TIME_NAME.fullmatch(words) and _within(numbers, *_UNIX_TIMES)):
        return Kind.DATE, "a date or time"
    if not numbers.whole:
        return Kind.NUMBER, "a number"
    if _ID.fullmatch(words) and not is_amount:
        return Kind.LABEL, _AN_ID
    if _ID_IF_LONG.fullmatch(words) and (facts.unreadable or numbers.low >= _SMALLEST_LONG_ID):
        return Kind.LABEL, _AN_ID
    if _CODE.fullmatch(words) and not is_amount:
        return Kind.CODE, "a code, by its name"
    if _CODE_IF_FEW.fullmatch(words) and numbers.high <= _LARGEST_CODE and _repeats(numbers):
        return Kind.CODE, "a code, by its name"
    if _YEAR.fullmatch(words) and _within(numbers, _YEARS):
        return Kind.LABEL, "a year"
    if words in _DATE_PARTS and _within(numbers, (0, _DATE_PARTS[words])):
        return Kind.LABEL, "part of a date"
    if facts.glance is not None and facts.glance.str.contains(_PADDED).any():
        return Kind.LABEL, _PADDED_ID
    if _are_row_numbers(numbers, rows):
        return Kind.ROW_NUMBERS, "row numbers"
    if _ID_IF_UNIQUE.fullmatch(words) and numbers.distinct == len(numbers.sample) >= _MANY_IDS:
        return Kind.LABEL, _AN_ID
    if numbers.distinct <= _FEW_VALUES and _repeats(numbers):
        return Kind.FEW_VALUES, f"a code: whole numbers with only {max(numbers.distinct, 2)} values"
    return Kind.NUMBER, "a number"


def _repeats(numbers: Numbers) -> bool:
    """With a handful of rows, any column has few values."""
    return numbers.count >= 3 * numbers.distinct


def _are_yyyymmdd(numbers: Numbers) -> bool:
    if not (numbers.whole and _within(numbers, _YYYYMMDD) and numbers.distinct >= 5):
        return False
    months, days = divmod(numbers.sample % 10_000, 100)
    return bool(((months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)).all())


def _within(numbers: Numbers, *spans: tuple[float, float]) -> bool:
    return any(low <= numbers.low and numbers.high <= high for low, high in spans)


def _are_row_numbers(numbers: Numbers, rows: int) -> bool:
    """Each of a run of whole numbers once. A short run counts only if it starts as a count does."""
    is_run = numbers.count == rows == numbers.high - numbers.low + 1
    if not is_run or numbers.distinct < len(numbers.sample):
        return False
    return rows >= 100 or (rows >= 8 and (0 <= numbers.low <= 2 or numbers.low >= 1000))
