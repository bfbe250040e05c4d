"""A fit's result on standard output, for people or for scripts."""

import json
import math
import shutil
import textwrap
from pathlib import Path

from kentroid.cli.terminal import print_table, printable, say
from kentroid.clustering import Result
from kentroid.tables.cells import counted, shortened
from kentroid.tables.scaling import SCALES

_MOST_LINES = 40  # of a table; the files have everything
_MOST_ACROSS = 10  # clusters side by side
_MOST_FEATURES_ACROSS = 6
_WIDEST_CELL = 40
_LINE_WIDTHS = 40, 100  # at least and at most


def print_json(result: Result, judged: bool, files: dict[str, Path]) -> None:
    summary = {
        "k": result.k,
        "rows": len(result.labels),
        "sizes": result.sizes.tolist(),
        "cost": result.cost,
        "features": result.features,
        "metric": result.model.metric,
        "scale": result.model.scale,
        "centers": list(zip(*result.model.center_values.values(), strict=True)),
        "roles": [vars(role) for role in result.roles],
        "notes": _notes(result),
        "files": {kind: str(path) for kind, path in files.items()},
    }
    if result.weights is not None:
        summary["weights"] = result.solution.sizes.tolist()
    if judged:
        summary |= {"verdict": result.verdict, "stability": result.judgement.stability.tolist()}
    if result.sweep is not None:
        summary["runners_up"] = result.sweep.runners_up
    say(json.dumps(summary))


def print_summary(result: Result, judged: bool, files: dict[str, Path]) -> None:
    rows, name = counted(len(result.labels), "row"), printable(result.table.name)
    say(f"{name}: {rows} in {counted(result.k, 'cluster')}\n")
    if judged:
        _paragraph(f"{result.judgement.headline}. {result.judgement.explanation}")
        if result.sweep is not None and result.sweep.runners_up:
            say(f"Also worth a look: {', '.join(f'-k {k}' for k in result.sweep.runners_up)}")
        say()
    _print_roles(result)
    say()
    scaling = SCALES[result.model.scale]
    has_numbers = any(not feature.categories for feature in result.model.encoder.features)
    say(f"Numbers were {scaling}. " * has_numbers + "--columns and --exclude change the roles.\n")
    _print_centers(result, judged)
    say(f"\nCenters are in original units. Cost ({result.model.metric}): {result.cost:,.6g}\n")
    for text in _notes(result):
        _paragraph(f"Note: {text}")
    for path in files.values():
        say(f"Wrote {printable(str(path))}")


def _notes(result: Result) -> list[str]:
    return [*result.notes, *(result.sweep.notes if result.sweep else ())]


def _paragraph(text: str) -> None:
    narrowest, widest = _LINE_WIDTHS
    width = max(min(shutil.get_terminal_size((widest, 0)).columns, widest), narrowest)
    say(textwrap.fill(printable(text), width, break_long_words=False, break_on_hyphens=False))


def _print_roles(result: Result) -> None:
    roles = list(result.roles)
    if len(roles) > _MOST_LINES:  # the columns that were set aside are the news
        roles.sort(key=lambda role: role.role == "feature")
    lines = [[_short(role.name), role.role, role.reason] for role in roles[:_MOST_LINES]]
    print_table(["column", "role", "why"], lines)
    _say_more(len(roles) - len(lines), "column")


def _print_centers(result: Result, judged: bool) -> None:
    k = min(result.k, _MOST_LINES)
    lines = [
        ["cluster", *map(str, range(k))],
        ["rows", *(f"{size:,}" for size in result.sizes[:k])],
        ["share", *(f"{size / result.sizes.sum():.0%}" for size in result.sizes[:k])],
    ]
    if result.weights is not None:
        lines.append(["weight", *_cells(result.solution.sizes[:k].tolist())])
    if judged:
        lines.append(["stability", *(f"{value:.2f}" for value in result.judgement.stability[:k])])
    centers = list(result.model.center_values.items())
    shown = centers[: _MOST_LINES if k <= _MOST_ACROSS else _MOST_FEATURES_ACROSS]
    lines += [[_short(name), *_cells(values[:k])] for name, values in shown]
    headers, *body = lines if k <= _MOST_ACROSS else map(list, zip(*lines, strict=True))
    print_table(headers, body)
    _say_more(result.k - k, "cluster")
    _say_more(len(centers) - len(shown), "feature")


def _cells(values: list[float] | list[str | None]) -> list[str]:
    """Numbers to the same decimals, enough to tell them apart; or the names of categories."""
    numbers = [value for value in values if isinstance(value, float)]
    if not numbers:
        return [_short(str(value or "(mixed)")) for value in values]
    largest = max(map(abs, numbers))
    span = max(numbers) - min(numbers)
    if not 1e-4 <= largest < 1e12:
        return [f"{number:.4g}" for number in numbers]
    decimals = min(
        max(2 - math.floor(math.log10(span if span > 1e-9 * largest else largest)), 0), 8
    )
    return [f"{number:z,.{decimals}f}" for number in numbers]


def _short(text: str) -> str:
    return shortened(text, _WIDEST_CELL)


def _say_more(count: int, noun: str) -> None:
    if count:
        say(f"... and {counted(count, f'more {noun}')}, in model.json")
