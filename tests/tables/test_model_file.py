import json
import pickle
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import kentroid
from kentroid.clustering import model_file
from kentroid.engine.errors import InputError

# Saved by the first release. Never regenerate it: every later release must still read it.
FORMAT_1 = Path(__file__).with_name("model-format-1.json")
NEW_ROWS = {
    "island": ["Biscoe", "Dream", "Torgersen", None],
    "bill_length_mm": [48, 50, 38, None],
    "body_mass_g": [5200, 3700, None, None],
}


def load(tmp_path, document):
    (tmp_path / "model.json").write_text(json.dumps(document))
    return kentroid.load(tmp_path)


def test_format_1_still_opens():
    model = kentroid.load(FORMAT_1)
    assert model.predict(NEW_ROWS).tolist() == [1, 2, 0, -1]
    assert model.center_table["island"].to_list()[1:] == ["Biscoe", "Dream"]


def test_saving_loses_nothing(tmp_path):
    result = kentroid.cluster(NEW_ROWS, k=2, columns=list(NEW_ROWS), metric="manhattan")
    result.save(tmp_path / "saved.json")
    model = kentroid.load(tmp_path / "saved.json")
    assert (model.roles, model.encoder) == (result.roles, result.model.encoder)
    assert model.scaled_centers.tolist() == result.model.scaled_centers.tolist()
    assert model.predict(NEW_ROWS).tolist() == result.labels.tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "Upgrade"),
        ({"format": "1"}, "wrong type"),
        ({"metric": "taxi"}, "'taxi'"),
        ({"scaled_centers": [[1, 2]]}, "rows of 5 finite numbers"),
        ({"centers": [[float("nan")] * 5] * 3}, "finite"),
        ({"features": [{"name": "x", "offset": 0, "spread": 0}]}, "positive"),
        ({"features": [{"name": "x", "offset": 0, "spread": 1, "missing": [[]]}]}, "list codes"),
        ({"centers": [[]] * 70_000}, "limit is 65,536"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, json.loads(FORMAT_1.read_text()) | change)


@pytest.mark.parametrize("content", [b"", pickle.dumps({}), b"[" * 100_000], ids=len)
def test_what_is_not_json_is_refused(tmp_path, content):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(InputError, match="not JSON"):
        kentroid.load(tmp_path)


def test_a_huge_file_is_refused_unread(monkeypatch):
    monkeypatch.setattr(model_file, "MAX_MODEL_BYTES", 100)
    with pytest.raises(InputError, match="limit is 100"):
        kentroid.load(FORMAT_1)


ODD_VALUES = [None, True, -1, 0, 1e308, 5e-324, 10**400, "", "\ud800", "island", [], [[]], {}]


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data(), st.sampled_from(ODD_VALUES))
def test_any_one_change_still_predicts_or_is_refused(tmp_path, data, value):
    holder = document = json.loads(FORMAT_1.read_text())
    while True:
        key = data.draw(st.sampled_from([*holder] if type(holder) is dict else range(len(holder))))
        if not isinstance(holder[key], dict | list) or data.draw(st.integers(0, 4)) == 4:
            break
        holder = holder[key]
    holder[key] = value
    try:
        labels = load(tmp_path, document).predict(NEW_ROWS | {"island": [None] * 4})
    except InputError:
        return
    assert set(labels[:3]) <= {0, 1, 2}
