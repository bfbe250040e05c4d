"""The commands, and what becomes of their errors."""

import atexit
import gc
import logging
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from kentroid.cli.fit import fit
from kentroid.cli.predict import predict
from kentroid.cli.study import study
from kentroid.cli.terminal import note, say
from kentroid.cli.trace import trace
from kentroid.engine.errors import InputError

FAILURE, MISTAKE = 1, 2  # exit codes: the machine let us down; the input needs correcting

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(fit)
app.command()(predict)
app.command()(trace)
app.command()(study)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"kentroid {version('kentroid')}")
        raise typer.Exit


@app.callback()
def _kentroid(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Exact, fast k-means: from a messy table to clusters you can trust."""


class _CompilingNotice(logging.Handler):
    """Explains the wait, once."""

    def emit(self, record: logging.LogRecord) -> None:
        self.setLevel(logging.CRITICAL)
        note("First run on such data: compiling for this machine. Later runs start at once.")


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    if arguments is None:
        # The process is ours. Looking for cycles among the libraries' objects, as they load and
        # again at exit, would take a fifth of a small job's time.
        gc.set_threshold(1_000_000)
        atexit.register(gc.freeze)
    compiling, notice = logging.getLogger("kentroid.compiling"), _CompilingNotice()
    compiling.setLevel(logging.INFO)
    compiling.addHandler(notice)
    # A job that is told to stop unwinds like any other, and so removes its temporary files.
    on_stop = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
            app(arguments, prog_name="kentroid")
    except InputError as error:
        _fail(str(error), MISTAKE)
    except OSError as error:
        where = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        _fail(f"{where}{error.strerror or error}", FAILURE)
    except MemoryError:
        _fail("There is not enough memory for this job.", FAILURE)
    finally:
        signal.signal(signal.SIGTERM, on_stop)
        compiling.removeHandler(notice)
    sys.exit(0)


def _fail(message: str, code: int) -> NoReturn:
    note(f"Error: {message}")
    sys.exit(code)
