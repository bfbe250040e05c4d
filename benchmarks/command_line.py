"""Each command beside a pandas + scikit-learn script, as whole processes."""

import argparse
import compileall
import gzip
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import starmap
from pathlib import Path

import numpy as np
import polars as pl
import psutil

import kentroid
from benchmarks import machine, markdown, scripts

K, COLUMNS = 8, 10
RUNS = 3
LONG_RUN = 3.0  # seconds; a run this long is not repeated

SMALL, SHEET, LARGE = 300, 50_000, 1_000_000

# What any command must load; Typer imports Pydantic once it parses an option.
LIBRARIES = """
import gc
gc.disable()
import numba, polars, typer
typer.run(lambda k=1: gc.freeze())
"""


def make_table(folder: Path, rows: int, extension: str) -> Path:
    """Overlapping groups in columns of different sizes, and (but for .npy) a column of text."""
    path = folder / f"{rows}.{extension}"
    if path.exists():
        return path
    if extension == "csv.gz":
        path.write_bytes(gzip.compress(make_table(folder, rows, "csv").read_bytes(), 1))
        return path
    rng = np.random.default_rng(0)
    centers = rng.normal(scale=1.5, size=(K, COLUMNS))[rng.integers(K, size=rows)]
    values = ((centers + rng.normal(size=centers.shape)) * np.geomspace(1, 1e3, COLUMNS)).round(3)
    if extension == "npy":
        np.save(path, values)
        return path
    regions = pl.Series(["north", "south", "east", "west"]).gather(rng.integers(4, size=rows))
    table = pl.DataFrame(values).with_columns(region=regions)
    getattr(table, "write_excel" if extension == "xlsx" else f"write_{extension}")(path)
    return path


def command(*words: object) -> list[str]:
    return [sys.executable, "-m", "kentroid", *map(str, words)]


def script(*words: object) -> list[str]:
    return [sys.executable, "-P", scripts.__file__, *map(str, words)]


def fit_command(path: Path, *options: object) -> list[str]:
    return command("fit", path, "--out", path.with_name("results"), "--force", *options)


def seconds(words: list[str], **environment: str) -> float:
    began = time.perf_counter()
    subprocess.run(words, check=True, capture_output=True, env=os.environ | environment)
    return time.perf_counter() - began


def best(words: list[str]) -> float:
    times = [seconds(words)]
    while len(times) < RUNS and min(times) < LONG_RUN:
        times.append(seconds(words))
    return min(times)


def compare(title: str, text: str, cases: Iterable[tuple[str, list[str], list[str]]]) -> None:
    def row(name: str, our_command: list[str], their_command: list[str]) -> list[str]:
        seconds(our_command)  # compiles whatever this shape needs
        ours = best(our_command)
        try:
            theirs = best(their_command)
        except subprocess.CalledProcessError as error:
            missing = error.stderr.decode().splitlines()[-1]
            return [name, markdown.duration(ours), f"skipped: {missing}", markdown.times(None)]
        return [name, *map(markdown.duration, (ours, theirs)), markdown.times(theirs / ours)]

    markdown.heading(title, text)
    markdown.table(["Input", "Kentroid", "Script", "Ratio"], starmap(row, cases))


def start_up(_: Path) -> None:
    markdown.heading("Start-up", "A process that only loads Numba, Polars and Typer.")
    markdown.table(["Time"], [[markdown.duration(best([sys.executable, "-c", LIBRARIES]))]])


def compare_fits(folder: Path, title: str, cases: list[tuple[int, str, str]]) -> None:
    def case(rows: int, extension: str, written: str) -> tuple[str, list[str], list[str]]:
        path = make_table(folder, rows, extension)
        ours = fit_command(path, "-k", K, "--no-report", "--format", written)
        theirs = script("fit", path, K, folder / f"labeled.{written}")
        return f"{rows:,} rows, .{extension} to .{written}", ours, theirs

    compare(title, f"{COLUMNS} columns of numbers, `-k {K} --no-report`.", starmap(case, cases))


def text(folder: Path) -> None:
    cases = [(SMALL, "csv", "csv"), (LARGE, "csv", "csv"), (LARGE, "csv.gz", "csv")]
    compare_fits(folder, "Fit, on text", cases)


def formats(folder: Path) -> None:
    cases = [(LARGE, "parquet", "parquet"), (LARGE, "npy", "csv")]
    compare_fits(folder, "Fit, on other formats", cases)


def workbooks(folder: Path) -> None:
    compare_fits(folder, "Fit, on workbooks", [(SHEET, "xlsx", "csv"), (SHEET, "csv", "xlsx")])


def defaults(folder: Path) -> None:
    def case(rows: int) -> tuple[str, list[str], list[str]]:
        path = make_table(folder, rows, "csv")
        theirs = script("fit", path, "auto", folder / "labeled.csv")
        return f"{rows:,} rows", fit_command(path), theirs

    text = "Kentroid also judges the clusters and writes a report."
    compare("Fit, choosing k", text, map(case, [SMALL, LARGE]))


def predict(folder: Path) -> None:
    fitted = make_table(folder, SMALL, "csv")
    seconds(fit_command(fitted, "-k", K, "--no-report"))
    seconds(script("fit", fitted, K, folder / "labeled.csv"))

    def case(rows: int, extension: str) -> tuple[str, list[str], list[str]]:
        path, out = make_table(folder, rows, extension), folder / f"labeled.{extension}"
        ours = command("predict", folder / "results", path, "--out", out, "--force")
        return f"{rows:,} rows, .{extension}", ours, script("predict", path, out)

    cases = [(SMALL, "csv"), (LARGE, "csv"), (LARGE, "parquet")]
    compare("Predict", "The script loads a pickled scaler and model.", starmap(case, cases))


def trace(folder: Path) -> None:
    def case(rows: int) -> tuple[str, list[str], list[str]]:
        path, start = make_table(folder, rows, "csv"), ",".join(map(str, range(K)))
        ours = command("trace", path, "-k", K, "--start", start, "--close-enough", 0)
        return f"{rows:,} rows", ours, script("trace", path, K)

    compare("Trace", "From the same rows, beside a `cdist` loop.", map(case, [SMALL, LARGE // 4]))


def study(folder: Path) -> None:
    def case(rows: int) -> tuple[str, list[str], list[str]]:
        path = make_table(folder, rows, "csv")
        ours = command("study", path, "--out", folder / "study", "--force")
        return f"{rows:,} rows", ours, script("study", path)

    compare("Study", "900 runs. Kentroid also writes a report.", map(case, [SMALL, SHEET]))


def frames(folder: Path) -> None:
    markdown.heading("A pandas frame", f"`kentroid.cluster(frame, {K})`, within one process.")

    def row(rows: int) -> list[str]:
        frame = scripts.READERS[".parquet"](make_table(folder, rows, "parquet"))
        ours, theirs = (
            min(timeit.repeat(partial(fit, frame, K), number=1, repeat=RUNS + 1))
            for fit in (kentroid.cluster, scripts.fitted)
        )
        durations = map(markdown.duration, (ours, theirs))
        return [f"{rows:,} rows", *durations, markdown.times(theirs / ours)]

    markdown.table(["Input", "Kentroid", "Script", "Ratio"], map(row, [SMALL, SHEET, LARGE]))


def first_run(folder: Path) -> None:
    markdown.heading("The first run", "300 rows, with nothing compiled yet and then again.")

    def rows() -> Iterator[list[str]]:
        for number, options in enumerate([["-k", str(K), "--no-report"], []]):
            fit = fit_command(make_table(folder, SMALL, "csv"), *options)
            cache = str(folder / f"cache-{number}")
            first, *later = (seconds(fit, NUMBA_CACHE_DIR=cache) for _ in range(3))
            times = map(markdown.duration, (first, min(later)))
            yield [" ".join(options) or "none", *times, markdown.times(first / min(later))]

    markdown.table(["Options", "First", "Later", "Ratio"], rows())


def streaming(folder: Path) -> None:
    markdown.heading("A 6 GB .npy file", "128 float32 columns, `-k 256 --labels-only`.")
    path, step, rng = folder / "large.npy", 2**17, np.random.default_rng(0)
    values = np.lib.format.open_memmap(path, "w+", np.float32, (90 * step, 128))
    centers = rng.standard_normal((256, 128), np.float32)
    for start in range(0, len(values), step):
        noise = rng.standard_normal((step, 128), np.float32)
        values[start : start + step] = centers[rng.integers(256, size=step)] + noise
    del values

    began, peak = time.perf_counter(), 0
    fit = fit_command(path, "-k", "256", "--labels-only")
    with psutil.Popen(fit, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:  # pages of mapped files count as shared
            memory = process.memory_info()
            peak = max(peak, memory.rss - memory.shared)
            time.sleep(0.02)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, fit)
    row = [markdown.duration(time.perf_counter() - began), markdown.megabytes(peak)]
    markdown.table(["Time", "Peak private memory"], [row])


PARTS = {
    part.__name__: part
    for part in (
        *(start_up, text, formats, workbooks, defaults, predict, trace, study, frames),
        *(first_run, streaming),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--parts",
        nargs="+",
        choices=PARTS,
        default=[name for name in PARTS if name != "streaming"],
        help="streaming runs only when named: it needs Linux and 13 GB of disk",
    )
    names = parser.parse_args().parts
    print(f"{machine.hardware()}\n{machine.versions(['pandas', 'polars', 'scikit-learn'])}\n")
    compileall.compile_dir(Path(kentroid.__file__).parent, quiet=1)  # as an install does
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            PARTS[name](Path(folder))


if __name__ == "__main__":
    main()
