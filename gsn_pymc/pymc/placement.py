"""How a PyMC model's value variables relate to a sampler's point."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from gsn_pymc.model.charts import charted, recharted
from gsn_pymc.model.target import Target
from gsn_pymc.sampling.landscape import Landscape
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


@dataclass(eq=False)
class Placement:
    """Moves between a landscape's points and the value variables with these names."""

    landscape: Landscape
    anchors: Anchors
    names: list[str]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "chart"}

    @cached_property
    def chart(self) -> Target:
        return self.anchors.chart(self.landscape.posterior)

    def to_point(self, values: Mapping[str, Any]) -> np.ndarray:
        free, flat = (
            self.chart.space.free,
            np.hstack([np.ravel(values[name]) for name in self.names]),
        )
        own = self.anchors.centres[free] + self.anchors.scales[free] * flat
        return recharted(self.chart, self.landscape.target, own[None])[0][0]

    def to_values(self, points: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Return each value variable at some rows, and the log Jacobian of those in the point."""
        free, (own, log_jacobians) = (
            self.chart.space.free,
            recharted(self.landscape.target, self.chart, points),
        )
        flat, start, values = (own - self.anchors.centres[free]) / self.anchors.scales[free], 0, {}
        variables = [v for v in self.landscape.posterior.model.variables if v.is_free]
        for name, variable in zip(self.names, variables, strict=True):
            values[name] = flat[:, start : start + variable.size].reshape(
                len(flat), *variable.shape
            )
            start += variable.size
        return values, log_jacobians - np.log(self.anchors.scales[free]).sum()
