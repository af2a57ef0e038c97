"""The step that moves between modes."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np

from gsn_pymc.pymc.steps.base import ProposingStep
from gsn_pymc.sampling.chains import JumpChain
from gsn_pymc.sampling.jumps import propose_jump
from gsn_pymc.sampling.state import Candidate


class GSNJump(ProposingStep[JumpChain]):
    """Metropolis-Hastings moves between the modes of a builder's model.

    A bare ``pm.sample()`` pairs them with NUTS. Pair them with any other sampler to let that one
    cross between modes too: ``pm.sample(step=[pm.Metropolis(), gsn.GSNJump()])``.
    """

    name = "gsn_jump"
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {"jump_acceptance_rate": (np.float64, [])}
    chain_type: type[JumpChain] = JumpChain

    def new_chain(self, tune: int, start: np.ndarray) -> JumpChain:
        jumps = self.landscape.jumps_beside_another_sampler
        return self.chain_type(self.landscape, self.rng, tune, start, jumps)

    def moves(self, chain: JumpChain) -> tuple[Callable[[np.ndarray], Candidate], int]:
        return partial(
            propose_jump, self.rng, self.landscape.target, chain.jumps
        ), chain.jumps.moves
