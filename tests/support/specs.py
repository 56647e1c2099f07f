from tests.support.hordes import counter


def many(count, **fields):
    """GVF `g{k}` has the cumulant k·x, and predicts its last one."""
    return counter(each={"k": list(range(count))}, name="g{k}", cumulant="{k} * x", **fields)


def with_a_runaway(spec):
    learner = {"kind": "td", "alpha": 50.0, "lambda": 0}
    return spec | {"gvfs": [*spec["gvfs"], {"name": "runaway", "cumulant": "x", "gamma": 0, "learner": learner}]}
