"""Thesis §12.1: search beside the unsupervised adaptation of frequency and density."""

from experiments.framework import Claim, Result, Settings, ratio
from experiments.tasks.threshold_network import BLOCK, ThresholdNetwork, learning_curves

_TARGETS = {"frequency": 0.25, "density": 0.25}
_SEARCHES = {
    "fixed": None,
    "adaptation": {"rate": 0, "adapt": _TARGETS | {"protect": 0}},
    "search": {"rate": 1e-4, "decay": 0.999},
    "variation I": {"rate": 0, "decay": 0.999, "adapt": _TARGETS | {"protect": 0.6}},
    "variation II": {"rate": 1e-4, "decay": 0.999, "adapt": _TARGETS | {"protect": 0.6}},
}


def run(settings: Settings) -> Result:
    runs, blocks = settings.pick((8, 25), (2, 1))
    learners = {name: {"count": 200, "match": [0, 1], "search": search} for name, search in _SEARCHES.items()}
    task = ThresholdNetwork(units=100, match=(0.0, 1.0), ones=0.2)
    figure, final, table = learning_curves(task.errors(learners, runs, blocks))
    orders = [
        ("Adaptation beats fixed features", "adaptation", "fixed"),
        ("Protecting the most useful units (I) beats adapting them all", "variation I", "adaptation"),
        ("Also replacing the least useful (II) beats protection alone", "variation II", "variation I"),
        ("Variation II beats search alone", "variation II", "search"),
    ]
    claims = [Claim.less("§12.1", text, final[a], final[b]) for text, a, b in orders]
    as_well = ratio(final["variation I"], final["search"])
    claims.append(Claim.near("§12.1", "Variation I does as well as search alone: their ratio", as_well, 1.0))
    method = f"""Adaptation adjusts the features without looking at the target, so that they are active about as often
        as wanted. Variation I protects the most useful 60% of the features from adaptation. Variation II does the same,
        and also replaces the least useful features by search.

        The task is to learn a function of 20 bits, each of which is 1 with a chance of 0.2. The function is made by 100
        hidden units with random thresholds. The learner has 200 features, a number that the thesis does not give. There
        are {runs} runs of {blocks * BLOCK:,} examples, and a comparison gives the difference in mean squared error over
        the last 50,000. The adaptation's targets (0.25) and the replacement rate (0.0001) were each the best of three
        values, on a seed that these runs do not use."""
    return Result("Search with unsupervised learning", method, figure, table, claims)
