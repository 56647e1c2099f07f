"""Thesis §11.3: search through generate and test, against fixed random features."""

from typing import Any

from experiments.framework import Claim, Result, Settings, mean
from experiments.tasks.threshold_network import BLOCK, ThresholdNetwork, learning_curves

_SEARCH = {"rate": 1 / 200, "every": 10, "decay": 0.99}
_TESTERS = ("magnitude", "trace", "step-size")
# From an independent implementation, over 5 runs of 1,000,000 examples. The thesis gives curves and no numbers.
_REFERENCE = {
    "100 fixed": 2.40,
    "1,000 fixed": 1.80,
    "10,000 fixed": 1.59,
    "100, magnitude": 1.79,
    "1,000, magnitude": 1.37,
}


def run(settings: Settings) -> Result:
    runs, blocks = settings.pick((4, 100), (2, 1))
    learners: dict[str, dict[str, Any]] = {f"{count:,} fixed": {"count": count} for count in (100, 1000, 10_000)}
    for count in (100, 1000):
        learners |= {f"{count:,}, {name}": {"count": count, "search": _SEARCH | {"tester": name}} for name in _TESTERS}
    figure, final, table = learning_curves(ThresholdNetwork().errors(learners, runs, blocks))
    orders = [
        ("§11.2", "1,000 fixed features beat 100", "1,000 fixed", "100 fixed"),
        ("§11.2", "10,000 fixed features beat 1,000", "10,000 fixed", "1,000 fixed"),
        ("§11.3", "Search with 100 features beats 100 fixed ones", "100, magnitude", "100 fixed"),
        ("§11.3", "Search with 1,000 features beats 10,000 fixed ones", "1,000, magnitude", "10,000 fixed"),
    ]
    for size in ("100", "1,000"):
        orders += [
            ("§11.3", f"With {size}, the {a} tester beats the {b} tester", f"{size}, {a}", f"{size}, {b}")
            for a, b in (("trace", "magnitude"), ("step-size", "magnitude"), ("step-size", "trace"))
        ]
    claims = [Claim.less(source, text, final[a], final[b]) for source, text, a, b in orders]
    claims += [Claim.near("§11.3", f"Error of {name}", mean(final[name]), value) for name, value in _REFERENCE.items()]
    method = f"""[Feature search](feature-search.md) keeps replacing the least useful of a set of random features, and a
        "tester" judges which those are. Here it is compared with fixed random features. The task is to learn a function
        of 20 random bits, which is made by 20 hidden threshold units and has noise of variance 1.

        There are {runs} runs of {blocks * BLOCK:,} examples. The error is the mean squared error over the last 50,000,
        and a comparison gives the difference between two errors. A number such as "100" in a claim is the number of
        features. The reference errors come from an independent implementation, on other hidden networks.

        Search replaces one feature in 200 for each example. It does so in one round every 10 examples, where the thesis
        has a round after each. The thesis's 100,000 and 1,000,000 fixed features are not run. Our step-size tester has
        three guards that the thesis's lacks."""
    return Result("Generate and test", method, figure, table, claims)
