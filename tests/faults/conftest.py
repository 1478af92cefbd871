from functools import partial

import pytest

from tests.faults import cluster as clusters
from tests.faults.race import Race, upload


@pytest.fixture(scope="package")
def shared_cluster(tmp_path_factory):
    with clusters.standard(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="package")
def dataset(shared_cluster):
    return upload(shared_cluster)


@pytest.fixture(scope="package")
def undisturbed(shared_cluster, dataset):
    return Race(shared_cluster, dataset).finish()


@pytest.fixture
def cluster(shared_cluster, undisturbed):
    """As good as new, whatever the test before has left behind."""
    clusters.restore(shared_cluster)
    with shared_cluster.client() as client:
        for job in client.jobs():
            client.delete(job)
    shared_cluster.gate.open()
    return shared_cluster


@pytest.fixture
def start_race(cluster, dataset):
    return partial(Race, cluster, dataset)
