import numpy as np
import polars as pl
import pytest

import kentroid
from kentroid.engine.errors import InputError
from kentroid.tables import batch, frames, survey

rng = np.random.default_rng(0)
N = 60
WIND = np.repeat([0, 9], N // 2) + rng.normal(size=N)
HEAT = np.repeat([5, 25], N // 2) + rng.normal(size=N)


def holding(values, *cells):
    return {"x": [*map(float, cells), *map(float, values[len(cells) :])], "wind": WIND}


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (HEAT, [-999]),
        (HEAT, [9999, 9999, -9999, -99]),
        (HEAT - 30, [-99.9]),
        (rng.uniform(2e4, 2e5, N), [-999]),
        (rng.integers(18, 91, N), [999]),
        (rng.integers(1, 11, N), [99, 99]),
        (HEAT, [999] * 50),
    ],
)
def test_a_code_far_outside_its_column_is_a_gap(values, codes):
    result = kentroid.cluster(holding(values, *codes), k=2)
    emptied = kentroid.cluster(holding(values, *[np.nan] * len(codes)), k=2)
    assert result.centers == pytest.approx(emptied.centers)
    assert result.labels.tolist() == emptied.labels.tolist()
    assert all(any(f"Took {code} in 'x'" in note for note in result.notes) for code in codes)


@pytest.mark.parametrize(
    ("values", "number"),
    [
        (rng.integers(18, 70, N), 99),
        (rng.integers(0, 900, N), 999),
        (rng.normal(0, 900, N), -999),
        (rng.choice([9, 19, 49, 4.99], N), 999),
        (np.zeros(N), 99),
        (HEAT, 1000),
    ],
)
def test_a_number_that_may_be_real_stays(values, number):
    result = kentroid.cluster(holding(values, number), k=1, columns="x,wind", scale="none")
    assert number in result.matrix[0]


def test_codes_can_be_kept_as_numbers():
    result = kentroid.cluster(holding(HEAT, -999), k=2, missing_codes=False)
    assert result.centers[1, 0] == pytest.approx(-999)
    assert "missing_codes=False" in result.options.command(None)
    assert result.predict({"x": [-999], "wind": [0]}).tolist() == [1]


@pytest.mark.parametrize(("fitted", "new"), [([999], 999), ([], -999), ([], 9999)])
def test_a_saved_model_takes_codes_for_gaps(tmp_path, fitted, new):
    result = kentroid.cluster(holding(HEAT, *fitted), k=2)
    result.save(tmp_path)
    labels = kentroid.load(tmp_path).predict({"x": [new, new], "wind": [0, 9]})
    assert labels.tolist() == result.labels[[0, -1]].tolist()


def test_a_rare_code_is_found_in_any_batch_and_written_back(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "SAMPLE_ROWS", 200)
    monkeypatch.setattr(frames, "BATCH_CELLS", 3000)
    monkeypatch.setattr(batch, "_PIECE_CELLS", 1)
    x = rng.normal(size=5000)
    x[4500] = -9999
    result = kentroid.cluster({"x": x}, k=2)
    assert np.flatnonzero(result.labels < 0).tolist() == [4500]
    assert np.nanstd(result.matrix) == pytest.approx(1)
    result.write(tmp_path / "labeled.parquet")
    assert pl.read_parquet(tmp_path / "labeled.parquet").row(4500) == (-9999, None)


def test_a_weight_is_never_a_code():
    result = kentroid.cluster(holding(HEAT, 9999), k=1, weights="x")
    assert result.weights[0] == 9999


def test_a_metric_that_needs_every_cell_names_the_code():
    with pytest.raises(InputError, match="row 0, column 'x': -999 marks a missing cell"):
        kentroid.cluster(holding(HEAT, -999), k=2, metric="cosine")
