"""The typical ‖φ‖², by which default step sizes are scaled."""

from learners.kernel import Features, Floats, inner, kernel

_MEMORY = 0.999
_OUTLIER = 5.0
_LARGEST = 1e150


@kernel
def track_norm(state: Floats, phi: Features, phi_next: Features) -> float:
    """Updates `state`, a recent mean and its weight, and returns the norm to scale this step by.

    That is the mean, because a step size that varied with the state would change what is learned. Only a
    step far above the mean is scaled by its own norm, and one glitch does not lift the mean for long.
    """
    mean, weight = state[0], state[1]
    largest = min(max(inner(phi, phi), inner(phi_next, phi_next)), _LARGEST)
    norm = min(inner(phi, phi), 100.0 * mean if mean > 0.0 else _LARGEST)
    state[1] = weight = _MEMORY * weight + 1.0
    state[0] = mean = mean + (norm - mean) / weight
    return max(mean, largest / _OUTLIER, 1.0 / _LARGEST)
