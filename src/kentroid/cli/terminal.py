"""Printing. Users' text stays text: it is never markup, and it cannot steer the terminal."""

import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from rich.cells import cell_len

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_NUMBER = re.compile(r"[-+]?[\d,.]*(e[-+]\d+)?%?")
_QUIET_SECONDS = 2.0  # shorter work shows no progress
_LOG_SECONDS = 10.0  # between lines of progress, where they cannot be redrawn


def printable(text: str) -> str:
    """Text on one line, with control characters spelled out."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def _print(text: str, stream: TextIO) -> None:
    lines = ("\t".join(map(printable, line.split("\t"))) for line in text.split("\n"))
    encoding = stream.encoding or "utf-8"
    print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding), file=stream)


def say(text: str = "") -> None:
    _print(text, sys.stdout)


def note(text: str) -> None:
    _print(text, sys.stderr)


def print_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Aligned columns that are never cut short, with numbers to the right."""
    columns = []
    for column in zip(headers, *rows, strict=True):
        cells = [printable(cell) for cell in column]
        width = max(map(cell_len, cells))
        is_numbers = all(_NUMBER.fullmatch(cell) for cell in cells[1:])
        padding = [" " * (width - cell_len(cell)) for cell in cells]
        pairs = zip(cells, padding, strict=True)
        columns.append([pad + cell if is_numbers else cell + pad for cell, pad in pairs])
    say("\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True)))


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Gives a function to call with the current step, which long work shows on standard error."""
    step, started, finished = "Starting", time.monotonic(), threading.Event()

    def show(text: str) -> None:
        nonlocal step
        step = text

    def status() -> str:
        return f"{printable(step)} ({time.monotonic() - started:.0f} s)"

    def watch() -> None:
        if not sys.stderr.isatty():
            while not finished.wait(_LOG_SECONDS):
                note(status())
        elif not finished.wait(_QUIET_SECONDS):
            from rich.console import Console
            from rich.text import Text

            with Console(stderr=True).status("") as spinner:
                while not finished.wait(0.1):
                    spinner.update(Text(status()))

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield show
    finally:
        finished.set()
        watcher.join()
