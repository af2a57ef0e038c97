"""What the step methods share: running a chain, and handing its draws to PyMC."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
from pymc.blocking import PointType, StatsType
from pymc.step_methods.compound import BlockedStep, StepMethodState
from pymc.util import get_random_generator

from gsn_pymc.pymc.recognition import recognise
from gsn_pymc.sampling.chains import Batch, Chain
from gsn_pymc.sampling.state import Candidate, State, accepts

_ROWS_A_BATCH = 100_000
"""A batch has at most this many draws over the observations, so that the progress bar moves."""


class BuilderStep[C: Chain](BlockedStep):
    """Updates all the variables that a builder made.

    Its chain runs ahead, in batches that grow while no other step moves these variables.
    """

    _state_class = StepMethodState
    default_blocked = True
    counts_name = ""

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
        self._begin(0, 0)
        chain = self.new_chain(0, self.landscape.modes[0].point)
        if self.is_whole:  # compile before PyMC starts its processes
            chain.advance(chain.new_batch(0))

    @abstractmethod
    def new_chain(self, tune: int, start: np.ndarray) -> C:
        """Start a chain. Its last statistics must be the step's."""

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        self._begin(tune, draws)

    def _begin(self, tune: int, draws: int) -> None:
        self._chain: C | None = None
        self._ahead: list[tuple[PointType, dict[str, Any]]] = []
        self._tune, self._total, self._length, self._last = tune, tune + draws, 1, b""

    def step(self, point: PointType) -> tuple[PointType, StatsType]:
        if self._chain is None:
            self._chain = self.new_chain(self._tune, self._start(point))
        elif self._contents(point) != self._last:
            self._chain.move_to(self.placement.to_point(point), undone=len(self._ahead))
            self._ahead, self._length = [], 1
        self._ahead = self._ahead or self._next_draws(self._chain, point)
        own, stats = self._ahead.pop()
        self._last = self._contents(own)
        return point | own, [stats]

    def _contents(self, point: PointType) -> bytes:
        return b"".join([point[name].tobytes() for name in self.placement.names])

    def _start(self, point: PointType) -> np.ndarray:
        """Disperse a chain that no initvals have placed: PyMC does not, under a custom step."""
        given, mode = self.placement.to_point(point), self.landscape.modes[0]
        if np.any(np.abs(given - mode.point)[: len(mode.covariance)] > 0.01 * mode.widths):
            return given
        start = self.landscape.dispersed_start(self.rng)
        return start if self.allows(point, start) else given

    def allows(self, point: PointType, position: np.ndarray) -> bool:
        """Say whether the model gives a position any density, if the landscape does."""
        return True

    def fill(self, chain: C, batch: Batch, point: PointType) -> None:
        """Make the chain's next draws."""
        chain.advance(batch)

    def _next_draws(self, chain: C, point: PointType) -> list[tuple[PointType, dict[str, Any]]]:
        """Return some draws with their statistics, the last one first."""
        rows = len(self.landscape.posterior.model)
        size = max(1, min(self._length, self._total - chain.done))
        batch = chain.new_batch(size, counts=rows if self.counts_name else 0)
        self.fill(chain, batch, point)
        self._length = min(2 * size, max(4, _ROWS_A_BATCH // rows)) if self.is_whole else 1
        values, log_jacobians = self.placement.to_values(batch.points)
        values = {name: block.astype(point[name].dtype) for name, block in values.items()}
        values |= {self.counts_name: batch.counts} if self.counts_name else {}
        batch.statistics[:, 0] -= log_jacobians  # PyMC's lp is the density of its own variables
        names = list(self.stats_dtypes_shapes)[::-1]
        return [
            (
                {name: block[i, ...] for name, block in values.items()},
                dict(zip(names, row[::-1], strict=False)),
            )
            for i, row in enumerate(batch.statistics.tolist())
        ][::-1]


class ProposingStep[C: Chain](BuilderStep[C]):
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
        if not self.is_whole:
            terms = [t for t in (*model.basic_RVs, *model.potentials) if t is not summed_out]
            options = {"on_unused_input": "ignore", **(compile_kwargs or {})}
            self.model_logp = model.compile_fn(
                model.logp(terms), inputs=model.value_vars, **options
            )

    @abstractmethod
    def moves(self, chain: C) -> tuple[Callable[[np.ndarray], Candidate], int]:
        """Return the proposal for the next draw, and how often to try it."""

    def record(self, chain: C, batch: Batch, acceptance: float) -> None:
        """Note a draw that the model's own density has judged."""
        batch.points[0], batch.statistics[0, :2] = chain.state.point, (0.0, acceptance)
        chain.done += 1

    def allows(self, point: PointType, position: np.ndarray) -> bool:
        return self.is_whole or self._height(point, position) > -np.inf

    def fill(self, chain: C, batch: Batch, point: PointType) -> None:
        if self.is_whole:
            return chain.advance(batch)
        (propose, moves), accepted = self.moves(chain), 0
        chain.state = State(chain.state.point, self._height(point, chain.state.point))
        for _ in range(moves):
            candidate = propose(chain.state.point)
            height = self._height(point, candidate.point)
            if accepts(self.rng, height - chain.state.log_density + candidate.log_hastings):
                chain.state, accepted = State(candidate.point, height), accepted + 1
        return self.record(chain, batch, accepted / max(moves, 1))

    @np.errstate(all="ignore")
    def _height(self, point: PointType, position: np.ndarray) -> float:
        values, log_jacobians = self.placement.to_values(position[None])
        own = {name: np.asarray(rows[0], point[name].dtype) for name, rows in values.items()}
        return float(self.model_logp(point | own)) + log_jacobians[0]
