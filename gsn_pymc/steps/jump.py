"""The step that moves between modes."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from pymc.blocking import PointType

from gsn_pymc.kernels.jumps import jump, local_share, propose_jump
from gsn_pymc.kernels.state import State
from gsn_pymc.steps.base import CoreStep


class GSNJump(CoreStep):
    """Independence Metropolis-Hastings from a mixture that is fitted over all the modes.

    A bare ``pm.sample()`` pairs it with NUTS. Pair it with any other sampler to let that one
    cross between modes too: ``pm.sample(step=[pm.Metropolis(), gsn.GSNJump()])``.
    """

    name = "gsn_jump"
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {"jump_acceptance_rate": (np.float64, [])}

    def __init__(self, vars: Any = None, **kwargs: Any) -> None:
        super().__init__(vars, **kwargs)
        self.mixture, moves = self.posterior.proposal
        self.moves = 2 + moves

    def advance(self, point: PointType, state: State) -> tuple[State, dict[str, Any]]:
        arguments = self.rng, self.posterior.target, self.mixture
        if self.model_logp is None:
            state, rate = jump(*arguments, state, self.moves)
        else:
            propose = partial(propose_jump, *arguments, local=local_share(self.moves))
            state, rate = self.on_model(point, state, propose, self.moves)
        return state, {"jump_acceptance_rate": rate}
