"""ABQ(ζ) against GQ(λ) on two states. Mahmood's thesis, §8.4 and §8.6, Figures 8.3 and 8.4."""

from itertools import product

import numpy as np
from matplotlib.figure import Figure

from experiments.framework import Claim, Estimate, Result, Settings, band, grid, mean, panels
from experiments.framework.results import Row
from experiments.mdp_sweeps import ActionSweep, bootstrapping, psi_bounds
from experiments.tasks.small_mdps import left_and_right
from gvf.learners.kernel import Floats
from gvf.learners.linear.key_matrix import chain_moments

TASK = left_and_right()
STEP_SIZES = (0.001, 0.005, 0.01)
LEVELS = tuple(k / 10 for k in range(11))
"""Of λ or ζ."""
LEARNERS = {
    "GQ": grid("gq", alpha=STEP_SIZES, beta=STEP_SIZES, lam=LEVELS),
    "ABQ": grid("abq", alpha=STEP_SIZES, beta=STEP_SIZES, zeta=LEVELS, **psi_bounds(TASK.target, TASK.behavior)),
}
_PAIRS = list(product(STEP_SIZES, STEP_SIZES))
_BLOWN_UP = 2.0
_FEATURES = np.repeat(TASK.features, 2, axis=0)


def run(settings: Settings) -> Result:
    runs, steps = settings.pick((50, 10_000), (3, 1000))
    errors = _measure(runs, steps)
    limits = {name: normalised_error(np.array(solutions(name))) for name in LEARNERS}
    method = f"""ABQ(ζ) learns action values off-policy with no importance ratios in its trace, where GQ(λ) uses them. ζ
        plays the part of λ. The task has two states, one feature, and importance ratios of up to 9. The two actions
        share that feature's weight. A horde gives each action its own weights, so this experiment ties them together.

        The error is the normalised mean squared error of the action values, over the second half of {steps:,} steps.
        The step sizes α and β each take the values {STEP_SIZES}. There are {runs} runs, where the thesis has 100.

        GQ's mean error comes from a few huge errors, so its standard error is as large as the mean. The claims
        therefore also compare how often the learners blow up, as a share of all runs and step sizes. To blow up is to
        have an error above {_BLOWN_UP:g}, where a weight of 0 has an error of 1."""
    table: list[Row] = [
        {
            "Learner": name,
            "α": alpha,
            "β": beta,
            **{
                f"λ or ζ = {level}": mean(errors[name][:, pair, LEVELS.index(level)]) for level in (0, 0.5, 0.6, 0.8, 1)
            },
        }
        for name in LEARNERS
        for pair, (alpha, beta) in enumerate(_PAIRS)
    ]
    return Result("ABQ and GQ on two states", method, _figure(errors, limits), table, _claims(errors, limits))


def solutions(name: str) -> list[float]:
    """The weight at which the expected update rests, for each level. 8.16–8.17."""
    weights = []
    for learner in LEARNERS[name][: len(LEVELS)]:
        lam = bootstrapping(TASK, learner)
        chain = TASK.pairs(_FEATURES, lam)
        paid = (chain.visits * TASK.action_values(lam).ravel()) @ chain.features
        weights.append(float((paid / chain_moments(chain).key).item()))
    return weights


def normalised_error(weights: Floats) -> Floats:
    """‖Φθ − q‖² over ‖q‖², both weighted by the behaviour's visits, for each θ."""
    visits, values = TASK.pairs(_FEATURES, 0).visits, TASK.action_values().ravel()
    return np.asarray(np.square(weights[..., None] * _FEATURES[:, 0] - values) @ visits / (visits @ values**2))


def _measure(runs: int, steps: int) -> dict[str, Floats]:
    """[run, pair of step sizes, level] for each learner."""
    errors = {name: np.empty((runs, len(_PAIRS), len(LEVELS))) for name in LEARNERS}
    for seed in range(runs):
        walk = TASK.walk(steps, np.random.default_rng(seed))
        for name, learners in LEARNERS.items():
            sweep = ActionSweep(learners, 1, TASK.target, TASK.behavior)
            sweep.tie_actions()
            weights = sweep.follow(TASK, walk)[steps // 2 :, 0, 0]
            errors[name][seed].flat = normalised_error(weights).mean(axis=0)
    return errors


def _claims(errors: dict[str, Floats], limits: dict[str, Floats]) -> list[Claim]:
    gq, abq = errors["GQ"], errors["ABQ"]
    half, knee, slowest = LEVELS.index(0.5), LEVELS.index(0.6), len(STEP_SIZES)
    blown = {name: (each > _BLOWN_UP).mean(axis=1) for name, each in errors.items()}
    gains = {name: limit[0] - limit[-1] for name, limit in limits.items()}
    return [
        Claim.above(
            "§8.4",
            "ABQ(1)'s solution has over half of what λ = 1 gains over λ = 0 (its share)",
            Estimate(float(gains["ABQ"] / gains["GQ"])),
            0.5,
        ),
        Claim.less(
            "§8.6", "ABQ's error falls from ζ = 0 to 0.5 (mean of all step sizes)", *abq.mean(axis=1).T[[half, 0]]
        ),
        Claim.less("§8.6", "GQ's error is lower at λ = 0.6 than at 1 (the same mean)", *gq.mean(axis=1).T[[knee, -1]]),
        Claim.less("§8.6", "GQ blows up less often at λ = 0.6 than at 1", *blown["GQ"].T[[knee, -1]]),
        Claim.less("§8.6", "ABQ(1) blows up less often than GQ(1)", blown["ABQ"][:, -1], blown["GQ"][:, -1]),
        Claim.less(
            "§8.6", "At α = 0.001, GQ's best is below ABQ's best", _best(gq[:, :slowest]), _best(abq[:, :slowest])
        ),
    ]


def _best(errors: Floats) -> Floats:
    """Each run's error at the setting whose mean is lowest."""
    columns = errors.reshape(len(errors), -1)
    return columns[:, columns.mean(axis=0).argmin()]


def _figure(errors: dict[str, Floats], limits: dict[str, Floats]) -> Figure:
    figure, (exact, typical, *learned) = panels(2, 2)
    for axes, name in zip(learned, LEARNERS, strict=True):
        exact.plot(LEVELS, limits[name], label=name)
        typical.plot(LEVELS, np.median(errors[name], axis=(0, 1)), label=name)
        for pair, (alpha, beta) in enumerate(_PAIRS):
            band(axes, LEVELS, errors[name][:, pair], f"α {alpha}, β {beta}", ("-", "--", ":")[pair % 3])
        axes.legend(fontsize="x-small", ncols=2)
        axes.set(title=f"{name}, mean", xlabel="λ" if name == "GQ" else "ζ", ylabel="normalised MSE", ylim=(0, 1.6))
    for axes, title in (exact, "Exact solutions"), (typical, "Median of all runs and step sizes"):
        axes.set(title=title, xlabel="λ or ζ", ylabel="normalised MSE", ylim=(0, 1.6))
        axes.legend()
    return figure
