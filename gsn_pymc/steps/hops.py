"""The step that moves between the modes of the larger builders' models."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
import pymc as pm
from pymc.blocking import DictToArrayBijection, PointType, RaveledVars, StatsType
from pymc.pytensorf import extract_obs_data
from pymc.step_methods.compound import BlockedStep
from pymc.util import get_random_generator

from gsn_pymc.kernels.hops import ModeFamily, propose_hop
from gsn_pymc.kernels.state import State
from gsn_pymc.steps.base import metropolis_hastings

_MOST_HOPS = 30


class Landscape(NamedTuple):
    """The modes that share the mass, over the flattened value variables with these names."""

    names: list[str]
    families: list[ModeFamily]
    # The covariance at the dominant mode, if it is known.
    metric: np.ndarray | None = None
    # The observations for which they were found.
    data: np.ndarray | None = None

    def is_current(self, model: pm.Model) -> bool:
        """Say whether the model still has just the one likelihood, of the same observations."""
        terms = model.observed_RVs + model.potentials
        return len(terms) == 1 and np.array_equal(_observations(model), np.asarray(self.data))


def _observations(model: pm.Model) -> np.ndarray:
    return extract_obs_data(model.rvs_to_values[model.observed_RVs[0]])


def attach_landscape(model: pm.Model, landscape: Landscape) -> None:
    """Tag a model with its modes. A stale tag is harmless: the model's own logp judges each hop."""
    model.observed_RVs[0].tag.gsn_landscape = landscape._replace(data=_observations(model))


def landscape_of(model: pm.Model) -> Landscape | None:
    """Return a model's modes, if it still has all the variables that they refer to."""
    names = {variable.name for variable in model.value_vars}
    for observed in model.observed_RVs:
        landscape = getattr(observed.tag, "gsn_landscape", None)
        if landscape and names.issuperset(landscape.names):
            return landscape
    return None


class ModeHops(BlockedStep):
    """Metropolis-Hastings hops between modes. A bare ``pm.sample()`` pairs it with NUTS."""

    name = "gsn_hops"
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {"jump_acceptance_rate": (np.float64, [])}

    def __init__(
        self, vars: Any = None, *, model: pm.Model, compile_kwargs: Any = None, **_: Any
    ) -> None:
        landscape = landscape_of(model)
        assert landscape is not None
        self.names, self.families = landscape.names, landscape.families
        self.vars = [variable for variable in model.value_vars if variable.name in self.names]
        self.model_logp = model.compile_logp(**compile_kwargs or {})
        pairs = sum(len(family.centres) * (len(family.centres) - 1) for family in self.families)
        self.hops, self.rng = min(pairs + 1, _MOST_HOPS), get_random_generator()

    def step(self, point: PointType) -> tuple[PointType, StatsType]:
        flat = DictToArrayBijection.map({name: point[name] for name in self.names})

        def moved(position: np.ndarray) -> PointType:
            return DictToArrayBijection.rmap(RaveledVars(position, flat.point_map_info), point)

        state, rate = metropolis_hastings(
            self.rng,
            lambda position: float(self.model_logp(moved(position))),
            lambda at: propose_hop(
                self.rng, self.families[self.rng.integers(len(self.families))], at
            ),
            State(flat.data, float(self.model_logp(point))),
            self.hops,
        )
        return moved(state.point), [{"jump_acceptance_rate": rate}]
