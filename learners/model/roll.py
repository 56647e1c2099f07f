"""The one rollout loop. An actor chooses actions, and a simulator moves many paths on at once.

    paths = simulator.paths(simulator.origins(rows), rng)
    for step in roll(simulator, paths, plan(actions), len(actions), rng):
        ...

Between two steps, the caller may drop the paths that it has finished with, or leave the loop. A path does not stop by
itself, not even where its episode terminates.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from gvf.learners.kernel import Floats, Indices
from gvf.learners.model.experience import OPPOSITE_MEMBERS, Experience
from gvf.learners.model.paths import Paths, SharedDraws
from gvf.learners.model.simulator import Simulator
from gvf.learners.model.states import Mask

Actor = Callable[[Floats, int, np.random.Generator], Floats]
"""From states and the step's number, counted from 0, to [states, action size]. NaN stands for no action."""
TreePicker = Callable[[int, np.random.Generator], Indices]
"""From the step's number to the member whose trees each path is to use."""


class Step(NamedTuple):
    """One step of all the paths that are left. Later steps do not change its arrays."""

    number: int
    before: Floats
    after: Floats
    """[paths, values]."""
    actions: Floats
    terminated: Floats
    has_no_action: Mask
    """The actor gave none, so the path went on with an action of zeros."""


def roll(
    simulator: Simulator,
    paths: Paths,
    actor: Actor,
    steps: int,
    rng: np.random.Generator,
    pick_trees: TreePicker | None = None,
    told: Callable[[int], Floats] | None = None,
) -> Iterator[Step]:
    """Moves `paths` on by so many steps, and yields each.

    Unless told otherwise, a path draws its trees anew at each step. One tree's mistakes could otherwise trap it.
    `told` gives the values that are known to come after each step, and NaN for the others.
    """
    if paths.luck is not None:
        rng = cast(np.random.Generator, SharedDraws(rng, paths))
    layout = simulator.spec.layout
    after = np.empty((0, layout.values))
    for number in range(steps):
        # The last step's values serve again, unless paths have been dropped since.
        before = after if len(after) == len(paths) else paths.states[:, : layout.values].copy()
        actions = np.ascontiguousarray(actor(paths.states, number, rng))
        if actions.shape != (len(paths), layout.action_size):
            raise ValueError(f"expected actions of the shape {len(paths), layout.action_size}, got {actions.shape}")
        has_no_action = np.isnan(actions[:, 0])
        if has_no_action.any():
            actions = np.where(has_no_action[:, None], 0.0, actions)
        trees = pick_trees(number, rng) if pick_trees else rng.integers(simulator.ensemble.members, size=len(paths))
        after, terminated = simulator.step(paths, actions, trees, rng, told(number) if told else None)
        yield Step(number, before, after, actions, terminated, has_no_action)


def plan(actions: ArrayLike) -> Actor:
    """Takes these actions in turn, on every path. Each is a discrete one's position, or a continuous one's numbers."""
    table = np.array(actions, np.float64)
    return lambda states, number, _: np.tile(table[number], (len(states), 1))


def replay_unseen(
    simulator: Simulator,
    stretches: Indices,
    draws: int,
    rng: np.random.Generator,
    is_quiet: bool = False,
    is_known: Mask | None = None,
    data: Experience | None = None,
) -> Iterator[Step]:
    """Takes the actions that were really taken in these stretches, which are [steps, starts], so many times over.

    The simulator's members are `OPPOSITE_MEMBERS`, perhaps repeated, and each step is drawn by trees that have not seen
    it. The values that are known come as they really did.
    """
    data = data or simulator.data
    pairs = simulator.ensemble.members // len(OPPOSITE_MEMBERS)
    # A stretch that has broken off goes on with any row.
    rows = np.tile(np.where(stretches < 0, stretches[0], stretches), draws)
    paths = simulator.unseen_paths(data, rows[0], None if is_quiet else rng)

    def unseen_trees(number: int, rng: np.random.Generator) -> Indices:
        if pairs == 1:  # A pilot's residuals are the means of a member's own leaves.
            return paths.members
        return data.unseen_by(rows[number]) + len(OPPOSITE_MEMBERS) * rng.integers(pairs, size=len(paths))

    def told(number: int) -> Floats:
        assert is_known is not None
        return np.where(is_known, data.after[rows[number]], np.nan)

    def act(_: Floats, number: int, __: np.random.Generator) -> Floats:
        return np.asarray(data.actions[rows[number]])

    return roll(
        simulator, paths, act, len(rows), rng, unseen_trees, told if is_known is not None and is_known.any() else None
    )
