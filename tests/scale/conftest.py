import pytest
from distributed import Client, LocalCluster

from kentroid.engine import opening
from kentroid.engine.parted import dask_rows


def _cluster():
    return LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )  # fmt: skip


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes, each under a nanny that restarts it."""
    with _cluster() as started:
        yield started


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2)
        yield connected


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a small matrix take the path of one that is larger than memory."""
    monkeypatch.setattr(opening, "FEWEST_BLOCK_CELLS", 6000)
    monkeypatch.setattr(dask_rows, "COMPUTED_CELLS", 6000)
    monkeypatch.setattr(dask_rows, "HELD_CELLS", 6000)
