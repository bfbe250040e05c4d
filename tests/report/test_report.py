import numpy as np
import pytest
from fitted import columns_of, groups, partition_of

from kentroid.analysis import Column
from kentroid.report import Report
from kentroid.report.style import number, percent

BLOBS = groups(12 * np.eye(3, 4))
GAPPY = np.where(np.random.default_rng(0).random(BLOBS.shape) < 0.3, np.nan, BLOBS)
CASES = {
    "gaps": (GAPPY, 3, {}),
    "weights": (BLOBS, 3, {"weights": np.arange(180.0) % 4}),
    "manhattan": (GAPPY, 3, {"metric": "manhattan"}),
    "chebyshev": (BLOBS, 3, {"metric": "chebyshev"}),
    "cosine": (BLOBS, 3, {"metric": "cosine"}),
    "correlation": (BLOBS, 3, {"metric": "correlation"}),
    "hamming": ((BLOBS > 1).astype(float), 3, {"metric": "hamming"}),
    "float32": (BLOBS.astype(np.float32), 3, {}),
    "one column": (BLOBS[:, :1], 2, {}),
    "a constant column": (BLOBS * [1, 1, 1, 0], 3, {}),
    "one cluster": (BLOBS, 1, {}),
    "one row": (BLOBS[:1], 1, {}),
    "a cluster for each row": (BLOBS[:2], 2, {}),
    "identical rows": (np.ones((5, 3)), 1, {}),
    "many clusters": (BLOBS, 60, {}),
    "wide": (groups(np.eye(2, 600), 10), 2, {}),
    "huge values": (BLOBS * 1e100, 3, {}),
    "tiny values": (BLOBS * 1e-100, 3, {}),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", CASES)
def test_any_fit_gets_a_report(case):
    X, k, options = CASES[case]
    report = Report(partition_of(X, k, **options), columns_of(X))
    text = report.html().split("<main>")[1].split("</main>")[0]
    assert text.count('<article class="card"') == min(k, 40)
    assert "nan" not in text.lower().split()
    assert report.judgement.headline in report.summary_html()


def test_a_large_report_is_small_and_says_what_it_sampled():
    X = groups(12 * np.eye(3, 60), 12_000)
    page = Report(partition_of(X, 3), columns_of(X), row_names=lambda rows: ["é" * 99] * len(rows))
    html = page.html()
    assert len(html.encode()) < 8e6
    assert "rows is drawn" in html
    assert "tested on a sample of" in html


def test_figures_are_named_and_hold_the_rows():
    figures = Report(partition_of(BLOBS, 3), columns_of(BLOBS)).figures()
    assert {"profile", "importance", "map", "scatter3d", "silhouette_by_k"} <= set(figures)
    assert [len(trace.x) for trace in figures["map"].data] == [60, 60, 60, 3]


def test_two_columns_are_drawn_as_they_are():
    X = groups([(0, 0), (9, 3)], [70, 50])
    columns = [Column("age", 10 * X[:, 0]), Column("height", X[:, 1])]
    figure = Report(partition_of(X, 2), columns).figures()["map"]
    assert figure.layout.xaxis.title.text == "age"
    assert figure.data[0].x == pytest.approx(10 * X[:70, 0], abs=0.01)


def test_components_are_the_principal_ones():
    X = np.random.default_rng(0).normal(size=(300, 40)) * np.r_[9, 5, np.ones(38)]
    figure = Report(partition_of(X, 1), columns_of(X)).figures()["map"]
    left, lengths, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    assert np.abs(figure.data[0].y) == pytest.approx(np.abs(left[:, 1] * lengths[1]), abs=0.01)


@pytest.mark.parametrize(
    ("value", "spread", "text"),
    [
        (4201.75, 800, "4,202"),
        (0.012345, 0.01, "0.0123"),
        (-17.15001, 2, "−17.2"),
        (1000.0004, 0.001, "1,000.0004"),
        (1e-17, 1, "0"),
        (2.5e20, 1e20, "2.50e+20"),
        (np.nan, 1, "–"),
    ],
)
def test_numbers_show_the_digits_that_matter(value, spread, text):
    assert number(value, spread) == text


def test_only_none_and_all_round_to_0_and_100_percent():
    assert [percent(share) for share in (0, 0.001, 0.999, 1)] == ["0%", "<1%", ">99%", "100%"]
