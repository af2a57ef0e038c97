"""How a PyMC model's value variables relate to a sampler's point."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gsn_pymc.model.blocks import blocks_of
from gsn_pymc.model.charts import recharted
from gsn_pymc.model.target import Target
from gsn_pymc.results.anchors import Anchors
from gsn_pymc.sampling.landscape import Landscape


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

    @cached_property
    def places(self) -> dict[str, np.ndarray]:
        """Where each value variable lies in a point, in that variable's shape."""
        model, free = self.landscape.posterior.model, self.chart.space.free
        blocks = zip(self.names, blocks_of(model).values(), strict=True)
        return {name: free.searchsorted(block.positions(model.entries)) for name, block in blocks}

    def to_point(self, values: Mapping[str, Any]) -> np.ndarray:
        free = self.chart.space.free
        flat = np.hstack([np.ravel(values[name]) for name in self.names])
        own = self.anchors.centres[free] + self.anchors.scales[free] * flat
        return recharted(self.chart, self.landscape.target, own[None])[0][0]

    def to_values(self, points: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Return each value variable at some rows, and the log Jacobian of those in the point."""
        free = self.chart.space.free
        own, log_jacobians = recharted(self.landscape.target, self.chart, points)
        flat = (own - self.anchors.centres[free]) / self.anchors.scales[free]
        values = {name: flat[:, places] for name, places in self.places.items()}
        return values, log_jacobians - np.log(self.anchors.scales[free]).sum()
