"""The compiled NUTS with jumps as a step method, for a model that is as it was built."""

from typing import Any, ClassVar

import numpy as np
import pymc as pm
from pymc.blocking import PointType, StatsType

from gsn_pymc.data.checks import as_count, as_probability
from gsn_pymc.model.charts import to_points
from gsn_pymc.model.target import log_densities, to_values
from gsn_pymc.pymc.steps.base import BuilderStep
from gsn_pymc.results.tree import statistic_type
from gsn_pymc.sampling.chains import Batch, NutsChain

OPTIONS: dict[str, Any] = {"target_accept": as_probability, "max_treedepth": as_count}
"""The options of PyMC's NUTS that this one has too, with their checks."""


class CompiledNUTS(BuilderStep[NutsChain]):
    """Reports PyMC's own statistics, and shows its progress bar."""

    name = "nuts"
    default_tune_steps = NutsChain.warm_up
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {
        "divergences": (np.int64, []),
        **{name: (statistic_type(name), []) for name in NutsChain.statistics},
    }
    _progressbar_config = staticmethod(pm.NUTS._progressbar_config)

    def __init__(self, vars: Any = None, *, options: dict[str, Any], **kwargs: Any) -> None:
        self.options = {key: OPTIONS[key](value, key) for key, value in options.items()}
        self._divergences = 0
        super().__init__(vars, **kwargs)

    def new_chain(self, tune: int, start: np.ndarray) -> NutsChain:
        self._divergences = 0
        return NutsChain(self.landscape, self.rng, tune, start, **self.options)

    def fill(self, chain: NutsChain, batch: Batch, point: PointType) -> None:
        """Sort a mixture's components in the draws. The chain keeps its labels, as it must."""
        chain.advance(batch)
        target, posterior = self.landscape.target, self.landscape.posterior
        if target.predictors.components > 1:
            values = to_values(target, batch.points)
            batch.points[:] = to_points(target, posterior.in_order(values))
            batch.statistics[:, 0] = log_densities(target, batch.points)

    def step(self, point: PointType) -> tuple[PointType, StatsType]:
        point, stats = super().step(point)
        self._divergences += int(stats[0]["diverging"] and not self.tune)
        stats[0]["divergences"] = self._divergences
        return point, stats

    @staticmethod
    def _make_progressbar_update_functions() -> tuple[Any, ...]:
        (update,) = pm.NUTS._make_progressbar_update_functions()
        return (lambda stats: update(stats | {"tree_size": int(stats["n_steps"])}),)
