"""Questions about a signal that wraps."""

import numpy as np
import pytest

import gvf

SIGNALS = {"heading": {"range": [0, 360], "wraps": True}}


@pytest.mark.parametrize("ask", [{"value": "heading", "in": 5}, {"average": "obs['heading']", "over": 5}], ids=str)
def test_a_heading_on_the_seam_is_scored_as_one_away_from_it(ask):
    found = []
    for centre in (0, 180):
        horde = gvf.Horde({"signals": SIGNALS, "gvfs": [{"name": "q", "ask": ask}]})
        horde.send([{"next_obs": {"heading": h % 360}} for h in np.random.default_rng(0).normal(centre, 2, 1500)])
        answer, stats = horde.predictions(detail=True)["q"], horde.gvf("q")["stats"]
        assert abs((answer["value"] - centre + 180) % 360 - 180) < 1
        found.append(
            [answer["high"] - answer["low"], stats["prediction_error"], stats["return_std"], stats["coverage"]]
        )
    assert found[0] == pytest.approx(found[1], rel=0.1)


@pytest.mark.parametrize("kind", ["td", "blend-v1"])
def test_a_learner_that_would_average_across_the_seam_is_refused(kind):
    question = {"name": "q", "ask": {"average": "heading", "over": 5}, "learner": {"kind": kind}}
    with pytest.raises(gvf.InvalidInput, match="wraps"):
        gvf.Horde({"signals": SIGNALS, "gvfs": [question]})
