"""What any fit promises, whatever holds its rows."""

import naive
import numpy as np


def assert_same_fit(model, reference):
    assert np.array_equal(np.asarray(model.labels_), reference.labels_)
    assert model.cluster_centers_.dtype == reference.cluster_centers_.dtype
    rounding = 1e-6 if model.cluster_centers_.dtype == np.float32 else 1e-11
    centers = model.cluster_centers_, reference.cluster_centers_
    np.testing.assert_allclose(*centers, rtol=rounding, atol=rounding)
    np.testing.assert_allclose(model.costs_, reference.costs_, rtol=rounding * 100, atol=1e-20)
    np.testing.assert_allclose(model.sizes_, reference.sizes_)
    assert [step.moved for step in model.history_] == [step.moved for step in reference.history_]
    costs = ([step.cost for step in each.history_] for each in (model, reference))
    np.testing.assert_allclose(*costs, rtol=1e-7, atol=1e-20)


def assert_sound(model, data, X, weights=None):
    """`model` was fitted on `data`, which holds the dense matrix X."""
    labels, k = np.asarray(model.labels_), model.n_clusters
    costs = naive.costs(X, model.cluster_centers_, model.metric)
    own = costs[np.arange(len(X)), labels]
    np.testing.assert_allclose(own, costs.min(axis=1), rtol=1e-9, atol=1e-14)
    np.testing.assert_allclose(
        model.inertia_, own @ np.ones(len(X)) if weights is None else own @ weights, atol=1e-12
    )
    assert np.array_equal(np.asarray(model.predict(data)), labels)
    np.testing.assert_allclose(model.sizes_, np.bincount(labels, weights, k))
    assert model.sizes_.min() > 0
    assert (np.diff(model.sizes_) <= 1e-9).all()
    np.testing.assert_allclose(model.score(data, sample_weight=weights), -model.inertia_)
    distances = np.sqrt(costs) if model.metric == "euclidean" else costs
    np.testing.assert_allclose(np.asarray(model.transform(data)), distances, rtol=1e-5, atol=1e-7)
