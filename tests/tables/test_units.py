import numpy as np
import polars as pl
import pytest

import kentroid
from kentroid.engine.errors import InputError

MASS = np.arange(30) * 1.5 + 1
OTHER = np.random.default_rng(0).normal(size=30)


def fitted(cells, **options):
    return kentroid.cluster({"mass": cells, "other": OTHER}, k=2, scale="none", **options)


@pytest.mark.parametrize(
    "forms",
    [
        ["{} kg"],
        ["{}kg", "{} KG", " {}\u00a0kg. "],
        ["{} EUR"],
        ["EUR {}", "{} eur"],
        ["Rs. {}"],
        ["{}°C"],
        ["{} m²"],
        ["{} sq ft"],
        ["{} km/h"],
        ["{} µg/L"],
        ["{} day", "{} days"],
        ["{} kg", "{} kg", "{}"],
        ["${}k"],
        ["${} USD"],
        ["{}e0 m"],
        ["{} лв."],
        ["{}円"],
        ["{} marks"],
    ],
    ids=str,
)
@pytest.mark.parametrize("mark", ".,")
def test_numbers_with_one_unit_are_numbers(forms, mark):
    spelled = [str(mass).replace(".", mark) for mass in MASS]
    cells = [forms[row % len(forms)].format(text) for row, text in enumerate(spelled)]
    result = fitted([*cells[:-1], "n/a"])
    np.testing.assert_array_equal(result.matrix[:, 0], [*MASS[:-1], np.nan])
    assert result.roles[0].reason.startswith("a number, in ")


@pytest.mark.parametrize(
    "forms",
    [
        ["{}B"],
        ["{}th"],
        ["{} Jan"],
        ["{} March"],
        ["{} PM"],
        ["{} Main St"],
        ["SKU {}"],
        ["{}k", "{}k", "{}"],
    ],
    ids=str,
)
def test_other_words_beside_a_number_are_no_unit(forms):
    cells = [forms[row % len(forms)].format(row + 1) for row in range(30)]
    assert fitted(cells).features == ["other"]


def test_mixed_units_are_not_compared_or_dropped_quietly():
    result = fitted([f"{n} {'kg' if n % 3 else 'lb'}" for n in range(30)])
    assert result.features == ["other"]
    assert "mixed units or remarks: 'mass'" in result.notes[0]
    with pytest.raises(InputError, match="row 29, column 'mass': '500 g'"):
        fitted([*(f"{mass} kg" for mass in MASS[:-1]), "500 g"])


def test_a_saved_model_keeps_its_unit(tmp_path):
    result = fitted([f"{mass} kg" for mass in MASS])
    result.save(tmp_path)
    model = kentroid.load(tmp_path)
    for cell in "44 kg", "44KG", "44", 44:
        assert model.predict({"mass": [cell], "other": [0]}) == result.labels[-1]
    with pytest.raises(InputError, match="is in 'lb', but the model was fitted in 'kg'"):
        model.predict({"mass": ["44 lb"], "other": [0]})
    with pytest.raises(InputError, match="is in 'k', but the model was fitted in plain numbers"):
        fitted(MASS).predict({"mass": ["44k"], "other": [0]})


def test_a_file_s_units_are_written_back_and_its_total_skipped(tmp_path):
    lines = ["item;price", "a;1.200,50 EUR", "b;3,25 EUR", "c;4 EUR", "Total;1.207,75 EUR"]
    (tmp_path / "prices.csv").write_text("\n".join(lines))
    result = kentroid.cluster(tmp_path / "prices.csv", k=2)
    assert result.centers.ravel() == pytest.approx([3.625, 1200.5])
    result.write(tmp_path / "labeled.parquet")
    assert pl.read_parquet(tmp_path / "labeled.parquet")["price"][0] == "1.200,50 EUR"
