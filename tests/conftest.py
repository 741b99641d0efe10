import shutil
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if (path := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("chromium is not on PATH")
    flags = "--disable-gpu", "--disable-background-networking", "--disable-component-update"
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=flags)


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


@pytest.fixture(scope="session")
def start_cluster():
    """Starts worker processes. Every port, the unused dashboards' too, is on loopback."""
    distributed = pytest.importorskip("distributed")
    return lambda workers: distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
    )


@pytest.fixture(scope="session")
def address(start_cluster):
    with start_cluster(2) as cluster:
        yield cluster.scheduler_address
