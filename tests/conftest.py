from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


@pytest.fixture(scope="session")
def fixtures():
    return ROOT / "tests" / "data"


@pytest.fixture(scope="session")
def public_data():
    """Published tables that are not ours to redistribute."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the published tables are not beside this checkout, in ../shared/data")
    return folder
