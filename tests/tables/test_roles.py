from pathlib import Path

import numpy as np
import pytest

from kentroid.engine.errors import InputError
from kentroid.tables import frames
from kentroid.tables import survey as surveying
from kentroid.tables.planning import plan_encoder
from kentroid.tables.reading import read_table
from kentroid.tables.roles import assign_roles
from kentroid.tables.survey import survey

EXAMPLES = Path(__file__).parents[2] / "examples"
N = 60
rng = np.random.default_rng(0)
MEASURED = {name: rng.normal(size=N) for name in "abc"}


def whole(low, high):
    return rng.integers(low, high + 1, N)


def roles_of(source, **overrides):
    return {r.name: r.role for r in assign_roles(survey(read_table(source)), **overrides)}


def encoded(source, chosen=None, scale="standard", metric="euclidean"):
    table = read_table(source)
    facts = survey(table)
    encoder = plan_encoder(table, facts, assign_roles(facts, chosen), scale, metric)
    return encoder.matrix(table, facts.rows, gaps_allowed=True)


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("CustomerID", whole(1, 999), "ignored"),
        ("userid", whole(1, 999), "ignored"),
        ("Order No.", whole(1, 999), "ignored"),
        ("ref", [f"{n:05}" for n in whole(1, 999)], "ignored"),
        ("IDNumber", whole(1, 999), "ignored"),
        ("__index_level_0__", whole(1, 999), "ignored"),
        ("Customer", rng.permutation(5000)[:N], "ignored"),
        ("hostid", rng.permutation(5000)[:N], "ignored"),
        ("lipid", rng.permutation(5000)[:N], "feature"),
        ("ref", [f'="{n:05}"' for n in whole(1, 999)], "ignored"),
        ("shipped", 20240100 + 100 * whole(0, 11) + whole(1, 28), "ignored"),
        ("revenue", whole(20_000_000, 20_999_999), "feature"),
        ("last_login", whole(1.7e12, 1.8e12), "ignored"),
        ("assets", whole(1.7e9, 1.8e9), "feature"),
        ("yearbuilt", whole(1950, 2020), "ignored"),
        ("when", [f"Monday, June {day}, 2024" for day in whole(1, 9)], "ignored"),
        ("region", whole(1, 6), "descriptive"),
        ("target", whole(100, 900), "feature"),
        ("n", np.arange(N) + 1, "ignored"),
        ("", rng.permutation(N), "ignored"),
        ("fixed", [7] * N, "ignored"),
        ("nothing", [None] * N, "ignored"),
        ("year", whole(2007, 2009), "ignored"),
        ("Year_Birth", whole(1940, 1999), "ignored"),
        ("joined", [f"{day}/01/2024" for day in whole(1, 9)], "ignored"),
        ("joined", [f"{day} Jan 2024" for day in whole(1, 9)], "ignored"),
        ("order date", whole(45000, 45300), "ignored"),
        ("joined", whole(45000, 45300), "ignored"),
        ("sales to date", whole(20000, 50000), "feature"),
        ("mobile", whole(5, 90), "feature"),
        ("Month", whole(1, 12), "ignored"),
        ("months", whole(1, 12), "feature"),
        ("name", [f"person {n}" for n in range(N)], "ignored"),
        ("sex", ["f", "m"] * (N // 2), "descriptive"),
        ("member", [True, False] * (N // 2), "descriptive"),
        ("zip", [f"{n:05}" for n in whole(1000, 99999)], "descriptive"),
        ("class", whole(0, 9), "descriptive"),
        ("cluster_2", whole(0, 9), "descriptive"),
        ("channel", whole(1, 3), "descriptive"),
        ("children", ["0", "1", "2", "3+"] * (N // 4), "descriptive"),
        ("years_experience", whole(0, 30), "feature"),
        ("sales_last_year", whole(100, 90_000), "feature"),
        ("year", whole(58, 69), "feature"),
        ("width", whole(1, 999), "feature"),
        ("paid", rng.permutation(5000)[:N], "feature"),
        ("mass index", whole(18, 40), "feature"),
        ("number of rooms", whole(1, 8), "feature"),
        ("class size", whole(10, 40), "feature"),
        ("students per class", whole(10, 40), "feature"),
        ("days since order date", whole(0, 400), "feature"),
        ("mach number", rng.random(N), "feature"),
        ("age", np.arange(N) + 18, "feature"),
        ("sorted", np.sort(rng.permutation(500)[:N]), "feature"),
        ("price", whole(1950, 2020), "feature"),
        ("dose", rng.choice([0.5, 1.5], N), "feature"),
        ("rating", whole(1, 5), "feature"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_role_among_measurements(name, values, role):
    assert list(roles_of({name: values, **MEASURED}).values()) == [role] + ["feature"] * 3


@pytest.mark.parametrize(
    ("file", "features"),
    [
        ("haberman", ["age", "operation_year", "positive_nodes"]),
        ("classroom", ["x", "y"]),
        ("penguins", ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]),
    ],
)
def test_features_of_the_examples(file, features):
    roles = roles_of(EXAMPLES / f"{file}.csv")
    assert [name for name, role in roles.items() if role == "feature"] == features


@pytest.mark.parametrize(
    "columns",
    [
        {"a": whole(0, 1), "b": whole(0, 1), "c": whole(0, 1), "age": whole(18, 80)},
        {"a": [1, 2, 3, 4], "b": [0, 0, 9, 9], "c": [0.5, 2, 4, 7]},
        {"a": list(range(20))},
        {"a": [0, 0, 0]},
    ],
)
def test_small_and_binary_tables_are_all_numbers(columns):
    assert set(roles_of(columns).values()) == {"feature"}
    assert encoded(columns).shape[1] == len(columns)


def test_a_slip_in_a_column_of_numbers_stops_the_fit_unless_it_is_left_out():
    columns = {"spend": ["10", "12O", "30", "45"], "x": [1.5, 2, 3, 4]}
    with pytest.raises(InputError, match="row 1, column 'spend': '12O'"):
        roles_of(columns)
    assert roles_of(columns, excluded=[0]) == {"spend": "ignored", "x": "feature"}


def test_a_mismatch_weighs_as_much_as_a_typical_difference():
    x = np.random.default_rng(1).normal(50, 7, 4000)
    columns = {"x": x, "color": ["Red", " red", "blue", "RED"] * 1000}
    for scale in ("standard", "range", "none"):
        for metric, power in (("euclidean", 2), ("manhattan", 1)):
            matrix = encoded(columns, [0, 1], scale, metric)
            assert matrix.shape == (4000, 3)
            mismatch = (np.abs(matrix[1, 1:] - matrix[2, 1:]) ** power).sum()
            typical = (np.abs(np.diff(matrix[:, 0])) ** power).mean()
            assert mismatch == pytest.approx(typical, rel=0.08)


def test_too_many_categories_are_refused():
    with pytest.raises(InputError, match="limit of 1,000 categories"):
        encoded({"word": [f"w{n}" for n in range(1001)]}, [0])


@pytest.mark.parametrize("batch_cells", [7, 2**22])
def test_scaling_matches_numpy_whatever_the_batches(monkeypatch, batch_cells):
    monkeypatch.setattr(frames, "BATCH_CELLS", batch_cells)
    x = rng.lognormal(size=(N, 2)) + np.array([0, 1e9])
    x[:5, 0] = np.nan
    low, lower, median, upper, high = np.nanpercentile(x, [0, 25, 50, 75, 100], axis=0)
    expected = {
        "standard": (x - np.nanmean(x, axis=0)) / np.nanstd(x, axis=0),
        "range": (x - low) / (high - low),
        "robust": (x - median) / (upper - lower),
        "none": x,
    }
    for scale, matrix in expected.items():
        np.testing.assert_allclose(encoded(x, scale=scale), matrix, atol=1e-6)


def test_the_sample_is_even_and_ignores_the_batches(monkeypatch):
    monkeypatch.setattr(surveying, "SAMPLE_ROWS", 400)
    x = np.arange(10_000.0)
    in_one = survey(read_table(x)).columns[0].numbers.sample
    monkeypatch.setattr(frames, "BATCH_CELLS", 700)
    assert survey(read_table(x)).columns[0].numbers.sample.tolist() == in_one.tolist()
    assert np.bincount(in_one.astype(int) % 4) == pytest.approx([100] * 4, abs=5)
