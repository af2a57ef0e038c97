"""The compiled NUTS with jumps as a step method, for a model that is as it was built."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pymc as pm
from pymc.blocking import PointType, StatsType

from gsn_pymc.data.checks import as_count, as_probability
from gsn_pymc.pymc.steps.base import BuilderStep
from gsn_pymc.results.tree import statistic_type
from gsn_pymc.sampling.chains import NutsChain

OPTIONS: dict[str, Any] = {"target_accept": as_probability, "max_treedepth": as_count}
"""The options of PyMC's NUTS that this one has too, with their checks."""

_ROWS_A_BATCH = 20_000
"""A batch has this many draws over the number of observations, so that the progress bar moves."""


class CompiledNUTS(BuilderStep):
    """Runs a ``NutsChain`` ahead in batches, and hands its draws to PyMC one at a time."""

    name = "nuts"
    default_tune_steps = NutsChain.warm_up
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {
        "divergences": (np.int64, []),
        **{name: (statistic_type(name), []) for name in NutsChain.statistics},
    }
    _progressbar_config = staticmethod(pm.NUTS._progressbar_config)

    def __init__(self, vars: Any = None, *, options: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(vars, **kwargs)
        self.options = {key: OPTIONS[key](value, key) for key, value in options.items()}
        self._draws: Iterator[tuple[PointType, StatsType]] | None = None
        # Before PyMC starts its processes, each of which would otherwise compile.
        chain = NutsChain(self.landscape, self.rng, 0, **self.options)
        chain.advance(chain.new_batch(0))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_draws": None}

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        self._lengths, self._draws = (tune, draws), None

    def step(self, point: PointType) -> tuple[PointType, StatsType]:
        self._draws = self._draws or self._run(point)
        return next(self._draws)

    def _run(self, point: PointType) -> Iterator[tuple[PointType, StatsType]]:
        (tune, draws), start, divergences = self._lengths, self.placement.to_point(point), 0
        chain = NutsChain(
            self.landscape,
            self.rng,
            tune,
            None if self.is_at_mode(start) else start,
            **self.options,
        )
        length = max(4, _ROWS_A_BATCH // len(self.landscape.posterior.model))
        while True:
            batch = chain.new_batch(max(1, min(length, tune + draws - chain.done)))
            first = chain.done
            chain.advance(batch)
            values, log_jacobians = self.placement.to_values(batch.points)
            # PyMC reads a point by position, and a copied model has its own order.
            ordered = [(name, values[name].astype(old.dtype)) for name, old in point.items()]
            batch.statistics[:, 0] -= log_jacobians  # PyMC's lp is the density of its own variables
            for i, row in enumerate(batch.statistics.tolist()):
                stats = dict(zip(chain.statistics, row, strict=True))
                divergences += int(stats["diverging"]) * (first + i >= tune)
                yield (
                    {name: rows[i, ...] for name, rows in ordered},
                    [stats | {"divergences": divergences}],
                )

    @staticmethod
    def _make_progressbar_update_functions() -> tuple[Any, ...]:
        (update,) = pm.NUTS._make_progressbar_update_functions()
        return (lambda stats: update(stats | {"tree_size": int(stats["n_steps"])}),)
