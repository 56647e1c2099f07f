"""Four streams, with the weights that each learner's equations lead to."""

import json
from pathlib import Path

import numpy as np
import pytest

CASES = sorted(Path(__file__).parent.glob("*.json"))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_every_learner_reaches_its_weights(make_horde, path):
    case = json.loads(path.read_text())
    horde = make_horde(case["spec"])
    for request in case["requests"]:
        horde.send(request["transitions"], stream=request["stream"])
    for name in case["weights"]:
        want = np.array(case["weights"][name])
        np.testing.assert_allclose(horde.weights(name), want, rtol=0, atol=1e-9 * np.abs(want).max(), err_msg=name)
