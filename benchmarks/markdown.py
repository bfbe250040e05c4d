"""Markdown tables, printed a row at a time so that a long run shows its progress."""

import statistics
from collections.abc import Iterable, Sequence

MISSING = "–"


def heading(title: str, text: str) -> None:
    print(f"## {title}\n\n{text}\n")


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print("| " + " | ".join(columns) + " |")
    print("|---|" + "---:|" * (len(columns) - 1), flush=True)
    for cells in rows:
        padded = [*cells, *[""] * (len(columns) - len(cells))]
        print("| " + " | ".join(padded) + " |", flush=True)
    print()


def duration(seconds: float) -> str:
    value, unit = (seconds, "s") if seconds >= 0.9995 else (seconds * 1000, "ms")
    return f"{value:.0f} {unit}" if value >= 99.95 else f"{value:#.3g} {unit}"


def megabytes(size: float | None) -> str:
    return MISSING if size is None else f"{size / 1e6:,.0f} MB"


def times(ratio: float | None) -> str:
    return MISSING if ratio is None else f"{ratio:.2f}×"


def excess(cost: float, reference: float) -> str:
    """How far a cost is above another."""
    return f"{cost / reference - 1:+.3%}" if reference else f"{cost:.3g}"


def summarise_ratios(ratios: Sequence[float]) -> None:
    if len(ratios) > 1:
        mean = statistics.geometric_mean(ratios)
        print(f"Ratios: least {times(min(ratios))}, geometric mean {times(mean)}.\n")
