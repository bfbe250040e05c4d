"""What one would write for each command with pandas, SciPy and scikit-learn.

Run as `python scripts.py COMMAND FILE ARGUMENTS...`. Each imports only what it needs, and none
draws a report.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd

NORMS = "cityblock", "sqeuclidean", "chebyshev"
SILHOUETTE_ROWS = STUDY_ROWS = 5_000
READERS = {
    ".csv": pd.read_csv,
    ".gz": pd.read_csv,
    ".parquet": pd.read_parquet,
    ".xlsx": lambda path: pd.read_excel(path, engine="calamine"),  # pandas' quickest
    ".npy": lambda path: pd.DataFrame(np.load(path)),
}


def numbers(table):
    return table.select_dtypes("number").to_numpy(float)


def write(table, out):
    getattr(table, {".xlsx": "to_excel"}.get(out.suffix, f"to_{out.suffix[1:]}"))(out, index=False)


def fitted(table, k):
    """With no k, the one from 2 to 10 whose silhouette is best."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler()
    X = scaler.fit_transform(numbers(table))
    if k != "auto":
        return scaler, KMeans(int(k), random_state=0).fit(X)
    size = min(len(X), SILHOUETTE_ROWS)
    fits = (KMeans(k, random_state=0).fit(X) for k in range(2, 11))
    return scaler, max(fits, key=lambda fit: silhouette_score(X, fit.labels_, sample_size=size))


def fit(table, k, out):
    scaler, model = fitted(table, k)
    Path(out).with_name("model.pickle").write_bytes(pickle.dumps((scaler, model)))
    write(table.assign(cluster=model.labels_), Path(out))


def predict(table, out):
    scaler, model = pickle.loads(Path(out).with_name("model.pickle").read_bytes())
    write(table.assign(cluster=model.predict(scaler.transform(numbers(table)))), Path(out))


def steps(X, centers, norm):
    """The classroom algorithm, until its centers repeat."""
    from scipy.spatial.distance import cdist

    seen = set()
    while centers.tobytes() not in seen:
        seen.add(centers.tobytes())
        distances = cdist(X, centers, norm)
        labels = distances.argmin(axis=1)
        yield centers, labels, distances
        centers = centers.copy()
        for cluster in np.flatnonzero(np.bincount(labels)):
            centers[cluster] = X[labels == cluster].mean(axis=0)


def trace(table, k):
    X = numbers(table)
    for centers, labels, _ in steps(X, X[: int(k)], "sqeuclidean"):
        print(centers, np.bincount(labels))


def study(table):
    from sklearn.metrics import silhouette_score

    rng = np.random.default_rng(0)
    raw = rng.permutation(numbers(table))[:STUDY_ROWS]

    def run(X, k, norm):
        *_, (_, labels, distances) = steps(X, rng.choice(X, k, replace=False), norm)
        return distances.min(axis=1).sum(), labels

    for X in raw, raw / np.ptp(raw, axis=0), raw / raw.std(axis=0):
        for norm in NORMS:
            for k in range(2, 7):
                cost, labels = min((run(X, k, norm) for _ in range(20)), key=lambda end: end[0])
                print(cost, silhouette_score(X, labels, metric=norm.removeprefix("sq")))


if __name__ == "__main__":
    command, file, *arguments = sys.argv[1:]
    commands = {"fit": fit, "predict": predict, "trace": trace, "study": study}
    commands[command](READERS[Path(file).suffix](file), *arguments)
