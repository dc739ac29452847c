import datasets
import pytest

from jeva.data.user_data import UserData, load_user_data

NAMES = datasets.ClassLabel(names=["cards", "loans"])


@pytest.mark.parametrize("name", ["acme/bank", "hub/acme/bank/default/train.parquet"])
def test_class_numbers_become_names_at_any_depth(tmp_path, monkeypatch, name):
    features = {"text": {"body": datasets.Value("string"), "kind": NAMES}, "label": datasets.List(NAMES)}
    rows = [{"text": {"body": "Both", "kind": 1}, "label": [0, 1]}]
    file = tmp_path / "hub/acme/bank/default/train.parquet"
    file.parent.mkdir(parents=True)
    datasets.Dataset.from_list(rows, datasets.Features(features)).to_parquet(file)
    monkeypatch.setenv("JEVA_DATA_DIR", str(tmp_path))
    (record,) = load_user_data(UserData(file=name)).records
    assert record.gold["label"].labels == ("cards", "loans")
    assert record.state == {"body": "Both", "kind": "loans"}
