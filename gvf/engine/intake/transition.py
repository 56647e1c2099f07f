"""Checks one transition and packs it. A field is named only in a refusal, since that takes longer than the check."""

import math
import zlib
from array import array
from typing import Any

from gvf.engine.compiled.spec import CompiledSpec
from gvf.engine.intake.fields import FLAGS, flag
from gvf.errors import InvalidInput, expected, shown
from gvf.learners.chunk import ACTION
from gvf.spec.fields import is_finite_number

Read = tuple[list[float], bytes, list[bytes | None]]
"""A transition's facts, and the numbers and indices of its readings."""


def read_transition(compiled: CompiledSpec, k: int, transition: dict[str, Any], insists: bool) -> Read:
    """One that `insists` refuses a step that lacks an action or a probability which some GVF needs."""
    get = transition.get
    obs, next_obs, action, probability = get("obs"), get("next_obs"), get("action"), get("behavior_prob")
    reward, terminated, truncated = get("reward"), get("terminated"), get("truncated")
    reader, actions = compiled.observer.reader, compiled.actions
    indices: list[bytes | None] = []
    if reader.index_sizes or type(next_obs) is not dict or (numbers := reader.all_finite(next_obs)) is None:
        numbers, own = reader.read(f"transitions[{k}].next_obs", next_obs)
        indices += own
    if insists and (action is None or probability is None):
        _check_may_be_left_out(compiled, f"transitions[{k}]", action, probability)
    if probability is not None and not (type(probability) is float and 0.0 < probability <= 1.0):
        _check_probability(f"transitions[{k}].behavior_prob", probability, actions.continuous)
    if reward is not None and not (math.isfinite(reward) if type(reward) is float else is_finite_number(reward)):
        raise expected(f"transitions[{k}].reward", "a finite number", reward)
    if obs is not None:
        reading = reader.read(f"transitions[{k}].obs", obs)
        numbers, indices = reading.numbers + numbers, [*reading.indices, *indices]
    ends = 1.0 if terminated else 0.0, 1.0 if truncated else 0.0
    facts = [probability or 0.0, reward or 0.0, *ends, 0.0 if obs is None else 1.0, 0.0]
    if action is not None and actions.size:
        facts += actions.read(f"transitions[{k}].action", action)
        facts[ACTION - 1] = actions.position[facts[ACTION]] if actions.names else 0.0
    else:
        facts += [math.nan] * actions.size
    if terminated not in FLAGS or truncated not in FLAGS:
        flag(f"transitions[{k}].terminated", terminated)
        flag(f"transitions[{k}].truncated", truncated)
    return facts, numbers, indices


def _check_may_be_left_out(compiled: CompiledSpec, field: str, action: object, probability: object) -> None:
    if action is None:
        raise InvalidInput(f"{field}.action: expected the action taken, which this horde learns from, got none")
    if (needing := compiled.questions.needing_behavior_prob) is not None:
        raise InvalidInput(
            f"{field}.behavior_prob: expected the probability of the action, got none. Learning off-policy, "
            f"{shown(needing)} needs it, or else a `behavior` in the spec"
        )


def fingerprint_of(seq: int, facts: list[float], numbers: bytes, indices: list[bytes | None]) -> bytes:
    """Made from what was read, so that neither the encoding nor the order of keys matters."""
    if math.isnan(facts[-1]):  # Stored fingerprints have zeros for an action that was not sent.
        facts = facts[:ACTION] + [0.0] * (len(facts) - ACTION)
    checksum = zlib.crc32(numbers, zlib.crc32(array("d", facts)))
    for packed in indices:
        checksum = zlib.crc32(b"missing" if packed is None else packed + b";", checksum)
    return array("I", [seq % 2**32, checksum]).tobytes()


def _check_probability(field: str, probability: Any, is_density: bool) -> None:
    if not (is_finite_number(probability) and probability > 0) or (probability > 1 + 1e-6 and not is_density):
        raise expected(field, "a density above 0" if is_density else "a probability above 0 and at most 1", probability)
