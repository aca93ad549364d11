from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder `shared` beside the checkout, whose `data` holds footage that is not ours to ship."""
    if not (SHARED / "data").is_dir():
        pytest.skip(f"there is no test footage in {SHARED}")
    return SHARED
