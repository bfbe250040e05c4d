import csv
import datetime
import zipfile

import numpy as np
import polars as pl
import pytest

from kentroid.engine.errors import InputError
from kentroid.tables import delimited
from kentroid.tables.files import atomic_path, results_folder
from kentroid.tables.reading import read_table
from kentroid.tables.writing import format_of, write_labeled


def write(source, path):
    """Labels each row with its place in its batch, less one."""
    table = read_table(source)
    labeled = ((batch, np.arange(len(batch)) - 1) for batch in table.batches())
    with path.open("wb") as file:
        write_labeled(file, table, labeled, format_of(path))
    return path


def csv_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_formulas_are_guarded_and_everything_else_is_as_typed(tmp_path):
    formulas = ["=1+1", "+A1", "-1+1", "@SUM(1)", " =1", "\t=1", "-cmd|' /C calc'!A0", "\uff1d1"]
    harmless = ["-5", "+5", "-1,5", "-1e-3", "-$5", "-5%", "-", "a=b", "007", "1.50", "é\n€"]
    rows = csv_rows(write({"=name": formulas + harmless}, tmp_path / "out.csv"))
    assert rows[0] == ["'=name", "cluster"]
    assert [row[0] for row in rows[1:]] == ["'" + text for text in formulas] + harmless
    assert [row[1] for row in rows[1:3]] == ["", "0"]
    for formula in formulas:
        assert csv_rows(write({"a": [formula]}, tmp_path / "out.csv"))[1][0] == "'" + formula


def test_an_existing_cluster_column_is_kept(tmp_path):
    rows = csv_rows(write({"Cluster": [7, 8], "cluster_2": [1, 2]}, tmp_path / "out.csv"))
    assert rows == [["Cluster", "cluster_2", "cluster_3"], ["7", "1", ""], ["8", "2", "0"]]


@pytest.mark.parametrize("extension", ["parquet", "xlsx"])
def test_typed_formats_hold_numbers_as_numbers_and_ids_as_text(tmp_path, monkeypatch, extension):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 30)
    lines = ["id;*;n;card;note", *["007;1,5;2;4000123412341234567;{=1+1}"] * 3, "008;NA;3;1;=1"]
    (tmp_path / "in.csv").write_text("\n".join(lines))
    table = read_table(write(tmp_path / "in.csv", tmp_path / f"out.{extension}"))
    assert table.columns == ["id", "*", "n", "card", "note", "cluster"]
    rows = [row[:5] for batch in table.batches() for row in batch.frame.rows()]
    assert rows[2:] == [
        ("007", 1.5, 2, "4000123412341234567", "{=1+1}"),
        ("008", None, 3, "1", "=1"),
    ]
    if extension == "xlsx":
        assert b"<f" not in zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize("extension", ["csv", "parquet", "xlsx"])
def test_cells_of_any_type_are_written(tmp_path, extension):
    frame = pl.DataFrame(
        {
            "list": [[1, 2]],
            "record": [{"a": 1}],
            "bytes": [b"\xff"],
            "span": [datetime.timedelta(days=1)],
            "moment": [datetime.datetime(2024, 1, 2, 3, tzinfo=datetime.UTC)],
            "level": pl.Series(["low"], dtype=pl.Categorical),
            "x": [1.5],
        }
    )
    table = read_table(write(frame, tmp_path / f"out.{extension}"))
    (row,) = next(table.batches()).frame.rows()
    assert None not in row[:7]
    assert (row[5], float(row[6])) == ("low", 1.5)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (target := tmp_path / "model.json").write_text("old")

    def interrupted():
        with atomic_path(target) as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("model.json", "old")]


def test_the_input_is_safe_under_any_name_even_from_force(tmp_path):
    (source := tmp_path / "data.csv").write_text("x\n1\n")
    (tmp_path / "labeled.csv").symlink_to(source)
    with pytest.raises(InputError, match="never overwritten"):
        results_folder(tmp_path, source, "clusters", ["labeled.csv"], force=True)
