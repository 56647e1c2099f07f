"""A request's working memory is bounded, however much its transitions expand to."""

import math
import tracemalloc

import pytest

from tests.support.hordes import counter
from tests.support.stores import hosting

DENSE = counter() | {
    "signals": {"x": {"range": [-1, 1]}},
    "features": [{"kind": "rbf", "signals": ["x"], "centers": 50_000, "width": 0.5}],
}
CAMERA = counter() | {"signals": {"x": {}, "camera": {"size": 50_000, "missing": "hold"}}}


@pytest.mark.parametrize("spec", [DENSE, CAMERA], ids=["dense-features", "a-held-vector"])
def test_a_batch_takes_little_more_memory_than_a_step_and_so_does_its_entry(tmp_path, spec):
    with hosting(f"sqlite:///{tmp_path}/gvf.db") as registry:
        registry.create("robot", spec)
        runner = registry.horde("robot")

        def peak(count):
            request = {"transitions": [{"next_obs": {"x": math.sin(k)}} for k in range(count)]}
            tracemalloc.start()
            try:
                runner.call(lambda engine: engine.learn(request))
                return tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

        peak(20)
        before = runner.journal.position.size
        # All of its states at once would take 80 MB.
        assert peak(200) < 16 * 2**20
        assert runner.journal.position.size - before < 50_000
