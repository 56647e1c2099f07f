"""What a model is allowed to be made of."""

from typing import NamedTuple

import numpy as np

from gvf.learners.model.states import Mask


class Structure(NamedTuple):
    """The masks are by output."""

    smooth: Mask
    """Whether the smooth map has any terms for it. If not, trees alone predict it."""
    memory: Mask
    """Whether those may be the state's trends and averages."""
    products: Mask
    """Whether they may be products of two columns."""
    lagged: Mask
    """Whether the lag regression serves it, so that the ensemble need not."""
    is_deep: bool = False
    """Whether trees are grown out, as suits a plant with little noise."""
    drifts: bool = False
    """Whether the smooth map may change in proportion to time."""

    def mixed_with(self, other: "Structure", outputs: Mask) -> "Structure":
        """These outputs get what they have in the other."""
        return self._replace(
            smooth=np.where(outputs, other.smooth, self.smooth),
            memory=np.where(outputs, other.memory, self.memory),
            products=np.where(outputs, other.products, self.products),
        )
