"""The papers' learners. Each class's docstring has its equations, and its `reference` is the same in plain numpy.

    td              TD(λ)
    emphatic        Emphatic TD(λ)
    gradient_td     GTD(λ) and TDRC
    true_online     True online TD(λ) and GTD(λ), U-TO-TD(λ), WIS-TD(λ) and WIS-TO-GTD(λ)
    usage_td        U-TD(λ) and WIS-GTD(λ). `usage` has their step sizes
    lstd            LSTD(λ), LSTD-TO(λ) and WIS-LSTD(λ)
    monte_carlo     OIS-LS, WIS-LS and their discounting-aware forms
    action_values   ABQ(ζ), AB-Trace(ζ), GQ(λ), Tree Backup and Retrace
    autostep        TD(λ) with a learned step size for each feature
    estimators      the importance-sampling estimators of a policy's value
    key_matrix      whether a learner's expected update is stable

The rest is how they run. `learner` is their base, the two `*_bank` modules and `least_squares` drive the compiled
`kernels`, with the help of `kernel_call` and `pending`. `own` runs a user's function, and `holding` lets a default
learner have TD(λ) as a part.
"""
