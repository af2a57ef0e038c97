"""What the step methods share: moving between a model's point and a kernel's state."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
from pymc.blocking import PointType, StatsType
from pymc.step_methods.compound import BlockedStep, StepMethodState
from pymc.util import get_random_generator

from gsn_pymc.model.target import log_density
from gsn_pymc.pymc.recognition import recognise
from gsn_pymc.sampling.state import Candidate, State, accepts


class BuilderStep(BlockedStep):
    """Updates all the variables that a builder made."""

    _state_class = StepMethodState
    default_blocked = True

    def __init__(
        self, vars: Any = None, *, model: pm.Model | None = None, rng: Any = None, **_: Any
    ) -> None:
        model = pm.modelcontext(model)
        if (found := recognise(model)) is None:
            raise ValueError(
                f"{type(self).__name__} needs a builder's model whose variables are each free or "
                "constant. Use a bare pm.sample() instead."
            )
        self.vars = [model.rvs_to_values[variable] for variable in found.variables]
        self.placement, self.landscape = found.placement, found.placement.landscape
        self.is_whole, self.rng, self.tune = found.is_whole, get_random_generator(rng), True

    def is_at_mode(self, position: np.ndarray) -> bool:
        """Say whether a chain starts at the mode, and not where the user's initvals put it."""
        mode = self.landscape.modes[0]
        return bool(
            np.all(np.abs(position - mode.point)[: len(mode.covariance)] < 0.01 * mode.widths)
        )


class ProposingStep(BuilderStep):
    """A step that also works on an edited model, whose own log density then judges each move."""

    def __init__(
        self,
        vars: Any = None,
        *,
        model: pm.Model | None = None,
        compile_kwargs: dict[str, Any] | None = None,
        summed_out: Any = None,
        **kwargs: Any,
    ) -> None:
        model = pm.modelcontext(model)
        super().__init__(vars, model=model, **kwargs)
        self.model_logp, self._started = None, False
        if not self.is_whole:
            terms = [
                term for term in (*model.basic_RVs, *model.potentials) if term is not summed_out
            ]
            options = {"on_unused_input": "ignore", **(compile_kwargs or {})}
            self.model_logp = model.compile_fn(
                model.logp(terms), inputs=model.value_vars, **options
            )

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        self._started = False

    def step(self, point: PointType) -> tuple[PointType, StatsType]:
        names, last = self.placement.names, self._last if self._started else None
        if last and all(point[name] is last[0][name] for name in names):
            position = last[1]  # no other step has moved these variables
        else:
            position = self.placement.to_point(point)
        # PyMC does not jitter chains under a custom step, and R-hat needs dispersed starts.
        if not self._started and self.is_at_mode(position):
            start = self.landscape.dispersed_start(self.rng)
            position = start if self._height(point, start) > -np.inf else position
        state, stats = self.advance(point, State(position, self._height(point, position)))
        self._started, self._last = True, (self._moved(point, state.point)[0], state.point)
        return self._last[0], [stats]

    _last: Any = None

    @abstractmethod
    def advance(self, point: PointType, state: State) -> tuple[State, dict[str, Any]]:
        """Make one draw, and return it with its statistics."""

    def on_model(
        self, point: PointType, state: State, propose: Callable[[np.ndarray], Candidate], moves: int
    ) -> tuple[State, float]:
        """Run Metropolis-Hastings on the model's own log density; return the share accepted."""
        accepted = 0
        for _ in range(moves):
            candidate = propose(state.point)
            height = self._height(point, candidate.point)
            if accepts(self.rng, height - state.log_density + candidate.log_hastings):
                state, accepted = State(candidate.point, height), accepted + 1
        return state, accepted / max(moves, 1)

    def _height(self, point: PointType, position: np.ndarray) -> float:
        if self.model_logp is None:
            return log_density(self.landscape.target, position)
        moved, log_jacobian = self._moved(point, position)
        return float(self.model_logp(moved)) + log_jacobian

    @np.errstate(all="ignore")
    def _moved(self, point: PointType, position: np.ndarray) -> tuple[PointType, float]:
        values, log_jacobians = self.placement.to_values(position[None])
        own = {name: np.asarray(rows[0], point[name].dtype) for name, rows in values.items()}
        return point | own, log_jacobians[0]
