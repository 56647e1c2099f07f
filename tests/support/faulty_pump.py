"""A pump with a fault when a test asks for one. Its own clock gives the alarms their times, so that hordes agree."""

import numpy as np

PUMP = {"signals": {"flow": {"unit": "l/s"}, "head": {}, "t": {}}, "time": "t", "alarms": {}}
_START = 1_767_600_000


class Pump:
    """Each call gives the transitions that come next."""

    def __init__(self, seed=0):
        self._rng, self._steps = np.random.default_rng(seed), 0

    def sound(self, count=500):
        return self.faulty(count, shift=0.0)

    def faulty(self, count=20, shift=5.0):
        first, self._steps = self._steps, self._steps + count
        noise = self._rng.uniform(-0.2, 0.2, (count, 2)).tolist()
        return [
            {"next_obs": {"flow": 10 + shift + flow, "head": 3 + head, "t": _START + first + k}}
            for k, (flow, head) in enumerate(noise)
        ]


def endings(alarms):
    return [(alarm["id"], alarm["ending"]) for alarm in alarms]
