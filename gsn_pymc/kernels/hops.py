"""Hops between the modes of a larger model, by the affine map of one onto another."""

from typing import NamedTuple

import numpy as np

from gsn_pymc.kernels.state import Candidate
from gsn_pymc.posterior.newton import Mode


class ModeFamily(NamedTuple):
    """Modes that differ in some of a model's coordinates, each with a Cholesky factor."""

    indices: np.ndarray
    centres: np.ndarray
    roots: np.ndarray

    @classmethod
    def of(
        cls, indices: np.ndarray, modes: list[Mode], centre: np.ndarray, scale: np.ndarray
    ) -> "ModeFamily":
        """Express modes in coordinates that have this origin and these units."""
        centres = np.array([(mode.point - centre) / scale for mode in modes])
        covariances = np.array([mode.covariance / np.outer(scale, scale) for mode in modes])
        return cls(indices, centres, np.linalg.cholesky(covariances))


def propose_hop(rng: np.random.Generator, family: ModeFamily, point: np.ndarray) -> Candidate:
    """Map a random mode onto another. The reverse pair is as likely, which leaves the Jacobian."""
    source, goal = rng.permutation(len(family.centres))[:2]
    white = np.linalg.solve(family.roots[source], point[family.indices] - family.centres[source])
    proposed = point.copy()
    proposed[family.indices] = family.centres[goal] + family.roots[goal] @ white
    return Candidate(
        proposed, np.log(np.diag(family.roots[goal]) / np.diag(family.roots[source])).sum()
    )
