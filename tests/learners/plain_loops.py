"""The learners as their papers print them: one GVF, dense vectors, nothing shared with the product."""

from collections import defaultdict
from types import SimpleNamespace

import numpy as np


class PlainLearner:
    def __init__(self, kind, features, **parameters):
        self.kind, self.p = kind, SimpleNamespace(**parameters)
        self.w, self.h = np.zeros(features), np.zeros(features)
        self.u = np.full(features, parameters.get("u0", 0.0))
        zeros = np.zeros(features)
        self.streams = defaultdict(
            lambda: SimpleNamespace(
                e=zeros, d=zeros, v=zeros, z=zeros, e_h=zeros, gamma=0.0, rho=0.0, follow_on=0.0, previous=None
            )
        )

    def clear(self, stream):
        self.streams.pop(stream, None)

    def learn(self, stream, t):
        s = self.streams[stream]
        getattr(self, "_" + self.kind.replace("-", "_"))(s, t)
        s.gamma, s.rho = t.gamma_next, t.rho

    def _delta(self, t):
        return t.cumulant + t.gamma_next * self.w @ t.phi_next - self.w @ t.phi

    def _td(self, s, t):
        s.e = t.rho * (s.gamma * t.lam * s.e + t.interest * t.phi)
        self.w = self.w + self.p.alpha * self._delta(t) * s.e

    def _etd(self, s, t):
        s.follow_on = t.interest + s.gamma * s.rho * s.follow_on
        emphasis = t.lam * t.interest + (1 - t.lam) * s.follow_on
        s.e = t.rho * (s.gamma * t.lam * s.e + emphasis * t.phi)
        self.w = self.w + self.p.alpha * self._delta(t) * s.e

    def _gtd(self, s, t, alpha=None):
        alpha, delta = self.p.alpha if alpha is None else alpha, self._delta(t)
        s.e = t.rho * (s.gamma * t.lam * s.e + t.phi)
        self.w = self.w + alpha * (delta * s.e - t.gamma_next * (1 - t.lam_next) * (s.e @ self.h) * t.phi_next)
        self.h = self.h + self.p.beta * (delta * s.e - (self.h @ t.phi) * t.phi)

    def _usage_step_sizes(self, s, t):
        """u loses no more than it holds, which matters only where streams share it. `t.offset` is a scaled u₀."""
        carry, keep = s.gamma * t.lam, 1 - self.p.eta * t.phi**2
        self.u = np.maximum(self.u, carry * s.v)
        self.u = keep * self.u + t.rho * t.phi**2 + (t.rho - 1) * carry * keep * s.v
        s.v = carry * t.rho * keep * s.v + t.rho * t.phi**2
        return 1 / (self.u + getattr(t, "offset", 0.0))

    def _u_td(self, s, t):
        s.e = s.gamma * t.lam * s.e + t.phi
        self.w = self.w + self._usage_step_sizes(s, t) * self._delta(t) * s.e

    def _wis_gtd(self, s, t):
        self._gtd(s, t, self._usage_step_sizes(s, t))

    def _to_td(self, s, t, alpha=None):
        alpha = self.p.alpha if alpha is None else alpha
        value, value_next = self.w @ t.phi, self.w @ t.phi_next
        previous = value if s.previous is None else s.previous
        s.e = alpha * t.phi + s.gamma * t.lam * (s.e - alpha * t.phi * (t.phi @ s.e))
        self.w = self.w + alpha * (previous - value) * t.phi + (t.cumulant + t.gamma_next * value_next - previous) * s.e
        s.previous = value_next

    def _u_to_td(self, s, t):
        self._to_td(s, t, self._usage_step_sizes(s, t))

    def _to_gtd(self, s, t, alpha=None):
        alpha, beta = self.p.alpha if alpha is None else alpha, self.p.beta
        carry, delta, value = s.gamma * t.lam, self._delta(t), self.w @ t.phi
        previous, s.previous = value if s.previous is None else s.previous, self.w @ t.phi_next
        s.e = t.rho * (carry * s.e + alpha * (1 - t.rho * carry * (t.phi @ s.e)) * t.phi)
        s.z = t.rho * (carry * s.z + t.phi)
        s.e_h = s.rho * carry * s.e_h + beta * (1 - s.rho * carry * (t.phi @ s.e_h)) * t.phi
        correction = alpha * t.gamma_next * (1 - t.lam_next) * (self.h @ s.z) * t.phi_next
        self.w = self.w + delta * s.e + (value - previous) * (s.e - alpha * t.rho * t.phi) - correction
        self.h = self.h + t.rho * delta * s.e_h - beta * (self.h @ t.phi) * t.phi

    def _wis_to_gtd(self, s, t):
        self._to_gtd(s, t, self._usage_step_sizes(s, t))

    def _wis_td(self, s, t):
        carry, pull = s.gamma * t.lam, t.rho * t.phi * self._usage_step_sizes(s, t)
        value, value_next = self.w @ t.phi, self.w @ t.phi_next
        previous = value if s.previous is None else s.previous
        s.e = pull + carry * t.rho * (s.e - pull * (t.phi @ s.e))
        d = s.d - pull * (t.phi @ s.d)
        error = t.cumulant + t.gamma_next * value_next - previous
        self.w = self.w + pull * (previous - value) + error * s.e + (t.rho - 1) * carry * d
        s.d = carry * t.rho * d + (t.cumulant + value_next - previous) * s.e
        s.previous = value_next
