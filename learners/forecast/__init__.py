"""The forecaster: the default on-policy learner of a discounted sum, of a value at a horizon, and of a chance.

The idea
--------
A question has a *subject*, whose present value in the units of the answer is its *level* x. For a value that is the
reading. For a sum it is R/(1 − γ): the return, were this step repeated for ever. For a chance it is the condition's
*margin*, which is above 0 where the condition holds. The forecaster predicts the *change* y from the level to the
outcome, so it needs no units or offsets, and its first answer, the level itself, is already a fair one.

No one method suits all signals, so seven *experts* each forecast y, and the answer is a mixture of them:

    level       0
    centre      the best constant − x
    features    a baseline + θᵀφ, where θ is learned by TD(λ) for a sum, and by gradient steps otherwise
    average     a running average of x over the horizon − x
    small fit   wᵀu, a ridge regression on a few averages of x
    own fit     the same, on all of x's recent past
    full fit    the same, with θᵀφ and up to six other signals, the *covariates*

    answer = x + Σₖ mₖ·expertₖ + the stream's bias

With a weight ω for each past state, which is less in a storm, and sums that fade:

    w minimises Σω(y − wᵀu)² + a ridge
    m minimises Σω(y − Σₖ mₖ·expertₖ)², with each mₖ ≥ 0 and Σₖ mₖ = 1

That is the *plain* forecast. Where the subject has a rhythm or a driver, a second stage of the same shape refines it
(`seasonal`), from profiles that all of the subject's horizons share (`rhythms`).

For a chance, y is the change to the largest margin within the horizon, and a logistic regression turns its forecast
into a probability. Time is counted in horizons, and a step's *pace* is the share of a horizon that it took.

One step
--------
1. The subject is read and screened. A wild jump is held out, and one that lasts restarts the history (`reading`).
2. For a sum, TD(λ) takes its step (`learner`).
3. The state that the step left may join a queue, to wait for its outcome (`queues`).
4. The new level and the covariates join the stream's history, which gives the inputs u (`inputs`, `covariates`).
5. The experts are mixed. While a naive forecast is doing far better, that stands in (`fallback`). The result is kept
   near the range seen so far (`answering`).
6. The second stage has its say, and the answer gets its limits and its interval (`refining`).
7. Each waiting state whose outcome is now known teaches the regressions, the mixture and the rest (`settling`).

Every 256 steps, `review` looks for a change of scale and for better covariates.

An example
----------
A tank reads 50 and is asked for its value in 10 steps. Its average is 48, so that expert says −2, and the own fit has
seen it rising and says +3. With weights of 0.1 and 0.9 on those two, the answer is 50 − 0.2 + 2.7 = 52.5. Ten steps
later it reads 53. So y was 3: the regressions get the sample (u, 3), and weight moves from the average to the fit.

The files
---------
    learner     the `Learner` classes, and the arrays that they declare
    tables      the records in those arrays
    vectors     what each place means among the inputs and the experts. `seasonal_vectors` is the second stage's
    constants   all that can be tuned, and why it is there
    reading     the first pass over a chunk, which is step 1. `channels` follows one signal for it
    step        the second pass, which is steps 3 to 7. Read this first
    updates     what the first stage learns from an outcome
    subjects    how a bank's GVFs share the rhythms. `on_demand` has their arrays, and `respec` a change of spec
    spread      the interval
    naive       whether a naive forecast is doing better
    silences    what that makes of a stream that falls silent
    outages     what the history does while the subject's sensor is dead
    reliance    whether an answer rests on a signal that is at fault
    chances     from a margin to a probability
    features    θ at a hard horizon
    ridge, mixture, logistic    the three solvers

The forecaster improves in place. A field that is added to a record starts at its initial value in a stored horde. To
rename, reshape or remove one takes a migration: see `gvf.migrations`.

Sources
-------
TD learns from a cumulant less its centre, after Naik, Wan, Tomar and Sutton, "Reward centering". The regressions
predict less for novel inputs, as the Vovk–Azoury–Warmuth forecaster does, and a CUSUM test sets off the fallback.
"""
