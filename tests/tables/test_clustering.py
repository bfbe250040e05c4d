from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import kentroid
from kentroid.engine.errors import ClusteringWarning, InputError
from kentroid.tables import delimited, frames, matrices, writing
from kentroid.tables import table as tables

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_scaling_lets_age_beat_income(rng):
    age = np.repeat([25, 65], 200) + rng.normal(size=400)
    people = {"age": age, "income": rng.uniform(0, 100_000, 400)}
    result = kentroid.cluster(people, k=2)
    assert sorted(result.centers[:, 0]) == pytest.approx([25, 65], abs=0.3)
    (note,) = kentroid.cluster(people, k=2, scale="none").notes
    assert "'income', decides" in note
    assert "--scale standard" in note


def test_codes_describe_and_do_not_decide(rng):
    spend = {name: np.repeat([10, 14], 100) + rng.normal(size=200) for name in "abc"}
    result = kentroid.cluster({"Channel": [1, 2] * 100, "Region": [1, 2, 3, 3] * 50, **spend}, k=2)
    assert result.features == ["a", "b", "c"]
    assert result.sizes.tolist() == [100, 100]
    assert result.notes == []


@pytest.mark.parametrize("extra", [{}, {"zeros": [0] * 5}])
def test_says_that_one_outlying_row_took_a_cluster(extra):
    (note,) = kentroid.cluster({"x": [0, 1, 10, 11, 1000], **extra}, k=2).notes
    assert note.startswith("One outlying row took cluster 1")


def test_a_weight_is_that_many_copies():
    result = kentroid.cluster(
        {"x": [0, 2, 10, 14], "w": [3, 1, 1, 3]}, k=2, weights="w", scale="none"
    )
    assert (result.centers.ravel().tolist(), result.cost) == ([0.5, 13], pytest.approx(15))
    with pytest.raises(InputError, match="row 1, column 'w'"):
        kentroid.cluster({"x": [0, 2, 10], "w": [3, None, 1]}, k=2, weights="w")


def test_weights_scale_as_their_copies_would(rng):
    x, copies = rng.lognormal(size=(40, 2)), rng.integers(0, 4, 40)
    x[0], copies[0] = 1e6, 0
    for scale in ("standard", "range"):
        table = {"a": x[:, 0], "b": x[:, 1], "w": copies}
        weighted = kentroid.cluster(table, k=1, weights="w", scale=scale)
        repeated = kentroid.cluster(np.repeat(x, copies, axis=0), k=1, scale=scale)
        assert weighted.cost == pytest.approx(repeated.cost)


def test_a_table_of_text_is_clustered_on_its_categories():
    answers = {"pet": ["cat"] * 6 + ["Dog", "dog ", "DOG"], "home": ["flat"] * 6 + ["house"] * 3}
    result = kentroid.cluster(answers, k=2)
    assert result.center_table.rows() == [("cat", "flat"), ("Dog", "house")]
    assert result.cost == 0


@pytest.mark.parametrize("metric", ["manhattan", "chebyshev", "cosine", "correlation"])
def test_centers_are_in_original_units_under_any_metric(metric):
    iris = pl.read_csv(EXAMPLES / "iris.csv")
    result = kentroid.cluster(iris, k=3, metric=metric)
    center = np.median if metric == "manhattan" else np.mean
    members = [iris.drop("species").to_numpy()[result.labels == label] for label in range(3)]
    np.testing.assert_allclose(
        result.centers, [center(rows, axis=0) for rows in members], atol=0.05
    )
    assert result.predict(iris).tolist() == result.labels.tolist()


def test_hamming_takes_bits_as_they_are(rng):
    bits = np.repeat([[0, 0, 1, 1], [1, 1, 0, 1]], [12, 8], axis=0)
    result = kentroid.cluster(bits, k=2, metric="hamming")
    assert (result.sizes.tolist(), result.cost) == ([12, 8], 0)


def test_predict_matches_columns_by_name():
    penguins = pd.read_csv(EXAMPLES / "penguins.csv")
    result = kentroid.cluster(penguins, k=3, columns=["bill_length_mm", "body_mass_g", "island"])
    changed = penguins.iloc[:, ::-1].rename(columns=str.upper).assign(extra=1)
    assert result.predict(changed).tolist() == result.labels.tolist()
    changed.loc[200, "ISLAND"] = "Atlantis"
    with pytest.warns(ClusteringWarning, match="'island'"):
        assert result.predict(changed).tolist() == result.labels.tolist()
    with pytest.raises(InputError, match="no column named 'island'"):
        result.predict(penguins.drop(columns="island"))


def test_columns_without_names_go_by_position():
    result = kentroid.cluster(EXAMPLES / "classroom.csv", k=2)
    assert result.predict([[1, 1], [11, 11], [np.nan, 12]]).tolist() == [0, 1, 1]
    assert result.predict([[np.nan, np.nan]]).tolist() == [-1]
    with pytest.raises(InputError, match="needs 2"):
        result.predict([[1, 2, 3]])


@pytest.mark.parametrize("extension", ["csv", "parquet", "npy"])
def test_streaming_gives_the_result_of_reading_at_once(tmp_path, monkeypatch, rng, extension):
    x = rng.normal(size=(900, 3)) + 8 * rng.integers(0, 3, (900, 1))
    x[[5, 700], 1] = np.nan
    path = tmp_path / f"x.{extension}"
    if extension == "npy":
        np.save(path, x.astype(np.float32))
    else:
        frame = pl.DataFrame(x).with_columns(kind=pl.Series(["a"] * 800 + ["b"] * 100))
        getattr(frame, f"write_{extension}")(path)
    at_once = kentroid.cluster(path, k=3)
    at_once.write(tmp_path / "at_once.csv")

    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 9000)
    monkeypatch.setattr(frames, "BATCH_CELLS", 500)
    monkeypatch.setattr(tables, "KEPT_BYTES", 0)
    monkeypatch.setattr(matrices, "MATRIX_BYTES", 0)
    streamed = kentroid.cluster(path, k=3)
    assert isinstance(streamed.matrix, np.memmap)
    assert streamed.matrix.dtype == (np.float32 if extension == "npy" else np.float64)
    assert streamed.cost == pytest.approx(at_once.cost)
    assert streamed.predict(path).tolist() == at_once.labels.tolist()
    streamed.write(tmp_path / "streamed.csv")
    assert (tmp_path / "streamed.csv").read_bytes() == (tmp_path / "at_once.csv").read_bytes()
    assert streamed.figures().keys() == at_once.figures().keys()


def test_a_file_that_changes_during_a_streamed_fit_is_not_mislabeled(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "KEPT_BYTES", 0)
    (path := tmp_path / "log.csv").write_text("x\n1\n2\n9\n")
    result = kentroid.cluster(path, k=2)
    path.write_text("x\n9\n1\n2\n7\n")
    with pytest.raises(InputError, match="changed"):
        result.write(tmp_path / "labeled.csv")


def test_a_result_reports_shows_itself_and_spares_its_input(tmp_path):
    (source := tmp_path / "penguins.csv").write_bytes((EXAMPLES / "penguins.csv").read_bytes())
    result = kentroid.cluster(source, k=3, exclude="bill_depth_mm")
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Gentoo" in page
    assert "-k 3 --exclude bill_depth_mm --seed 0" in page
    assert result.judgement.headline in result._repr_html_()
    assert "3 clusters of 344 rows" in repr(result)
    for write in (result.save, result.report, result.write):
        with pytest.raises(InputError, match="never overwritten"):
            write(source)


def test_a_pandas_category_of_numbers_only_describes(rng):
    frame = pd.DataFrame({"x": rng.normal(size=40), "shop": pd.Categorical(np.arange(40) % 7)})
    assert kentroid.cluster(frame, k=2).features == ["x"]


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_pandas_own_types_give_the_result_of_the_file(tmp_path, backend):
    if backend == "pyarrow":
        pytest.importorskip("pyarrow")
    path, columns = EXAMPLES / "penguins.csv", "bill_length_mm,body_mass_g,island,sex"
    frame = pd.read_csv(path, dtype_backend=backend).astype({"sex": "category"})
    result = kentroid.cluster(frame, k=3, columns=columns)
    expected = kentroid.cluster(path, k=3, columns=columns)
    np.testing.assert_allclose(result.matrix, expected.matrix)
    result.write(tmp_path / "labeled.csv")
    assert (tmp_path / "labeled.csv").read_text().splitlines()[4] == "Adelie,Torgersen,,,,,,2007,0"


def test_embeddings_are_features_and_are_written_back_whole(rng, tmp_path, monkeypatch):
    vectors = rng.normal(size=(50, 3))
    frame = pl.DataFrame({"emb": vectors.tolist(), "price": rng.normal(size=50)})
    result = kentroid.cluster(frame, k=3, columns="emb")
    assert result.features == ["emb[0]", "emb[1]", "emb[2]"]
    assert (result.labels == kentroid.cluster(vectors, k=3).labels).all()
    assert (result.predict(pd.DataFrame({"emb": list(vectors)})) == result.labels).all()
    result.write(tmp_path / "labeled.parquet")
    assert pl.read_parquet(tmp_path / "labeled.parquet").drop("cluster").equals(frame)

    ragged = {"emb": [*vectors[1:].tolist(), [1.0]], "price": frame["price"]}
    assert kentroid.cluster(ragged, k=3).features == ["price"]
    monkeypatch.setattr(frames, "_LIST_ROWS", 10)
    with pytest.raises(InputError, match="3 numbers in every row"):
        kentroid.cluster(ragged, k=3)


def test_a_frame_in_several_chunks_keeps_its_rows_in_order(rng, monkeypatch):
    monkeypatch.setattr(frames, "_LONG_CHUNK", 10)
    x = rng.normal(size=(90, 2))
    parts = [pl.DataFrame(part) for part in np.split(x, [20, 70])]
    result = kentroid.cluster(pl.concat(parts, rechunk=False), k=2, scale="none")
    assert [len(batch) for batch in result.table.batches()] == [20, 50, 20]
    assert (result.matrix.tolist(), result.table.row_number(75)) == (x.tolist(), 75)


def test_rows_that_wait_on_disk_reach_parquet_in_order(rng, tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "BATCH_CELLS", 20)
    monkeypatch.setattr(writing, "_HELD_BYTES", 500)
    frame = pl.DataFrame({"x": rng.normal(size=90), "y": rng.normal(size=90)})
    kentroid.cluster(frame, k=2).write(tmp_path / "labeled.parquet")
    assert pl.read_parquet(tmp_path / "labeled.parquet").drop("cluster").equals(frame)


def test_csv_is_not_written_under_another_format_s_name(tmp_path):
    with pytest.raises(InputError, match=r"Cannot write \.json"):
        kentroid.cluster(EXAMPLES / "iris.csv", k=2).write(tmp_path / "labeled.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("k", ["auto", 2])
def test_only_empty_rows_have_weight(k):
    table = {"x": [None, None, "a", "b", "a"], "count": [2, 1, 0, 0, 0]}
    with pytest.raises(InputError, match="that has a weight is empty"):
        kentroid.cluster(table, k, weights="count")
