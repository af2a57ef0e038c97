"""The step that moves between modes."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from pymc.blocking import PointType

from gsn_pymc.pymc.steps.base import ProposingStep
from gsn_pymc.sampling.jumps import jump, propose_jump
from gsn_pymc.sampling.state import State


class GSNJump(ProposingStep):
    """Metropolis-Hastings moves between the modes of a builder's model.

    A bare ``pm.sample()`` pairs them with NUTS. Pair them with any other sampler to let that one
    cross between modes too: ``pm.sample(step=[pm.Metropolis(), gsn.GSNJump()])``.
    """

    name = "gsn_jump"
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {"jump_acceptance_rate": (np.float64, [])}

    def __init__(self, vars: Any = None, **kwargs: Any) -> None:
        super().__init__(vars, **kwargs)
        self.jumps = self.landscape.jumps_beside_another_sampler

    def advance(self, point: PointType, state: State) -> tuple[State, dict[str, Any]]:
        arguments = self.rng, self.landscape.target, self.jumps
        if self.model_logp is None:
            state, rate = jump(*arguments, state)
        else:
            state, rate = self.on_model(
                point, state, partial(propose_jump, *arguments), self.jumps.moves
            )
        return state, {"jump_acceptance_rate": rate}
