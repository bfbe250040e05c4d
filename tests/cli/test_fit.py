import csv
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import kentroid
from kentroid.clustering import Model

QUICK = "--no-report --json"


def rows_in(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def python(*arguments, **options):
    source = str(Path(kentroid.__file__).parents[1])
    options["env"] = os.environ | {"PYTHONPATH": source} | options.get("env", {})
    options.setdefault("stdout", subprocess.PIPE)
    return subprocess.run([sys.executable, *arguments], stderr=subprocess.PIPE, **options)


def test_with_no_options_it_chooses_k_judges_and_reports(run):
    centers = np.repeat([[0, 0], [10, 0], [0, 10]], 60, axis=0)
    np.save("blobs.npy", centers + np.random.default_rng(0).normal(size=centers.shape))
    summary = run("fit blobs.npy --json").json
    assert (summary["k"], summary["sizes"], summary["verdict"]) == (3, [60] * 3, "natural")
    assert sorted(os.listdir("blobs-clusters")) == ["labeled.csv", "model.json", "report.html"]
    assert "kentroid fit blobs.npy --seed 0" in Path(summary["files"]["report"]).read_text("utf-8")
    assert run("fit blobs.npy -k 4-5", *QUICK.split()).json["k"] in (4, 5)


def test_a_european_export_gives_the_clean_result_and_comes_back_as_typed(run):
    values = [("1.5", "10"), ("1.25", "N/A"), ("2", "12"), ("8.5", "50"), ("9", "55.5")]
    Path("clean.csv").write_text("a,b\n" + "".join(f"{a},{b}\n" for a, b in values))
    typed = [
        [f"0012{row * 2}", f"0{row + 1}.02.2024", "7", a.replace(".", ","), b.replace(".", ",")]
        for row, (a, b) in enumerate(values)
    ]
    lines = ["\ufeffid;day;same;a;b", *map(";".join, typed)]
    Path("messy.csv").write_text("\n".join(lines), encoding="utf-8")
    clean, messy = (run(f"fit {name}.csv -k 2 {QUICK}").json for name in ("clean", "messy"))
    for key in ("features", "sizes", "cost", "centers"):
        assert messy[key] == clean[key]
    assert rows_in("messy-clusters/labeled.csv")[1:] == [
        [*row, label] for row, label in zip(typed, "00011", strict=True)
    ]


@pytest.mark.parametrize("gap", ["", "NA", "–"])
def test_rows_are_clustered_on_the_cells_they_have(run, gap):
    text = "x,y\n0,0\n2,_\n1,2\n10,10\n_,12\n12,11\n_,_\n".replace("_", gap)
    Path("gaps.csv").write_text(text, encoding="utf-8")
    summary = run(f"fit gaps.csv -k 2 --scale none {QUICK}").json
    assert (summary["rows"], summary["centers"]) == (7, [[1, 1], [11, 11]])
    assert [row[2] for row in rows_in("gaps-clusters/labeled.csv")[1:]] == [*"000111", ""]


def test_users_text_cannot_steer_the_terminal_or_the_report(run):
    names = ["</script><b>", "[red]x\x1b[2J", "note"]
    with open("odd.csv", "w", newline="") as file:
        csv.writer(file).writerows([names, *([n * n, n % 7 / 2, "=1+1"] for n in range(20))])
    outcome = run("fit odd.csv -k 2")
    assert "</script><b>" in outcome.out
    assert "[red]x\\x1b[2J" in outcome.out
    assert "</script><b>" not in Path("odd-clusters/report.html").read_text("utf-8")
    assert rows_in("odd-clusters/labeled.csv")[1][2] == "'=1+1"


def test_earlier_results_and_the_input_are_never_lost(run):
    command = f"fit iris.csv -k 2 {QUICK}"
    folders = [Path(run(command).json["files"]["model"]).parent.name for _ in range(2)]
    assert folders == ["iris-clusters", "iris-clusters-2"]
    refused = run(f"{command} --out iris-clusters")
    assert (refused.code, "--force" in refused.err) == (2, True)
    assert run(f"{command} --out iris-clusters --force").code == 0
    again = run(f"fit iris-clusters/labeled.csv -k 3 {QUICK} --out iris-clusters --force")
    assert (again.code, "never overwritten" in again.err) == (2, True)

    summary = run(f"fit iris-clusters/labeled.csv -k 3 {QUICK}").json
    assert "cluster" not in summary["features"]
    assert rows_in(summary["files"]["labeled"])[0][-2:] == ["cluster", "cluster_2"]


def test_an_interrupted_run_changes_nothing(run, monkeypatch):
    run(f"fit iris.csv -k 2 {QUICK} --out results")
    before = {path: path.read_bytes() for path in Path("results").iterdir()}
    # Not the signal itself, which a background job ignores.
    monkeypatch.setattr(Model, "to_json", lambda _: signal.default_int_handler(signal.SIGINT, None))
    assert run(f"fit iris.csv -k 3 {QUICK} --out results --force").code == 130
    assert {path: path.read_bytes() for path in Path("results").iterdir()} == before
    assert run(f"fit iris.csv -k 3 {QUICK} --out new").code == 130
    assert not Path("new").exists()


@pytest.mark.parametrize("file_format", ["csv", "parquet", "xlsx"])
def test_a_full_disk_gets_one_message_and_leaves_nothing(run, file_format):
    resource = pytest.importorskip("resource")
    command = f"fit penguins.csv -k 2 {QUICK} --format {file_format}"
    assert run(command, "--out", "warm").code == 0
    done = python(
        *("-B", "-m", "kentroid", *command.split(), "--out", "full"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
    )
    (line,) = done.stderr.decode().splitlines()
    assert done.returncode == 1
    assert "File too large" in line
    assert not Path("full").exists()


def test_standard_input_in_an_ascii_terminal_loads_no_heavy_library(run):
    Path("warm.csv").write_text("x\n1\n2\n9\n")
    run("fit warm.csv -k 2 --no-report")  # Numba loads SciPy when it compiles
    done = python(
        *("-X", "importtime", "-m", "kentroid", "fit", "-", "-k", "2", "--no-report"),
        input="größe\n1\n2\n9\n".encode(),
        env={"PYTHONIOENCODING": "ascii"},
    )
    assert b"3 rows in 2 clusters" in done.stdout
    assert rows_in("stdin-clusters/labeled.csv")[0] == ["größe", "cluster"]
    imported = {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}
    assert "polars" in imported
    assert not imported & {"sklearn", "scipy.sparse", "scipy.linalg", "pandas", "plotly", "dask"}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("nowhere.csv", "Cannot read nowhere.csv"),
        (".", "Cannot read"),
        ("iris.csv -k 0", "at least 1"),
        ("iris.csv -k two", "-k must be"),
        ("iris.csv -k 6-2", "range of k"),
        ("iris.csv -k 151", "150 rows"),
        ("iris.csv -k 70000", "limit is 65,536"),
        ("iris.csv --metric city", "manhattan"),
        ("iris.csv --scale log", "robust"),
        ("iris.csv --format ods", "parquet"),
        ("iris.csv --columns petal", "no column named 'petal'"),
        ("iris.csv --weights species", "row 2, column 'species'"),
        ("iris.csv --sheet One", "not a workbook"),
        ("iris.csv --encoding klingon", "not a text encoding"),
        ("iris.csv --out haberman.csv", "is a file"),
        ("iris.csv --metric hamming", "row 2, column 'sepal_length' is 5.1"),
        ("classroom.csv --exclude x,y", "no column to cluster on"),
        ("penguins.csv --metric cosine", "row 5, column 'bill_length_mm'"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(run, command, message):
    before = os.listdir()
    outcome = run(f"fit {command}")
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err.splitlines()[-1]
    assert os.listdir() == before


def test_fewer_distinct_rows_than_k_is_a_warning(run):
    Path("few.csv").write_text("x\n" + "1.5\n2.5\n" * 9)
    outcome = run(f"fit few.csv -k 5 {QUICK}")
    assert outcome.json["k"] == 2
    assert "Warning: asked for 5 clusters" in outcome.err


@pytest.mark.parametrize("file_format", ["csv", "parquet", "xlsx"])
def test_predict_gives_the_training_rows_their_clusters(run, file_format):
    columns = "--columns bill_length_mm,sex --columns Body-Mass-G"
    run(f"fit penguins.csv -k 4 {columns} {QUICK} --format {file_format} --out fit")
    labeled = f"fit/labeled.{file_format}"
    assert run(f"predict fit {labeled} --out again.parquet").code == 0
    again = pl.read_parquet("again.parquet")
    assert again["cluster"].equals(again["cluster_2"], check_names=False)
    printed = run("predict fit/model.json penguins.csv --labels-only").out
    assert pl.read_csv(printed.encode(), null_values="")["cluster"].equals(again["cluster"])
    assert "--force" in run(f"predict fit {labeled} --out again.parquet").err
    assert "never" in run(f"predict fit {labeled} --out fit/model.json --force").err
    missing = run("predict fit iris.csv")
    assert (missing.code, missing.out) == (2, "")
    assert "'bill_length_mm', 'body_mass_g', 'sex'" in missing.err


def test_a_dask_cluster_gives_the_local_result(run):
    distributed = pytest.importorskip("distributed")
    command = f"fit penguins.csv -k 2 {QUICK}"
    settings = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None}
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**settings) as cluster:
        address = cluster.scheduler_address
        remote = run(command, "--scheduler", address).json
        assert cluster.scheduler.n_tasks > 0
    local = run(command).json
    assert (remote["sizes"], remote["cost"]) == (local["sizes"], pytest.approx(local["cost"]))


def test_a_reader_that_stops_early_gets_no_complaint(run):
    np.save("many.npy", np.random.default_rng(0).normal(size=(20_000, 2)))
    run(f"fit classroom.csv -k 2 {QUICK} --out fit")
    read_end, write_end = os.pipe()
    os.close(read_end)
    done = python("-m", "kentroid", "predict", "fit", "many.npy", stdout=write_end)
    os.close(write_end)
    assert b"pipe" not in done.stderr.lower()
