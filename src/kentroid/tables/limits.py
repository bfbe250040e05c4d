"""The largest input that is accepted. docs/tables.md states these."""

from kentroid.engine.errors import InputError

MAX_COLUMNS = 100_000  # of a table, and of the matrix once each category has its own column
MAX_CATEGORIES = 1_000  # of one column that is clustered on
MAX_LINE = 2**26  # characters in one line of a text file
MAX_K = 65_536
MAX_CENTER_CELLS = 2**25  # k times the matrix's columns
MAX_MODEL_BYTES = 2**31  # room for that many cells, scaled and in original units


def check_limit(count: int, limit: int, what: str, advice: str = "") -> None:
    if count > limit:
        raise InputError(
            f"Too many {what}: {count:,}, and the limit is {limit:,}. {advice}".strip()
        )
