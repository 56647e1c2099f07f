"""The true online and usage learners' kernels, each beside a numpy loop over GVFs."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import section, table
from benchmarks.workload import LAMBDA, Workload
from experiments.framework import sweeps
from gvf.learners.kernel import Floats, spread
from gvf.learners.kinds import LEARNERS
from gvf.learners.linear.learner import Step, Transition

KINDS = ("to-td", "to-gtd", "u-td", "u-to-td", "wis-td", "wis-gtd", "wis-to-gtd")
_RATIOS, _CHANCES = (0.0, 0.5, 1.0, 1.5), (0.05, 0.25, 0.35, 0.35)
_WARM_STEPS, _TIMED_STEPS, _TIMED_LOOP_STEPS, _CHECKED_GVFS = 120, 110, 3, 8


def transitions(work: Workload, steps: int, off_policy: bool) -> Iterator[Transition]:
    """Off-policy, each GVF draws its own ρ at each step."""
    rng, ones = np.random.default_rng(1), np.ones(work.gvfs)
    numbers = {"alpha": work.alpha / 5, "beta": work.alpha / 10, "u0": 50.0 * work.active, "eta": work.alpha / 5}
    gammas, parameters = work.gammas, {name: value * ones for name, value in numbers.items()}
    for phi, phi_next, cumulants in work.moves(steps):
        rho = rng.choice(_RATIOS, work.gvfs, p=_CHANCES) if off_policy else ones
        step = Step(cumulants, gammas, rho, LAMBDA * ones, LAMBDA * ones, ones, 0 * ones, ones)
        yield Transition(phi, phi_next, step, parameters)


class NumpyLoop:
    """A learner as a careful research script has it: one GVF at a time, in place, with shared terms found once."""

    def __init__(self, kind: str, features: int, columns: range) -> None:
        self.kind, self.features, self.columns = kind, features, columns
        self.arrays = np.zeros((8, len(columns), features))
        self.previous, self.rho_before = [0.0] * len(columns), [0.0] * len(columns)
        self.is_new = True

    def learn(self, transition: Transition) -> None:
        kind, step = self.kind, transition.step
        has_usage, is_dutch = kind.startswith(("u-", "wis-")), kind not in ("u-td", "wis-gtd")
        phi, phi_next = spread(transition.phi, self.features), spread(transition.phi_next, self.features)
        alpha, beta, u0, eta = (transition.parameters[name][0] for name in ("alpha", "beta", "u0", "eta"))
        square, sized = phi * phi, alpha * phi
        keep = 1 - eta * square
        if self.is_new:
            self.arrays[3], self.is_new = u0, False
        numbers = zip(*(part[self.columns].tolist() for part in step[:3]), *self.arrays, strict=True)
        for k, (cumulant, gamma, rho, w, e, d, u, v, h, z, e_h) in enumerate(numbers):
            carry, value, value_next = gamma * LAMBDA, w @ phi, w @ phi_next
            delta = cumulant + gamma * value_next - value
            if has_usage:
                u *= keep
                if kind.startswith("u-"):  # With ρ = 1, v has no effect.
                    u += square
                else:
                    v *= keep
                    used = rho * square
                    u += used + (rho - 1) * carry * v
                    v *= carry * rho
                    v += used
            if is_dutch:
                sized, previous = phi / u if has_usage else sized, self.previous[k]
                gain = rho * (1 - carry * rho * (e @ phi))
                e *= carry * rho
                e += gain * sized
                w += (delta + value - previous) * e
                w += rho * (previous - value) * sized
            else:
                e *= carry
                e += phi
                if rho != 1:
                    e *= rho
            if kind == "u-td":
                w += delta * e / u
            elif kind == "wis-gtd":
                change = delta * e
                w += (change - gamma * (1 - LAMBDA) * (e @ h) * phi_next) / u
                h += beta * change - beta * (h @ phi) * phi
            elif kind == "wis-td":
                d -= rho * (d @ phi) * sized
                w += (rho - 1) * carry * d
                d *= carry * rho
                d += (cumulant + value_next - previous) * e
            elif kind.endswith("to-gtd"):
                z *= carry * rho
                z += rho * phi
                e_h *= carry * self.rho_before[k]
                e_h += beta * (1 - e_h @ phi) * phi
                correction = gamma * (1 - LAMBDA) * (h @ z)
                w -= correction * phi_next / u if has_usage else alpha * correction * phi_next
                h += rho * delta * e_h - beta * (h @ phi) * phi
            self.previous[k], self.rho_before[k] = value_next, rho


def loop_seconds(kind: str, work: Workload, off_policy: bool) -> float:
    loop, times = NumpyLoop(kind, work.features, range(work.gvfs)), []
    for transition in transitions(work, 1 + _TIMED_LOOP_STEPS, off_policy):
        started = time.thread_time()
        loop.learn(transition)
        times.append(time.thread_time() - started)
    return float(np.median(times[1:]))


def kernel(kind: str, work: Workload, off_policy: bool) -> tuple[float, float]:
    """The mean seconds of a step, and the final weights' relative error against the loop's, for a few GVFs."""
    checked = range(0, work.gvfs, work.gvfs // _CHECKED_GVFS)
    bank, loop, times = LEARNERS[kind](work.features, work.gvfs), NumpyLoop(kind, work.features, checked), []
    for transition in transitions(work, _WARM_STEPS + _TIMED_STEPS, off_policy):
        inputs, rows = sweeps.table({**transition.step._asdict(), **transition.parameters}, work.gvfs)
        started = time.thread_time()
        sweeps.take_step(bank, transition.phi, transition.phi_next, inputs, rows)
        bank.catch_up()
        times.append(time.thread_time() - started)
        loop.learn(transition)
    expected: Floats = loop.arrays[0].T
    error = np.abs(bank.weights_in_use(np.array(checked)) - expected).max() / np.abs(expected).max()
    return float(np.mean(times[_WARM_STEPS:])), float(error)


def measure(data: Path | None) -> str:
    work, rows, errors = Workload(), [], []
    for kind in KINDS:
        off_policy = not LEARNERS[kind].off_policy_form
        loop, (fast, error) = loop_seconds(kind, work, off_policy), kernel(kind, work, off_policy)
        rows.append([f"{fast * 1e3:.1f} ms", f"{loop / fast:.0f}×"])
        errors.append(error)
    method = f"""These are the kernels of the true online and the weighted importance sampling (WIS)
        [learners](learners.md), on a horde of the reference size. For the off-policy learners, each GVF gets its own
        random importance ratio at each step. The second row shows how many times longer a numpy loop over the GVFs
        takes for the same update. The kernels' weights agree with that loop's to a relative {max(errors):.0e}."""
    names = ["Our CPU time for a step", "The numpy loop, relative to ours"]
    by_figure = zip(names, zip(*rows, strict=True), strict=True)
    figures = table(["", *(f"`{kind}`" for kind in KINDS)], ([name, *row] for name, row in by_figure))
    return section("The true online and WIS learners", method, figures)
