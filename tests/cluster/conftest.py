import pytest

from tests.support.cluster import Gateway, local_cluster


@pytest.fixture(scope="session")
def cluster():
    with local_cluster(2) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def _gateway(cluster, tmp_path_factory):
    gateway = Gateway(tmp_path_factory.mktemp("gateway"), cluster.scheduler_address, "--cluster-timeout-seconds", "2")
    try:
        yield gateway.start()
    finally:
        gateway.kill()


@pytest.fixture
def gateway(_gateway):
    """A server with two workers, whatever the test before did to them."""
    return _gateway.wait_for_workers(2)
