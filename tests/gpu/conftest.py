import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def only_from_its_script():
    if os.environ.get("TRITON_INTERPRET") != "1":
        pytest.skip("slow, and it changes torch for its whole process: run scripts/test_kernels.sh")
