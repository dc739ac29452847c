import shutil
from types import SimpleNamespace

import pytest
from toy_router import OLD, save_encoder, toy_rows, train_on, write_csv

import jeva


@pytest.fixture(scope="session")
def router(tmp_path_factory):
    """Tests must not change it."""
    folder = tmp_path_factory.mktemp("router")
    encoder = save_encoder(folder / "bert")
    rows = write_csv(folder / "rows.csv", toy_rows(OLD, 1200, seed=0))
    run = train_on(rows, folder / "run", **{"model.encoder": str(encoder)})
    jeva.export(run, folder / "model")
    later = write_csv(folder / "later.csv", toy_rows(OLD, 600, seed=1))
    return SimpleNamespace(encoder=encoder, rows=rows, later=later, run=run, model=folder / "model")


@pytest.fixture
def model(router, tmp_path):
    return shutil.copytree(router.model, tmp_path / "model")


@pytest.fixture
def elsewhere(monkeypatch, tmp_path):
    """As on a machine that has the export and has never seen its run."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another home"))
