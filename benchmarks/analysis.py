"""How often the choice of k and the verdict are right, and how long the analysis takes.

python -m benchmarks.analysis [--parts NAME ...] [--trials N] [--seed N]
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
from sklearn import cluster, datasets, metrics

import kentroid
from benchmarks import shapes
from benchmarks.markdown import duration, heading, table, times

EXAMPLES = Path(__file__).parents[1] / "examples"


def seconds(function, repeats=3):
    """The quickest of a few calls, so that compiling and importing do not count."""
    spent = []
    for _ in range(repeats):
        began = time.perf_counter()
        function()
        spent.append(time.perf_counter() - began)
    return min(spent)


def blobs(n_rows, n_columns=10):
    return datasets.make_blobs(n_rows, n_columns, centers=8, random_state=0)


def mixtures(options):
    heading("Well-separated mixtures", "2 to 8 groups in 2 to 12 columns; k from 2 to 10.")

    def row(name, uneven):
        rng = np.random.default_rng(options.seed)
        tally = Counter()
        for _ in range(4 * options.trials):
            X, k = shapes.mixture(rng, uneven)
            choice = kentroid.choose_k(X, random_state=rng)
            tally["ours"] += choice.k == k and choice.verdict == "natural"
            for score, sign in ("silhouette", 1), ("calinski_harabasz", 1), ("davies_bouldin", -1):
                values = {k: sign * getattr(each, score) for k, each in choice.scores.items()}
                tally[score] += max(values, key=values.get) == k
        return [name, *(f"{count / (4 * options.trials):.1%}" for count in tally.values())]

    table(
        [
            "Groups",
            "Right k and natural",
            "Silhouette alone",
            "Calinski-Harabasz",
            "Davies-Bouldin",
        ],
        (row(*each) for each in [("alike", False), ("uneven in size, spread and spacing", True)]),
    )


def clouds(options):
    heading("Single clouds", "30 to 3,000 rows, 1 to 12 columns, standardised. None is natural.")
    rng = np.random.default_rng(options.seed)
    verdicts = ["natural", "stable", "unstable"]

    def rows():
        total = Counter()
        for kind in shapes.CLOUDS:
            tally = Counter(
                kentroid.choose_k(shapes.cloud(rng, kind), random_state=rng).verdict
                for _ in range(options.trials)
            )
            total += tally
            yield [kind, *(str(tally[verdict]) for verdict in verdicts)]
        yield ["all", *(f"{total[verdict] / total.total():.1%}" for verdict in verdicts)]

    table(["Cloud", *verdicts], rows())


def labelled_sets():
    for name in "iris", "wine", "breast_cancer", "digits":
        yield name, *getattr(datasets, f"load_{name}")(return_X_y=True)
    for name, label in ("penguins", "species"), ("haberman", "survival"):
        frame = pl.read_csv(EXAMPLES / f"{name}.csv", null_values="NA").drop("year", strict=False)
        frame = frame.drop_nulls(pl.selectors.numeric())
        yield name, frame.drop(label).select(pl.selectors.numeric()).to_numpy(), frame[label]


def public(options):
    heading(
        "Labelled public sets",
        "Standardised, except the digits' pixels; k from 2 to 15. "
        "Agreement is the adjusted Rand index between the classes and the clusters.",
    )

    def row(name, X, classes):
        X = X if name == "digits" else (X - X.mean(axis=0)) / X.std(axis=0)
        choice = kentroid.choose_k(X, range(2, 16), random_state=options.seed)
        labels = kentroid.KMeans(choice.k, random_state=options.seed).fit_predict(X)
        agreement = metrics.adjusted_rand_score(classes, labels)
        return [name, str(len(set(classes))), str(choice.k), choice.verdict, f"{agreement:.2f}"]

    table(
        ["Data", "Classes", "k", "Verdict", "Agreement"], (row(*each) for each in labelled_sets())
    )


def compare(name, ours, theirs):
    our_time, their_time = seconds(ours), seconds(theirs, repeats=1)
    return [name, duration(our_time), duration(their_time), times(their_time / our_time)]


def silhouette(_):
    heading("Silhouette", "Exact, on float64 rows in eight clusters.")

    def row(n_rows, n_columns, metric):
        X, labels = blobs(n_rows, n_columns)
        scores = []
        timing = compare(
            f"{n_rows:,} × {n_columns}, {metric}",
            lambda: scores.append(kentroid.silhouette_score(X, labels, metric)),
            lambda: scores.append(metrics.silhouette_score(X, labels, metric=metric)),
        )
        return [*timing, f"{np.ptp(scores):.0e}"]

    cases = [
        (300, 10, "euclidean"),
        (41_000, 10, "euclidean"),
        (15_000, 10, "manhattan"),
        (15_000, 100, "cosine"),
        (8_000, 784, "euclidean"),
        (4_000, 1_536, "euclidean"),
    ]
    table(["Data", "Kentroid", "scikit-learn", "Ratio", "Difference"], (row(*c) for c in cases))


def scikit_learn_sweep(X):
    for k in range(2, 11):
        labels = cluster.KMeans(k, random_state=0).fit_predict(X)
        metrics.calinski_harabasz_score(X, labels)
        metrics.davies_bouldin_score(X, labels)
        metrics.silhouette_score(X, labels, sample_size=min(len(X), 5_000), random_state=0)


def sweep(_):
    heading(
        "Choosing k",
        "Against a scikit-learn loop over k from 2 to 10 with the same three scores, both taking "
        "silhouettes on at most 5,000 rows. Kentroid also gives the verdict, which takes 20 more "
        "fits, and fits at most 20,000 rows.",
    )

    def row(n_rows):
        X, _ = blobs(n_rows)
        return compare(
            f"{n_rows:,} × 10",
            lambda: kentroid.choose_k(X, random_state=0),
            lambda: scikit_learn_sweep(X),
        )

    table(["Data", "Kentroid", "scikit-learn", "Ratio"], map(row, [300, 5_000, 20_000, 1_000_000]))


PARTS = {part.__name__: part for part in (mixtures, clouds, public, silhouette, sweep)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument("--trials", type=int, default=50, help="for each kind of cloud")
    parser.add_argument("--seed", type=int, default=2)
    arguments = parser.parse_args()
    for name in arguments.parts:
        PARTS[name](arguments)
