"""Simulated plants with a what-if question each, whose true answers come from rollouts.

A state is a row, so that many rollouts run at once. Its first column is the time in steps. No sensor shows all of it.
"""

import numpy as np


def _asking(signals, actions, policy, ask):
    policy = policy if "kind" in policy else {"kind": "discrete", "probs": policy}
    gvf = {"name": "answer", "ask": ask, "policy": "target"}
    return {
        "signals": {name: {} for name in signals},
        "actions": actions,
        "policies": {"target": policy},
        "gvfs": [gvf],
    }


class Task:
    """The target policy always takes action `held`. The behaviour keeps its action for `habit` steps on average."""

    held, habit, horizon = 1, 1, 200

    def behave(self, seen, last, rng):
        return last if rng.random() > 1 / self.habit else rng.integers(len(self.spec["actions"]))

    def target(self, seen, rng):
        return np.full(len(seen), self.held)

    def score(self, seen, step):
        """The cumulant and γ on arrival, for an average of the first signal."""
        over = self.spec["gvfs"][0]["ask"]["over"]
        return seen[:, 0] / over, np.full(len(seen), 1 - 1 / over)


class HiddenFlow(Task):
    """A tank whose pump takes eight steps to spin up, with no flow meter."""

    spec = _asking(["level"], ["off", "on"], {"on": 1}, {"average": "level", "over": 30})
    start, habit = (0, 1.0, 0.0), 4

    def step(self, s, action, rng):
        t, level, flow = s.T
        level = np.maximum(level + 0.08 * flow - 0.04 * np.sqrt(level) + rng.normal(0, 0.003, len(s)), 0)
        return np.column_stack([t + 1, level, flow + (action - flow) / 8])

    def sense(self, s, rng):
        return s[:, 1:2] + rng.normal(0, 0.01, (len(s), 1))


class WeakenedHeater(Task):
    """An oven whose element loses 30% of its power at step 22,000."""

    spec = _asking(["oven"], ["off", "on"], {"on": 1}, {"average": "oven", "over": 20})
    start, habit = (0, 60.0), 5

    def power(self, t):
        return np.where(t < 22_000, 3.0, 2.1)

    def step(self, s, action, rng):
        t, oven = s.T
        return np.column_stack([t + 1, oven + action * self.power(t) - 0.03 * (oven - 20) + rng.normal(0, 0.2, len(s))])

    def sense(self, s, rng):
        return s[:, 1:]


class AgeingHeater(WeakenedHeater):
    """The same oven, losing a third of its power evenly over 30,000 steps."""

    def power(self, t):
        return 3.0 - t / 30_000


class LongPipe(Task):
    """A mixing valve, set anywhere from 0 to 1, whose water reaches the thermometer twelve steps later."""

    spec = _asking(
        ["outlet"], {"size": 1}, {"kind": "gaussian", "mean": 0.8, "std": 0.05}, {"average": "outlet", "over": 15}
    )
    start = (0, 40.0, *[0.5] * 12)

    def behave(self, seen, last, rng):
        return last if rng.random() > 0.15 else rng.random()

    def target(self, seen, rng):
        return rng.normal(0.8, 0.05, len(seen))

    def step(self, s, action, rng):
        outlet = s[:, 1] + (15 + 50 * s[:, 2] - s[:, 1]) / 6
        return np.column_stack([s[:, 0] + 1, outlet, s[:, 3:], action])

    def sense(self, s, rng):
        return s[:, 1:2] + rng.normal(0, 0.2, (len(s), 1))


class Crane(Task):
    """A swinging load, of which only a noisy position is seen. Where will it be in 15 steps, if pushed?"""

    spec = _asking(["load"], ["pull", "push"], {"push": 1}, {"value": "load", "in": 15})
    start, habit, horizon = (0, 0.0, 0.0), 3, 15

    def step(self, s, action, rng):
        t, load, speed = s.T
        speed = 0.97 * speed - 0.04 * load + 0.02 * (2 * action - 1) + rng.normal(0, 0.002, len(s))
        return np.column_stack([t + 1, load + speed, speed])

    def sense(self, s, rng):
        return s[:, 1:2] + rng.normal(0, 0.02, (len(s), 1))

    def score(self, seen, step):
        return seen[:, 0] * (step == 15), np.ones(len(seen))


class Braking(Task):
    """A car closes on a wall, and is put back after a crash or a stop. Will it crash within 20 steps if it brakes?"""

    spec = _asking(["gap", "speed", "crash"], ["drive", "brake"], {"brake": 1}, {"chance": "crash", "within": 20})
    start, habit, horizon = (0, 20.0, 1.0), 6, 20

    def step(self, s, action, rng):
        t, gap, speed = s.T
        is_over = (gap <= 0) | (speed <= 0) & (action == 0)
        speed = np.maximum(speed + np.where(action, -rng.uniform(0.04, 0.12, len(s)), 0.06), 0)
        fresh = rng.uniform([10, 0.8], [30, 2], (len(s), 2))
        return np.column_stack([t + 1, np.where(is_over[:, None], fresh, np.column_stack([gap - speed, speed]))])

    def sense(self, s, rng):
        return np.column_stack([s[:, 1:] + rng.normal(0, [0.05, 0.01], (len(s), 2)), s[:, 1] <= 0])

    def score(self, seen, step):
        return seen[:, 2].clip(0, 1), 1 - seen[:, 2]


class RangeFinders(Task):
    """A robot in a 3 m by 2 m room sees five noisy ranges and no pose. How long until it bumps, going straight?"""

    signals = ("bump", "right", "half_right", "front", "half_left", "left")
    spec = _asking(signals, ["left", "straight", "right"], {"straight": 1}, {"time_until": "bump"})
    start, room = (0, 1.0, 1.0, 0.5, 0.0), np.array([3.0, 2.0])

    def behave(self, seen, last, rng):
        return rng.choice(3, p=[0.7, 0.15, 0.15] if seen[0] else [0.12, 0.76, 0.12])

    def step(self, s, action, rng):
        heading = s[:, 3] + (1 - action) * rng.uniform(0.3, 0.7, len(s))
        moved = s[:, 1:3] + 0.08 * (action == 1)[:, None] * np.column_stack([np.cos(heading), np.sin(heading)])
        bump = ((moved < 0) | (moved > self.room)).any(1)
        return np.column_stack([s[:, 0] + 1, np.where(bump[:, None], s[:, 1:3], moved), heading, bump])

    def sense(self, s, rng):
        angles = s[:, 3:4] + np.linspace(-np.pi / 2, np.pi / 2, 5)
        rays, at = np.stack([np.cos(angles), np.sin(angles)], 2), s[:, None, 1:3]
        ranges = (np.where(rays > 0, self.room - at, at) / np.maximum(np.abs(rays), 1e-9)).min(2)
        return np.column_stack([s[:, 4], ranges + rng.normal(0, 0.04, ranges.shape)])

    def score(self, seen, step):
        return np.ones(len(seen)), 1 - seen[:, 0]


class Crowd(RangeFinders):
    """The same robot sees its pose, among 26 signals that mean nothing: waves, noise and flags."""

    signals = ("bump", "x", "y", "heading", *(f"other_{k}" for k in range(26)))
    spec = _asking(signals, ["left", "straight", "right"], {"straight": 1}, {"time_until": "bump"})
    spec["signals"].update(heading={"range": [0, 2 * np.pi], "wraps": True})

    def sense(self, s, rng):
        waves = np.sin(s[:, :1] / 7 / 1.4 ** np.arange(16) + np.arange(16)) + rng.normal(0, 0.02, (len(s), 16))
        others = [waves, rng.standard_t(3, (len(s), 6)), rng.random((len(s), 4)) < 0.1]
        return np.column_stack([s[:, 4], s[:, 1:3], s[:, 3] % (2 * np.pi), *others])


class CrowdedTank(HiddenFlow):
    """The tank with no flow meter, among 29 signals that mean nothing."""

    spec = _asking(
        ["level", *(f"other_{k}" for k in range(29))], ["off", "on"], {"on": 1}, {"average": "level", "over": 30}
    )

    def sense(self, s, rng):
        waves = np.sin(s[:, :1] / 5 / 1.25 ** np.arange(29) + np.arange(29)) + rng.normal(0, 0.05, (len(s), 29))
        return np.column_stack([super().sense(s, rng), waves])


TASKS = {
    "hidden flow": HiddenFlow(),
    "long pipe": LongPipe(),
    "crane": Crane(),
    "weakened heater": WeakenedHeater(),
    "ageing heater": AgeingHeater(),
    "braking": Braking(),
    "range finders": RangeFinders(),
    "crowd": Crowd(),
    "crowded tank": CrowdedTank(),
}


def run(task, steps, rng):
    """The states, what was seen in each, and the action that led to each."""
    states, actions = [np.array([task.start], float)], [0]
    seen = [task.sense(states[0], rng)]
    for _ in range(steps):
        actions.append(task.behave(seen[-1][0], actions[-1], rng))
        states.append(task.step(states[-1], np.array(actions[-1:]), rng))
        seen.append(task.sense(states[-1], rng))
    return np.vstack(states), np.vstack(seen), actions


def outcomes(task, states, rollouts, rng):
    """[states, rollouts]: returns under the target policy."""

    def readings():
        s = np.repeat(states, rollouts, axis=0)
        seen = task.sense(s, rng)
        for _ in range(task.horizon):
            s = task.step(s, task.target(seen, rng), rng)
            yield (seen := task.sense(s, rng))

    return returns(task, readings()).reshape(len(states), rollouts)


def returns(task, readings):
    """Of paths whose readings come a step at a time, as [paths, signals]."""
    total, weight = 0.0, 1.0
    for step, seen in enumerate(readings, 1):
        cumulant, gamma = task.score(seen, step)
        # A linear model's chance of a collision can stray outside 0 to 1.
        total, weight = total + weight * cumulant, weight * gamma.clip(0, 1)
        if not weight.any():
            break
    return total
