"""What the step methods share: moving between a model's point and a kernel's state."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
from pymc.blocking import PointType, StatsType
from pymc.step_methods.compound import BlockedStep, StepMethodState
from pymc.util import get_random_generator

from gsn_pymc.kernels.state import Candidate, State, accepts
from gsn_pymc.posterior.adaptation import dispersed_start
from gsn_pymc.posterior.stretch import slope
from gsn_pymc.posterior.target import log_density
from gsn_pymc.steps.recognition import find_core


def metropolis_hastings(
    rng: np.random.Generator,
    height_at: Callable[[np.ndarray], float],
    propose: Callable[[np.ndarray], Candidate],
    state: State,
    moves: int,
) -> tuple[State, float]:
    """Judge proposals by a log density in Python; return the state and the share accepted."""
    accepted = 0
    for _ in range(moves):
        candidate = propose(state.point)
        height = height_at(candidate.point)
        if accepts(rng, height - state.log_density + candidate.log_hastings):
            state, accepted = State(candidate.point, height), accepted + 1
    return state, accepted / moves


class CoreStep(BlockedStep):
    """Updates the free ones among mu, sigma and p of a model from ``build_model``.

    While the model is unchanged, the compiled kernels run on their own log density. Once the
    user has added to it, their proposals are judged by the model's.
    """

    _state_class = StepMethodState
    default_blocked = True

    def __init__(
        self,
        vars: Any = None,
        *,
        model: pm.Model | None = None,
        rng: Any = None,
        blocked: bool = True,
        initial_point: PointType | None = None,
        compile_kwargs: dict[str, Any] | None = None,
        summed_out: Any = None,
    ) -> None:
        model = pm.modelcontext(model)
        core = find_core(model)
        if core is None:
            raise ValueError(
                f"{type(self).__name__} needs a model from build_model or build_latent_model in "
                "which mu, sigma and p are each free or constant. Use a bare pm.sample() instead."
            )
        self.vars = [model.rvs_to_values[variable] for variable in core.variables]
        self.names = [variable.name for variable in self.vars]
        self.posterior, self.placement = core.posterior, core.placement
        self.model_logp = None
        if extras := [extra for extra in core.extras if extra is not summed_out]:
            logp = model.logp([*core.variables, core.observed, *extras])
            options = {"on_unused_input": "ignore", **(compile_kwargs or {})}
            self.model_logp = model.compile_fn(logp, inputs=model.value_vars, **options)
        self.rng, self.tune, self._started = get_random_generator(rng), True, False

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        self._started = False

    def step(self, point: PointType) -> tuple[PointType, StatsType]:
        position = self.placement.to_point(np.array([point[name] for name in self.names]))
        # PyMC does not jitter chains under a custom step, and R-hat needs dispersed starts.
        if not self._started and self.is_default_start(position):
            start = dispersed_start(self.rng, self.posterior.target, self.posterior.modes)
            position = start if self._height(point, start) > -np.inf else position
        self._started = True
        state, stats = self.advance(point, State(position, self._height(point, position)))
        return self._moved(point, state.point), [stats]

    def is_default_start(self, position: np.ndarray) -> bool:
        """Say whether the chain starts at the mode, and not where the user's initvals put it."""
        mode = self.posterior.modes[0]
        return bool(np.all(np.abs(position - mode.point) < 1e-3 * mode.widths))

    @abstractmethod
    def advance(self, point: PointType, state: State) -> tuple[State, dict[str, Any]]:
        """Make one draw, and return it with its statistics."""

    def on_model(
        self, point: PointType, state: State, propose: Callable[[np.ndarray], Candidate], moves: int
    ) -> tuple[State, float]:
        """Run Metropolis-Hastings on the model's own log density; return the share accepted."""
        return metropolis_hastings(self.rng, partial(self._height, point), propose, state, moves)

    def _height(self, point: PointType, position: np.ndarray) -> float:
        if self.model_logp is None:
            return log_density(self.posterior.target, position)
        log_slope = math.log(slope(position[0], self.placement.unit))
        return float(self.model_logp(self._moved(point, position))) - log_slope

    def _moved(self, point: PointType, position: np.ndarray) -> PointType:
        values = self.placement.to_values(position)
        named = zip(self.names, values, strict=True)
        return point | {name: np.asarray(value, point[name].dtype) for name, value in named}
