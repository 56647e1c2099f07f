"""Thesis §12.2: search beside gradient descent on the input weights."""

from experiments.framework import Claim, Estimate, Result, Settings, ratio
from experiments.tasks.threshold_network import BLOCK, ThresholdNetwork, learning_curves

_BY_SIGN = {"alpha": 0.01, "slope": 2, "sign": True}
_SEARCHES = {
    "fixed": None,
    "gradient": {"rate": 0, "gradient": {"alpha": 0.2, "slope": 2, "sign": False}},
    "sign update": {"rate": 0, "gradient": _BY_SIGN},
    "sign update and search": {"rate": 1e-4, "decay": 0.999, "gradient": _BY_SIGN},
}


def run(settings: Settings) -> Result:
    runs, blocks = settings.pick((4, 25), (2, 1))
    learners = {name: {"count": 1000, "search": search} for name, search in _SEARCHES.items()}
    figure, final, table = learning_curves(ThresholdNetwork(units=500).errors(learners, runs, blocks))
    orders = [
        ("Gradient descent beats fixed features", "gradient", "fixed"),
        ("The sign update beats the plain gradient", "sign update", "gradient"),
        ("Search improves on the sign update", "sign update and search", "sign update"),
    ]
    claims = [Claim.less("§12.2", text, final[a], final[b]) for text, a, b in orders]
    left = ratio(final["sign update and search"], final["sign update"])
    claims.append(
        Claim.near("§12.2", "The share of the error that search removes", Estimate(1 - left.value, left.error), 0.13)
    )
    method = f"""Here gradient descent trains the features' input weights, with and without search. The "sign update"
        uses only the sign of a feature's output weight, where the plain gradient uses the weight itself. The task is to
        learn a function of 20 bits that is made by 500 hidden units, and the learner has 1,000 features. There are
        {runs} runs of {blocks * BLOCK:,} examples, and a comparison gives the difference in mean squared error over the
        last 50,000.

        The step sizes, the slope and the replacement rate were roughly tuned on a seed that these runs do not use. Our
        plain gradient works on threshold units, where the thesis's works on tanh units, and its step size was tuned at
        a slope of 1."""
    return Result("Search with gradient descent", method, figure, table, claims)
