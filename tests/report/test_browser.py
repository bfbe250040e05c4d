"""The pages, opened in a real browser."""

import shutil

import numpy as np
import pytest
from fitted import columns_of, groups, partition_of
from playwright.sync_api import sync_playwright

from kentroid.analysis import Column
from kentroid.analysis.study import run_study
from kentroid.engine.runs import Record
from kentroid.report import Report, TraceStep, trace_page
from kentroid.report.study_report import study_page

MARKUP = "</script><b>"
X = groups(12 * np.eye(3, 4))


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs Chromium on the PATH, as in `apt-get install chromium`")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page at a phone's width, which must then cause no error and ask for no address."""
    page = browser.new_page(viewport={"width": 375, "height": 700})
    page.set_default_timeout(120_000)  # without a GPU, drawing in three dimensions is slow
    path, trouble = tmp_path / "page.html", []
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: request.url != path.as_uri() and trouble.append(request.url))

    def open_page(html):
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        assert page.locator(".plot").count() == page.locator(".plot .plot-container").count() > 0
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        return page

    yield open_page
    page.close()
    assert trouble == []


def test_the_report(visit):
    partition = partition_of(X, 3)
    columns = [
        Column(MARKUP, X[:, 0]),
        *columns_of(X)[1:],
        Column("kind", partition.labels, ["=1+1", MARKUP, "c" * 200], clustered=False),
    ]
    report = Report(
        partition,
        columns,
        title=MARKUP,
        history=[Record(1, 180, 900.0), Record(2, 0, 700.0)],
        row_names=lambda rows: [MARKUP] * len(rows),
        column_notes=[(MARKUP, "feature", MARKUP)],
        notes=[MARKUP],
        command=MARKUP,
    )
    page = visit(report.html())
    assert page.inner_text("h1") == "3 natural groups"
    assert page.inner_text("pre") == page.inner_text(".notes li") == MARKUP
    assert "=1+1" in page.inner_text(".cards")
    assert MARKUP not in report.summary_html()

    assert page.text_content("#map .xtitle").startswith("Component 1")
    page.select_option("select[name=x]", label=MARKUP)
    page.select_option("select[name=y]", label="kind")
    assert page.text_content("#map .xtitle") == MARKUP
    assert MARKUP in page.locator("#map .ytick").all_text_contents()
    drawn = page.evaluate("document.getElementById('map').data[0].x")
    assert drawn == pytest.approx(X[partition.labels == 0, 0], abs=0.01)


@pytest.mark.parametrize("n_columns", [1, 2, 4])
def test_the_trace(visit, n_columns):
    partition = partition_of(X[:, :n_columns], 3)
    dropped = np.vstack([partition.centers, np.full(n_columns, np.nan)])
    steps = [
        TraceStep(f"Step {i}", dropped + 1 / (i + 1), partition.labels, 30 - i, 9.0)
        for i in range(30)
    ]
    page = visit(
        trace_page(partition.X, [MARKUP] * n_columns, steps, "blobs.csv", "kentroid trace")
    )
    captions = page.locator(".steps figcaption b").all_inner_texts()
    assert (len(captions), captions[:2], captions[-1]) == (12, ["Step 0", "Step 1"], "Step 29")


def test_the_study(visit):
    study = run_study({"raw": X, "equal variance": X / X.std(axis=0)}, [2, 3, 4], [1, 2], 5, seed=0)
    page = visit(study_page(study, [MARKUP] * 4, "blobs.csv", "kentroid study"))
    assert page.inner_text(".answers li").startswith("The best k is 3")
