"""Simulated sensors, each of a sort that trips some predictor. Every one is [steps, signals]."""

import numpy as np

from gvf.learners.kernel import Floats

_STEPS, _SIGNALS = 2400, 7


def simulated() -> dict[str, Floats]:
    rng, t = np.random.default_rng(0), np.arange(_STEPS)[:, None]

    def noise() -> Floats:
        return rng.standard_normal((_STEPS, _SIGNALS))

    regimes = np.take_along_axis(noise(), np.cumsum(rng.random((_STEPS, _SIGNALS)) < 0.005, axis=0), axis=0)
    daily = np.exp(-(((t % 24 - 8) / 2) ** 2)) + np.exp(-(((t % 24 - 19) / 3) ** 2)) + 0.3
    daily = 100 * daily * np.exp(0.1 * _filtered(noise(), 0.9))
    outages = _filtered(1.0 * (rng.random((_STEPS, _SIGNALS)) < 0.004), 0.9) > 0.1
    source = _filtered(noise(), 0.9)[:, 0]
    glitched = 1e5 + _filtered(noise(), 0.95) + 2 * noise()
    glitched[0], glitched[_STEPS // 3] = 0.0, 1e9
    return {
        "random walk": 1e4 + noise().cumsum(axis=0),
        "noisy autoregression": _filtered(noise(), 0.95) + 2 * noise(),
        "placeholder and spike": glitched,
        "heavy tails": _filtered(rng.standard_t(2, (_STEPS, _SIGNALS)), 0.9),
        "regime switches": regimes + 0.1 * noise(),
        "quantised": np.round(0.05 * noise().cumsum(axis=0)),
        "daily cycle": daily,
        "daily cycle, -200 outages": np.where(outages, -200.0, daily),
        "coupled sensors": np.column_stack([np.roll(source, 2 * k) for k in range(_SIGNALS)]) + 0.5 * noise(),
        "calm after a storm": 0.01 * noise() + _filtered(_filtered(noise() * (t < 1400), 0.9), 0.9),
        "a pump that stops": (1500 + 5 * noise().cumsum(axis=0)) * (t < 1450) + 0.1 * noise(),
        "a cycle that ends": np.where(t < 1500, 5 * np.sin(t / 5) + 0.3 * noise(), 0.3 * noise().cumsum(axis=0)),
    }


def _filtered(values: Floats, persistence: float) -> Floats:
    for t in range(1, len(values)):
        values[t] += persistence * values[t - 1]
    return values
