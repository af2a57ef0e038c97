"""The step that moves between modes."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from gsn_pymc.pymc.steps.base import ProposingStep
from gsn_pymc.sampling.chains import JumpChain
from gsn_pymc.sampling.jumps import local_share, propose_independently, propose_locally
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
        jumps, rng = chain.jumps, self.rng

        def propose(point: np.ndarray) -> Candidate:
            if rng.random() < local_share(jumps):
                return propose_locally(rng, self.landscape.target, jumps, point)
            return propose_independently(rng, jumps.proposal, point)

        return propose, jumps.moves
