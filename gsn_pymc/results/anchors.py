"""Where a PyMC model's transforms are centred.

Results of ``fit`` record these too. PyMC would otherwise take the model's anchors for data that
have changed since the draws were made.
"""

from typing import NamedTuple, Self

import numpy as np

from gsn_pymc.model.base import Model
from gsn_pymc.model.blocks import blocks_of
from gsn_pymc.model.charts import charted
from gsn_pymc.model.priors import Family
from gsn_pymc.model.target import Target
from gsn_pymc.search.climbing import restated
from gsn_pymc.search.posterior import Posterior


class Anchors(NamedTuple):
    """The chart of a model's transforms, by entry. Its origin is the dominant mode."""

    centres: np.ndarray
    scales: np.ndarray
    units: np.ndarray
    pooling: np.ndarray

    @classmethod
    def of(cls, posterior: Posterior) -> Self:
        size, space = posterior.model.n_entries, posterior.target.space
        anchors = cls(np.zeros(size), np.ones(size), np.zeros(size), space.pooling)
        if not posterior.modes:
            return anchors
        anchors.units[:] = posterior.units
        mode = restated(
            posterior.model, posterior.target, anchors.chart(posterior), posterior.modes[0]
        )
        # A group's effect is standardised by its pooling instead.
        first_effect = space.groups["first"].min(initial=size)
        entries = space.free[: len(mode.covariance)]
        entries = entries[entries < first_effect]
        anchors.centres[entries], anchors.scales[entries] = (
            mode.point[: len(entries)],
            mode.widths[: len(entries)],
        )
        return anchors

    def chart(self, posterior: Posterior) -> Target:
        """Return the target whose points, less the centres and over the scales, are the values."""
        units = self.units * np.isin(np.arange(len(self.units)), posterior.target.space.free)
        return charted(posterior.target, units=units, pooling=self.pooling)

    def by_block(self, model: Model) -> dict[str, np.ndarray]:
        """Return the rows that each block's transform takes."""
        rows = {}
        for name, block in blocks_of(model).items():
            entries = block.positions(model.entries)
            own = np.array(self[: 3 if self.units[entries].all() else 2])
            is_effect = block.variables[0].marginal.family == Family.POOLED
            rows[name] = (self.pooling if is_effect else own)[:, entries]
        return rows
