import csv
import math

import numpy as np
import pytest
from example_data import CLASSROOM, EXAMPLES
from fitted import groups

from kentroid import textbook
from kentroid.analysis.study import Setting, run_study
from kentroid.cli.app import main


def test_a_study_finds_what_rescaling_changes():
    # Two groups by age, hidden in the raw data by an income that has none.
    X = np.c_[groups([[20], [60]])[:, 0], np.tile(np.linspace(0, 1e5, 60), 2)]
    study = run_study({"raw": X, "scaled": X / X.std(axis=0)}, range(2, 4), [2], 10, seed=0)
    assert study.variance_shares["raw"][1] > 0.99
    assert study.regrouped(Setting("scaled", 2, 2)) == pytest.approx(0.5, abs=0.02)
    assert list(study.outcomes[Setting("scaled", 2, 2)].labels) == [0] * 60 + [1] * 60


def test_runs_do_not_depend_on_the_units():
    study = run_study({"raw": CLASSROOM, "tiny": CLASSROOM / 2**20}, [2, 3], [1, math.inf], 8, 0)
    for setting, outcome in study.outcomes.items():
        raw = study.outcomes[setting._replace(scaling="raw")]
        assert [run.iterations for run in outcome.runs] == [run.iterations for run in raw.runs]
        assert study.regrouped(setting) == 0


def test_solutions_are_groupings_whatever_their_numbering():
    X = groups([(0, 0), (50, 0), (100, 0)], 10)
    study = run_study({"raw": X}, [2, 3, 4], [2], 30, seed=0)
    assert study.best_k("raw", 2) == 3
    outcome = study.outcomes[Setting("raw", 2, 3)]
    runs = [textbook.kmeans(X, 3, start=run.start, close_enough=0) for run in outcome.runs]
    groupings = [(run.labels[:, None] == run.labels).tobytes() for run in runs]
    best = groupings[np.argmin([run.cost for run in runs])]
    assert 1 < outcome.n_solutions == len(set(groupings))
    assert outcome.best_share == groupings.count(best) / 30
    assert outcome.iterations == np.mean([len(run.steps) for run in runs])
    assert all((run.steps[-1].labels == run.steps[-2].labels).all() for run in runs)


def command(*words, code=0):
    with pytest.raises(SystemExit) as stop:
        main(["study", *map(str, words)])
    assert stop.value.code == code


def test_the_command(tmp_path, capsys):
    words = EXAMPLES / "penguins.csv", "-k", "2-3", "--runs", 4, "--out", tmp_path
    command(*words)
    printed = capsys.readouterr()
    assert "72 runs on 342 rows of bill_length_mm" in printed.out
    assert "year" not in printed.out
    assert "left out for a missing cell: 2" in printed.err
    runs = list(csv.DictReader((tmp_path / "runs.csv").read_text().splitlines()))
    assert len(runs) == 72
    assert {run["norm"] for run in runs} == {"1", "2", "inf"}
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "The best k is 2" in page
    assert "<pre>kentroid study " in page
    command(*words, code=2)
    assert "--force" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-k", "1-3"], "from 2 up"),
        (["-k", "6-2"], "from 2 up"),
        (["-k", "2-999999999999"], "on 10 different, complete rows"),
        (["--norms", "3"], "some of 1, 2 and inf"),
    ],
)
def test_mistakes(words, message, tmp_path, capsys):
    command(EXAMPLES / "classroom.csv", *words, "--out", tmp_path / "out", code=2)
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
