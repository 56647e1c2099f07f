"""The features on which a searched policy's mean is linear."""

from collections.abc import Mapping

import numpy as np

from gvf import limits
from gvf.engine.observing.observations import Observer
from gvf.errors import InvalidInput, TooLarge, expected
from gvf.expressions.compiler import Compiler, Scope
from gvf.expressions.program import Program, run
from gvf.features.feature_map import FeatureMap, Sources
from gvf.learners.kernel import Floats
from gvf.learners.policy_search.episodes import Gaussian
from gvf.spec.features import Raw
from gvf.spec.models import HordeSpec
from gvf.spec.policies import SearchedPolicy


class Basis:
    """It has no state, so a step's features mean the same for as long as its episode is kept."""

    def __init__(self, field: str, policy: SearchedPolicy, spec: HordeSpec, observer: Observer) -> None:
        if spec.actions is None or isinstance(spec.actions, list):
            raise InvalidInput(f"{field}: a `searched` policy needs continuous actions: named ones, or `{{size: n}}`")
        self.is_targeted = any(gvf.policy and spec.policies.get(gvf.policy) is policy for gvf in spec.gvfs)
        """Whether a GVF asks about the policy, and so needs its distribution at every step."""
        program = Program()
        self._inputs = len(program.inputs(observer.computed))
        refused = dict.fromkeys(observer.refused, "a basis cannot use a signal of `indices`")
        bounded = {name: signal.range for name, signal in (spec.signals | spec.derived).items() if signal.range}
        ranges = {register: bounds for name, bounds in bounded.items() for register in observer.signals[name]}
        sources = Sources(
            Compiler(program, Scope(observer.signals, refused=refused, predictions=observer.predictions)), ranges, {}
        )
        blocks = policy.basis or []
        try:
            self._features = FeatureMap(blocks, sources)
        except InvalidInput as error:
            raise type(error)(f"{field}.basis{str(error).removeprefix('features')}") from None
        self.size = self._features.size
        if self.size > limits.BASIS:
            raise TooLarge(f"{field}.basis: {self.size:,} features is over the limit of {limits.BASIS:,}")
        sizes = [FeatureMap([block], sources).size for block in blocks]
        self.has_units = np.repeat([isinstance(block, Raw) for block in blocks], sizes)
        """Which features are in a sensor's own units. The others lie from 0 to 1."""
        self._code, self._registers = program.assemble()
        self.initial = _initial(field, policy, spec.actions.size, self.size)
        """The policy's version 0."""
        steps, dimensions = 2 * policy.memory, spec.actions.size
        self.bytes_needed = 8 * (
            steps * (self.size + dimensions + 2) + limits.POLICY_VERSIONS * (self.size + 1) * dimensions
        )
        """The most that the policy's episodes, ended and under way, and its versions can take."""

    def encode(self, signals: Floats) -> Floats:
        values, dense = self._registers.copy(), np.zeros(self.size)
        values[: self._inputs] = signals[: self._inputs]
        run(self._code, values)
        phi = self._features.encode(values[None]).row(0)
        dense[phi.indices] = phi.values
        return dense

    def distribution(self, policy: Gaussian, signals: Floats) -> Floats:
        """Each dimension's mean, and then each one's std."""
        with np.errstate(all="ignore"):
            return np.concatenate([policy.weights @ self.encode(signals), policy.std])


def search_bytes(bases: Mapping[str, Basis]) -> int:
    total = sum(basis.bytes_needed for basis in bases.values())
    if total > limits.SEARCH_BYTES:
        raise TooLarge(
            f"policies: the episodes and versions of the searched ones could take {total:,} bytes, over the limit of "
            f"{limits.SEARCH_BYTES:,}; lower their `memory`, or use a smaller `basis`"
        )
    return total


def _initial(field: str, policy: SearchedPolicy, dimensions: int, size: int) -> Gaussian:
    for key in ("std", "min_std"):
        if isinstance(values := getattr(policy, key), list) and len(values) not in (1, dimensions):
            raise expected(f"{field}.{key}", f"one value, or {dimensions}", values)
    weights = [[0.0] * size] * dimensions if policy.weights is None else policy.weights
    if [len(row) for row in weights] != [size] * dimensions:
        wanted = f"{dimensions} list(s), one for each dimension of the action, of {size} number(s)"
        raise expected(f"{field}.weights", wanted, weights)
    return Gaussian(np.array(weights), np.full(dimensions, policy.std))
