"""kentroid trace, as typed."""

import html
import re
import shutil

import pytest
from example_data import EXAMPLES

from kentroid.cli.app import main


@pytest.fixture
def trace(tmp_path, monkeypatch, capsys):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        with pytest.raises(SystemExit) as stop:
            main(["trace", *line.split()])
        printed = capsys.readouterr()
        assert stop.value.code == code, printed.err
        return printed.err if code else printed.out

    return run


@pytest.mark.parametrize(
    ("norm", "movements", "first_group"),
    [
        ("1", "7.00 12.50 6.90 3.12", "0 7"),
        ("2", "5.40 9.06 5.10 2.21", "0 7"),
        ("inf", "5.00 6.75 4.08 1.63", "0 2 3 4 5 7 8 9"),
    ],
)
def test_the_classroom_trace(trace, norm, movements, first_group):
    printed = trace(f"classroom.csv -k 2 --start 0,1 --norm {norm}")
    assert re.findall(r"Step \d: movement (\S+)", printed) == movements.split()
    assert re.search(rf"^ +0 +1 +2 +\d +{first_group}$", printed, re.MULTILINE)
    assert printed.endswith("4 steps: the next movement is 0.00, and no center moves.\n")


def test_the_matlab_table(trace):
    printed = trace("iris.csv -k 3 --style MATLAB --start 8,35,56")
    assert "     1\t     1\t     150\t     144.909\n" in printed
    assert "    16\t     2\t       1\t     78.9408\n16 iterations, total sum" in printed


def test_matlab_leaves_out_rows_with_gaps_and_the_textbook_names_one(trace):
    assert "left out for a missing cell: 2" in trace("penguins.csv -k 3 --style matlab")
    assert "bill_length_mm" in trace("penguins.csv -k 3", code=2)


def test_columns_and_scale(trace):
    printed = trace("classroom.csv -k 1 --start 3 --columns y --scale range")
    assert re.search(r"cluster +y +size +rows\n +0 +1 +10 ", printed)


@pytest.mark.parametrize("style", ["--norm 1", "--style matlab --replicates 3 --distance city"])
def test_the_page_has_the_steps_and_a_command_that_repeats_them(trace, tmp_path, style):
    printed = trace(f"iris.csv -k 3 {style} --exclude sepal_width --seed 4 --out page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert re.search("Step 1|Iteration 1, phase 1", page)
    assert trace(html.unescape(re.search(r"kentroid trace ([^<]*)<", page)[1])) == printed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--distance city", "--distance needs --style matlab"),
        ("--style matlab --norm 1", "--norm needs --style textbook"),
        ("--style octave", "one of textbook, matlab"),
        ("--start 0,1.5", "row numbers such as 0,1"),
        ("--start plus", "must list 2 row numbers"),
        ("--style matlab --start 0,10", "no row 10"),
        ("--style matlab --distance correlation", "classroom.csv, row 7 is constant"),
        ("--out iris.csv", "already exists"),
        ("--out classroom.csv --force", "never overwritten"),
    ],
)
def test_mistakes_are_named(trace, options, message):
    assert message in trace(f"classroom.csv -k 2 {options}", code=2)
