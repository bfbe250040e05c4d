"""`kentroid fit` beside a pandas + scikit-learn script, each as a whole process."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks import machine, markdown

K, COLUMNS = 8, 10
RUNS = 3
LONG_RUN = 3.0  # seconds; a run this long is not repeated

# Reads, standardises, fits and writes. pandas' quickest reader is used for workbooks.
SCRIPT = """
import sys
import numpy as np, pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler
source, k, out = sys.argv[1:]
read = {
    "csv": pd.read_csv,
    "parquet": pd.read_parquet,
    "xlsx": lambda path: pd.read_excel(path, engine="calamine"),
    "npy": lambda path: pd.DataFrame(np.load(path)),
}[source.rpartition(".")[2]]
table = read(source)
X = StandardScaler().fit_transform(table.select_dtypes("number"))
table["cluster"] = KMeans(int(k), random_state=0).fit_predict(X)
if out.endswith(".parquet"):
    table.to_parquet(out)
else:
    table.to_csv(out, index=False)
"""


def make_table(folder: Path, rows: int, extension: str) -> Path:
    """Overlapping groups in columns of different sizes, and (but for .npy) a column of text."""
    path = folder / f"{rows}.{extension}"
    if path.exists():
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


def fit_command(path: Path, *options: str) -> list[str]:
    out = ["--out", str(path.with_name("results")), "--force"]
    return [sys.executable, "-m", "kentroid", "fit", str(path), *out, *options]


def seconds(command: list[str], **environment: str) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
    return time.perf_counter() - began


def best(command: list[str]) -> float:
    times = [seconds(command)]
    while len(times) < RUNS and min(times) < LONG_RUN:
        times.append(seconds(command))
    return min(times)


def beside_script(folder: Path, rows: int, extension: str) -> list[str]:
    path = make_table(folder, rows, extension)
    written = "parquet" if extension == "parquet" else "csv"
    command = fit_command(path, "-k", str(K), "--no-report", "--format", written)
    seconds(command)  # compiles whatever this shape needs
    ours, name = best(command), f"{rows:,} rows, .{extension} to .{written}"
    try:
        theirs = best([sys.executable, "-c", SCRIPT, str(path), str(K), f"{path}.{written}"])
    except subprocess.CalledProcessError as error:
        missing = error.stderr.decode().splitlines()[-1]
        return [name, markdown.duration(ours), f"skipped: {missing}", markdown.times(None)]
    return [name, *map(markdown.duration, (ours, theirs)), markdown.times(theirs / ours)]


def compare(folder: Path, cases: list[tuple[int, str]]) -> None:
    rows = (beside_script(folder, *case) for case in cases)
    markdown.table(["Input", "Kentroid", "pandas + scikit-learn", "Ratio"], rows)


def sizes(folder: Path) -> None:
    markdown.heading("CSV files", f"{COLUMNS} columns of numbers, `-k {K} --no-report`.")
    compare(folder, [(300, "csv"), (1_000_000, "csv")])


def formats(folder: Path) -> None:
    markdown.heading("Other formats", "The same table and options.")
    compare(folder, [(1_000_000, "parquet"), (1_000_000, "npy"), (50_000, "xlsx")])


def first_run(folder: Path) -> None:
    markdown.heading("The first run", "300 rows, with nothing compiled yet and then again.")

    def rows() -> Iterator[list[str]]:
        for number, options in enumerate([["-k", str(K), "--no-report"], []]):
            command = fit_command(make_table(folder, 300, "csv"), *options)
            cache = str(folder / f"cache-{number}")
            first, *later = (seconds(command, NUMBA_CACHE_DIR=cache) for _ in range(3))
            times = map(markdown.duration, (first, min(later)))
            yield [" ".join(options) or "none", *times, markdown.times(first / min(later))]

    markdown.table(["Options", "First", "Later", "Ratio"], rows())


def report(folder: Path) -> None:
    markdown.heading("Choosing k and reporting", f"A million rows, against `-k {K} --no-report`.")
    path = make_table(folder, 1_000_000, "csv")
    seconds(fit_command(path))
    full, plain = best(fit_command(path)), best(fit_command(path, "-k", str(K), "--no-report"))
    size = markdown.megabytes((folder / "results" / "report.html").stat().st_size)
    row = [*map(markdown.duration, (full, plain)), markdown.times(full / plain), size]
    markdown.table(["No options", "k given, no report", "Ratio", "Report"], [row])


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
    command = fit_command(path, "-k", "256", "--labels-only")
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:  # pages of mapped files count as shared
            memory = process.memory_info()
            peak = max(peak, memory.rss - memory.shared)
            time.sleep(0.02)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    row = [markdown.duration(time.perf_counter() - began), markdown.megabytes(peak)]
    markdown.table(["Time", "Peak private memory"], [row])


PARTS = {part.__name__: part for part in (sizes, formats, first_run, report, streaming)}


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
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            PARTS[name](Path(folder))


if __name__ == "__main__":
    main()
