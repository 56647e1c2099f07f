"""The learner `dyna-v1`, which answers what would happen under a policy that is not the one being followed.

## The idea

It follows the policy in the horde's model (`gvf.learners.model`), from states that really occurred. Each such *rollout*
gives an imagined return, from the GVF's cumulants C and discounts γ:

    G = C₁ + γ₁·C₂ + γ₁·γ₂·C₃ + …

A regression then fits those returns as a function of the standardised state z where each began, so that an answer costs
one weighted sum. The cᵢ are states picked to cover the data, and k is a kernel:

    answer = θᵀ[1, z, k(z, c₁), …, k(z, cₙ)]

Nothing bootstraps and nothing is weighted by importance ratios, so nothing can diverge. But the policy is never really
followed, so no outcome ever scores an answer. Intervals and trust come from evidence that the fit gathers instead.

## One fit, from start to end

The what-ifs are a client of the model, so they are fitted in its thread, just after it, and are served with it.

1. Before the model is fitted, `fit` tells it which values the questions and their policies read.
2. `states` standardises the columns that the model uses, with what is recalled of the past. Centres are picked there.
3. GVFs with one policy and a like horizon are a `RolloutGroup`. For each, `actors` turns the policy into an actor, and
   `rollouts` imagines as many returns as there is time for. Some have a twin, which shows the model's doubt.
4. `rollouts` also *replays* real stretches: it imagines the returns of the logged actions, to set beside the real ones.
5. `regression` fits the imagined returns. If that recalls the past, a *bare* one is fitted for streams that have none.
6. `evidence` estimates the error. The first centres divide the states into *cells*, and for each cell the rules of
   `scoring.intervals` and `scoring.trust` turn the evidence into an interval and a doubt.
7. All that goes into the `tables`, from which `answers` serves each step until the next fit.

## The files

    learner     what the engine calls at each step. Start here
    spec        what a fit is told of the questions and the policies
    constants   every number that can be tuned
    fit         one fit, top to bottom
    states, actors, rollouts, regression, evidence        its stages, as above
    tables      what it leaves
    answers     from those to the answer in a state
    reliance    the same where a reading is at fault
    futures     the doubt of an answer that a stream's `future` would change

## Sources

The idea is Sutton's Dyna ("Integrated architectures for learning, planning, and reacting based on approximating dynamic
programming"). The centres are picked by k-means++ seeding, and the penalty by generalised cross-validation.
"""
