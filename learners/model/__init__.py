"""A horde's model: a simulator of how the signals move under the actions, learned from the latest steps.

## The idea

A sensor seldom shows all that matters, so the model works on a *state* s: an observation, the action about to be taken,
and running sums of the recent past. The readings x in it move by a smooth map f, plus what f cannot explain:

    x′ = x + f(s) + eⱼ        eⱼ = (x′ⱼ − xⱼ) − f(sⱼ)

f is a sparse regression. The residual eⱼ is that of a real step j, drawn from the leaf that s falls into in a
regression tree. So noise, walls and rare events come as they really did, while f carries a step beyond the states seen.
There are eight such models, the *members* of an ensemble. Each f is fitted to a different half of the steps, so where
the members disagree, the data have not settled the matter.

Say that a tank's level is 2.0 with the valve open, and f gives +0.3. In the leaf of that state, real steps missed f by
−0.1, 0.0 and +0.1, so a path goes on to 2.2, 2.3 or 2.4. Just below the brim at 3.0, the leaf has only steps that
overflowed, whose residuals cancel f, so the paths stay at the brim.

Running sums cannot hold a dead time or a resonance. So the ensemble has a rival, the regression on true lags in `lags`,
and each reading is served by whichever replays held-out stretches better. A path then carries its past beside its
state.

## Trust

One question decides whether the data can tell what some actions do: could another model that fits them as well give
another answer? A path may have *twins*, which meet its noise under such models. How far they stray is the doubt, for
what-ifs and for plans alike.

## Using it

`Model.simulator()` gives the fit that is in use, or None before the first. A fit never changes, so any thread may step
it. This follows a list of actions on one path from each of some stored rows, and gives [steps, paths, values]:

    simulator = model.simulator()
    paths = simulator.paths(simulator.origins(rows), rng)
    values = np.array([step.after for step in roll(simulator, paths, plan(actions), len(actions), rng)])

`Model.outlook` does so from a stream's latest state, and adds bands and trust. A `Client` says which values it needs,
and is fitted and served together with the model.

## One fit, from start to end

1. `schedule` says when a fit starts and when it takes over. In between it runs in a thread, on a copy of the `rows`.
2. `experience` screens the rows for faults, rebuilds each one's state, and deals them into folds.
3. `relevance` finds the signals that bear on what the clients read.
4. `selection` fits the lag regression, with `traits` if streams are unlike. It chooses which sorts of terms f may have,
   how deep the trees grow, and who serves each reading. `changes` drops the rows from before the plant last changed.
   Both try each choice on a small ensemble, one of the `pilots`.
5. `noise` tells the plant's noise, which adds up, from a sensor's, which does not.
6. `ensemble` fits the members. In a second ensemble the trees see only a half too, so the rest can test it.
7. `monitor` gets ready to notice a stream that is unlike the model, `bands` measures the errors of plans, `tried`
   bounds the actions that may be chosen, and each client fits what it needs from the `simulator`.

A fit is a pure function of the rows, so a checkpoint need only hold those. It calls no BLAS, whose sums depend on the
number of threads.

## The files

    model       what the horde holds: the rows, the schedule and the fit in use. Start here
    spec        what the model is told of the horde's spec
    blueprint   its arrays, and its memory
    respec      carries them over to a new spec
    constants   every number that can be tuned
    states      the columns of a state, and how a state moves on
    rows        the ring of stored steps
    admission   which streams' steps go into it
    past        each stream's own latest steps
    schedule    when fits start and take over
    jobs        runs a fit in a thread
    monitor     notices between fits that a stream is unlike the model
    sentry      looks at every step, and calls for the monitor when one goes amiss

    fit         one fit, top to bottom
    experience, relevance, selection, traits, changes, pilots, noise, bands, tried        its stages, as above
    training    the readings to be predicted, and what each is like
    structure   what `selection` chooses
    ensemble    the members, and how they draw a step
    regression  the smooth map f
    trees       randomised regression trees
    algebra     least squares in plain loops
    lags/       the regression on true lags, and the doubt

    simulator   a fitted model, which also draws the ends of episodes
    paths       where rollouts begin, and where they have got to
    roll        the one rollout loop
    journey     follows plans from a stream's latest state, and judges them
    roughness   fits the errors of the whole log to a plan and its stream
    outlook     from plans to curves, bands and trust

## Sources

The terms of f are chosen by Efroymson's stepwise regression, with the sweep operator. Drawing real residuals is the
residual bootstrap. The test for a change is a cumulative sum, after Page.
"""
