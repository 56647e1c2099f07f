"""Choosing a plan: model predictive control by sampling, with a limit on the chance of failure.

    minimise  E[Σₜ cost]   over plans for which   P(margin < 0 at some step) ≤ risk

A search finds whatever flatters it, so there are three guards.

- It finds the model's mistakes. So it keeps to the actions that were tried, a plan that the data leave open loses to
  any that they do not, and every path bears the model's measured errors and its doubt.
- It finds its own luck. So its best plans are proved on paths that it has not met, and only those are reported.
- Where nothing is safe, every plan's chance is 1. So plans are then compared by how deeply they fail.

## The files

    question    what is asked of a stream's outlook. Start here
    decision    from a search or candidates to one proved plan. It knows only a `World`
    scores      what a plan's paths come to: its cost, its risk and its depth of failure
    search      finds the plan with the least of an objective, and knows nothing else
    moves       how a search draws and edits plans of discrete or continuous actions
    world       a `World` on the horde's model
    misses      the errors that its paths bear
    constants   every number that can be tuned

## Sources

The first rounds are Rubinstein's cross-entropy method. A small chance is taken from the peaks over a threshold, after
Pickands, "Statistical Inference Using Extreme Order Statistics".
"""
