import pytest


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


@pytest.fixture(scope="package")
def address(start_cluster):
    with start_cluster(2) as cluster:
        yield cluster.scheduler_address
