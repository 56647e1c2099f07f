"""The lag regression: each reading's next change as a weighted sum of terms of the signals' and actions' true pasts.
That is a polynomial NARX model.

    x′ = x + wᵀφ(z₀, z₁, … z₂₅₅)        zₖ is what was known k steps ago

It serves the readings that it replays better than the ensemble does, which are those with a dead time, a hidden lag or
a resonance. For all readings, whoever serves them, it gives the *doubt*: how other weights that fit the data as well
would change a step.

    channels     what it reads, and the tape on which runs lie side by side
    inputs       which channels each output reads, and after what dead time
    drives       which outputs stand still unless they are driven
    library      every term that might be used
    terms        their form, and the kernel that computes them along a tape
    rings        the kernels that compute them along many paths at once
    cholesky     least squares from sums
    problem      the rows and their sums, by fold
    rivals       chooses among nested sets of terms, by replaying held-out stretches
    refinement   fits the winner to errors over many steps
    doubt        draws other weights that fit as well
    leans        where its errors lean one way, which adds to the doubt
    pace         how fast a driven output's errors grow
    scales       where any other is noisier than usual
    overlap      finds where an action was never taken
    served       the result, as a simulator uses it
"""
