"""Gymnasium environments that stream their transitions to a horde. Needs the `gymnasium` extra."""

from gvf.gymnasium.spaces import signals_of, spec_of
from gvf.gymnasium.wrappers import HordeWrapper, VectorHordeWrapper

__all__ = ["HordeWrapper", "VectorHordeWrapper", "signals_of", "spec_of"]
