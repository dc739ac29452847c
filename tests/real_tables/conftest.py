import pytest
from toy_router import save_encoder

from jeva.data.user_data import load_user_data, user_data_from


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return str(save_encoder(tmp_path_factory.mktemp("encoder") / "bert"))


@pytest.fixture
def read(tmp_path):
    def read(content, name="sheet.csv", **flags):
        if isinstance(content, str):
            (tmp_path / name).write_text(content, encoding="utf-8")
        return load_user_data(user_data_from(tmp_path / name if isinstance(content, str) else content, flags))

    return read
