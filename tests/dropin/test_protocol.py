import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from naive import blobs
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from kentroid import KMeans, k_means, kmeans_plusplus

X = blobs(300, 3, 4, spread=0.3)
NAMES = ["a", "b", "c"]
EXCUSED = {  # as scikit-learn's own KMeans is
    f"check_sample_weight_equivalence_on_{kind}_data": "a random start draws other rows"
    for kind in ("dense", "sparse")
}


@estimator_checks.parametrize_with_checks([KMeans(2)], expected_failed_checks=lambda _: EXCUSED)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "name",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_global_output_transform_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
    ],
)
def test_further_checks_that_scikit_learn_runs_on_itself(name):
    getattr(estimator_checks, name)("KMeans", KMeans(2, random_state=0))


def test_grid_search_over_a_pipeline_in_other_processes():
    pipeline = make_pipeline(StandardScaler(), KMeans(random_state=0))
    search = GridSearchCV(pipeline, {"kmeans__n_clusters": [2, 4]}, cv=2, n_jobs=2).fit(X)
    assert search.best_params_ == {"kmeans__n_clusters": 4}
    alone = KMeans(4, random_state=0).fit(StandardScaler().fit_transform(X))
    assert np.array_equal(search.predict(X), alone.labels_)


def test_a_pickle_predicts_the_same_and_holds_no_rows():
    wide = blobs(2000, 50, 4)
    model = KMeans(4, random_state=0).fit(wide)
    saved = pickle.dumps(model)
    assert len(saved) < wide.nbytes / 20
    assert np.array_equal(pickle.loads(saved).predict(wide), model.labels_)
    with pytest.raises(NotFittedError):
        clone(model).predict(wide)


@pytest.mark.parametrize(
    "frame",
    [pd.DataFrame(X, columns=NAMES), pl.DataFrame(X, schema=NAMES)],
    ids=["pandas", "polars"],
)
def test_data_frames(frame):
    model = KMeans(4, random_state=0).fit(frame)
    assert list(model.feature_names_in_) == NAMES
    assert np.array_equal(model.labels_, KMeans(4, random_state=0).fit(X).labels_)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[NAMES[::-1]])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(X)
    assert not hasattr(model.fit(X), "feature_names_in_")


def test_set_output_keeps_the_index():
    frame = pd.DataFrame(X, columns=NAMES, index=np.arange(len(X)) + 7)
    distances = KMeans(2, random_state=0).set_output(transform="pandas").fit_transform(frame)
    assert list(distances.columns) == ["kmeans0", "kmeans1"]
    assert distances.index.equals(frame.index)


def test_a_missing_cell_in_a_nullable_column_is_named():
    frame = pd.DataFrame({"a": pd.array([1, 2, None], "Int64"), "b": [1.0, 2.0, 3.0]})
    with pytest.raises(ValueError, match="row 2, column 0 is NaN"):
        KMeans(2).fit(frame)


def test_the_functions_take_what_the_estimator_does():
    centers, labels, cost, n_iter = k_means(X.tolist(), 4, random_state=0, return_n_iter=True)
    model = KMeans(4, random_state=0).fit(X)
    assert (cost, n_iter) == (model.inertia_, model.n_iter_)
    assert np.array_equal(centers[labels], model.cluster_centers_[model.labels_])
    for trials in (1, 9):
        seeds, rows = kmeans_plusplus(X, 4, random_state=0, n_local_trials=trials)
        assert np.array_equal(seeds, X[rows])
        also = kmeans_plusplus(sparse.coo_array(X), 4, random_state=0, n_local_trials=trials)
        assert np.array_equal(also[1], rows)


@pytest.mark.parametrize(
    ("option", "value"),
    [("n_clusters", 2.5), ("init", None), ("init", "kmeans"), ("algorithm", "full"), ("tol", -1)],
)
def test_a_bad_option_is_named(option, value):
    with pytest.raises(ValueError, match=option):
        KMeans(**{option: value}).fit(X)
