"""How trace and study, which take plain columns of numbers, read a real table."""

from pathlib import Path

import pytest


@pytest.fixture
def shop(run):
    lines = [f"{1000 + 7 * n},{n % 2 * 9 + n / 10} kg,{n % 7}" for n in range(20)]
    Path("shop.csv").write_text("\n".join(["id,mass,heat", "999,3 kg,-999", *lines]))


def test_trace_leaves_out_ids_and_rows_with_codes(run, shop):
    outcome = run("trace shop.csv -k 2 --style matlab")
    assert "21 rows on mass, heat," in outcome.err
    assert "Rows left out for a missing cell: 1" in outcome.out
    assert "row 2, column 'heat': -999 marks a missing" in run("trace shop.csv -k 2").err
    assert "-999" in run("trace shop.csv -k 2 --no-missing-codes").out


def test_a_start_with_a_gap_is_named(run, shop):
    assert (
        "row 2, column 'heat' is missing"
        in run("trace shop.csv -k 2 --style matlab --start 1,0").err
    )


def test_a_study_s_command_repeats_its_reading(run, shop):
    assert "on 20 rows of mass, heat" in run("study shop.csv -k 2 --runs 1").out
    assert "on 21 rows" in run("study shop.csv -k 2 --runs 1 --no-missing-codes --out kept").out
    assert "--no-missing-codes" in Path("kept/report.html").read_text("utf-8")
