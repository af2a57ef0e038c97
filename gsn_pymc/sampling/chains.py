"""Chains of each compiled sampler, advanced a batch of draws at a time."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from gsn_pymc.codegen import borrowed
from gsn_pymc.jit import jit, jit_inner
from gsn_pymc.model.target import Target, log_density
from gsn_pymc.sampling.gibbs import gibbs
from gsn_pymc.sampling.jumps import Jumps, jump
from gsn_pymc.sampling.landscape import Landscape
from gsn_pymc.sampling.metric import Metric
from gsn_pymc.sampling.metropolis import (
    DEFAULT_THIN,
    Scales,
    Tuning,
    metropolis,
    scales_from,
    start_tuning,
    tune,
)
from gsn_pymc.sampling.nuts import StepSize, Transition, nuts, start_step_size, tuned_step_size
from gsn_pymc.sampling.state import Candidate, State, decide, theta_at
from gsn_pymc.series.counts import linked_complete

_ALL_TUNED = Scales(math.nan, math.nan, math.nan)
_METRIC_UPDATES = (0.1, 0.25, 0.5, 0.8)
"""As shares of the warm-up. The rest of it tunes only the step size."""

_MOST_REFUSED = 0.15
"""A sketch is dropped if the target refuses more of its moves in any part of the warm-up."""


@borrowed
class Batch(NamedTuple):
    """Where consecutive draws are written: rows of points, of statistics, and of counts if kept."""

    points: np.ndarray
    statistics: np.ndarray
    counts: np.ndarray

    def rows(self, *index: slice | int) -> Self:
        return type(self)(*(array[index] for array in self))


class Chain(ABC):
    """One chain. How its draws are cut into batches does not change them."""

    warm_up: ClassVar[int] = 20
    statistics: ClassVar[tuple[str, ...]] = ("lp", "acceptance_rate")

    def __init__(
        self,
        landscape: Landscape,
        rng: np.random.Generator,
        tune: int,
        start: np.ndarray | None = None,
    ) -> None:
        self.landscape, self.rng, self.tune, self.done = landscape, rng, tune, 0
        start = landscape.dispersed_start(rng) if start is None else start
        self.state = State(start, log_density(landscape.target, start))

    def new_batch(self, *shape: int, counts: int = 0) -> Batch:
        """Allocate room for draws."""
        sizes = len(self.state.point), len(self.statistics)
        return Batch(
            *(np.empty((*shape, size)) for size in sizes), np.empty((*shape, counts), np.int64)
        )  # type: ignore[call-arg]

    def advance(self, batch: Batch) -> None:
        """Fill the batch with the next draws. The first ``tune`` of the chain are its warm-up."""
        first, last = self.done, self.done + len(batch.points)
        for stop in sorted({last, *(pause for pause in self.pauses() if first < pause < last)}):
            self.run(batch.rows(slice(self.done - first, stop - first)), self.done < self.tune)
            self.done = stop

    def move_to(self, point: np.ndarray, undone: int) -> None:
        """Take back the last few draws, and go on from another point."""
        self.state = State(point, log_density(self.landscape.target, point))
        self.done -= undone

    def pauses(self) -> list[int]:
        """Return the draws before which a run must end."""
        return [self.tune]

    @abstractmethod
    def run(self, batch: Batch, tuning: bool) -> None:
        """Fill a batch that lies between two pauses."""


class JumpChain(Chain):
    """The fitted proposal with local moves. It has nothing to tune, so it warms up briefly."""

    def __init__(
        self,
        landscape: Landscape,
        rng: np.random.Generator,
        tune: int,
        start: np.ndarray | None = None,
        jumps: Jumps | None = None,
    ) -> None:
        super().__init__(landscape, rng, tune, start)
        self.jumps = jumps or landscape.jumps

    def run(self, batch: Batch, tuning: bool) -> None:
        self.state = _run_jumps(self.rng, self.landscape.target, self.jumps, self.state, batch)


class GibbsChain(JumpChain):
    """The Gibbs sampler with marginal moves."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.jumps = self.jumps._replace(moves=1 + self.landscape.jumps.moves)
        linked_complete.load()

    def run(self, batch: Batch, tuning: bool) -> None:
        target, cells = self.landscape.target, self.landscape.posterior.model.sample.all_bounds
        self.state = _run_gibbs(self.rng, target, self.jumps, cells, self.state, batch)


class MetropolisChain(Chain):
    """Garg's sampler. The scales that are not ``given`` are tuned."""

    warm_up = 500
    statistics = (*Chain.statistics, *Scales._fields)

    def __init__(
        self,
        landscape: Landscape,
        rng: np.random.Generator,
        tune: int,
        start: np.ndarray | None = None,
        given: Scales = _ALL_TUNED,
        thin: int = DEFAULT_THIN,
    ) -> None:
        super().__init__(landscape, rng, tune, start)
        self.given, self.thin = given, thin
        self.tuning = start_tuning(landscape.target, landscape.modes[0])

    def run(self, batch: Batch, tuning: bool) -> None:
        moves = self.landscape.target, self.given, self.thin
        self.state, self.tuning = _run_metropolis(
            self.rng, *moves, self.state, self.tuning, tuning, batch
        )


class NutsOptions(NamedTuple):
    """``thin`` is the number of transitions for each draw."""

    target_accept: float
    max_treedepth: int = 10
    thin: int = 1


class NutsChain(Chain):
    """Jumps and NUTS in turn. The metric starts as the dominant mode's, and warm-up improves it.

    Where the landscape has a sketch, NUTS runs on that. It is reversible, so its result is a
    proposal that the target judges by the ratio of the two densities.
    """

    warm_up = 300
    statistics = ("lp", "jump_acceptance_rate", "step_size", "step_size_bar", *Transition._fields)

    def __init__(
        self,
        landscape: Landscape,
        rng: np.random.Generator,
        tune: int,
        start: np.ndarray | None = None,
        **options: Any,
    ) -> None:
        super().__init__(landscape, rng, tune, start)
        self.options = NutsOptions(landscape.target_accept)._replace(**options)
        self.metric = landscape.metric.dense()
        self.jumps = landscape.jumps_beside_another_sampler
        if landscape.jumps.moves == 1:  # one draw from so good a proposal is enough
            self.jumps = landscape.jumps
        self.step_size = start_step_size(0.7 * len(self.state.point) ** -0.25)
        self.leaps: list[np.ndarray] = []
        # Warm-up has to be long enough to find a poor sketch out.
        self.has_sketch, self.refused = len(self.pauses()) > 1 and bool(landscape.sketch), 0

    def pauses(self) -> list[int]:
        return [
            *(int(share * self.tune) for share in _METRIC_UPDATES if self.tune >= 40),
            self.tune,
        ]

    def run(self, batch: Batch, tuning: bool) -> None:
        size = len(batch.points)
        leaps = np.empty((size if tuning else 1, 2, len(self.state.point)))
        target = self.landscape.target
        sketch: Any = self.landscape.sketch if self.has_sketch else target
        moves = target, sketch, self.jumps, self.metric, self.options
        self.state, self.step_size, refused = _run_nuts(
            self.rng, *moves, self.state, self.step_size, tuning, batch, leaps
        )
        self.leaps += [leaps] * tuning
        self.refused += refused
        if size and self.done + size in self.pauses()[:-1]:
            leaps = np.concatenate(self.leaps)
            self.has_sketch &= self.refused < _MOST_REFUSED * len(leaps) * self.options.thin
            self.metric = self.metric.adapted(*leaps.transpose(1, 0, 2))
            self.step_size = start_step_size(math.exp(self.step_size.log_mean))
            self.leaps, self.refused = [], 0


@jit_inner
def _record(batch: Batch, i: int, state: State, acceptance: float) -> None:
    for j in range(len(state.point)):
        batch.points[i, j] = state.point[j]
    batch.statistics[i, 0], batch.statistics[i, 1] = state.log_density, acceptance


@jit
def _run_jumps(
    rng: np.random.Generator, target: Target, jumps: Jumps, state: State, batch: Batch
) -> State:
    for i in range(len(batch.points)):
        state, acceptance = jump(rng, target, jumps, state)
        _record(batch, i, state, acceptance)
    return state


@jit
def _run_gibbs(
    rng: np.random.Generator,
    target: Target,
    jumps: Jumps,
    cells: np.ndarray,
    state: State,
    batch: Batch,
) -> State:
    for i in range(len(batch.points)):
        state, acceptance, counts = gibbs(rng, target, jumps, cells, state)
        _record(batch, i, state, acceptance)
        for j in range(batch.counts.shape[1]):
            batch.counts[i, j] = counts[j]
    return state


@jit
def _run_metropolis(
    rng: np.random.Generator,
    target: Target,
    given: Scales,
    thin: int,
    state: State,
    tuning: Tuning,
    is_tuning: bool,
    batch: Batch,
) -> tuple[State, Tuning]:
    for i in range(len(batch.points)):
        scales = scales_from(tuning, given)
        state, acceptance = metropolis(rng, target, scales, state, thin)
        for j in range(len(scales)):
            batch.statistics[i, 2 + j] = scales[j]
        if is_tuning:
            tuning = tune(tuning, theta_at(target, state.point), acceptance)
        _record(batch, i, state, acceptance)
    return state, tuning


@jit
def _run_nuts(
    rng: np.random.Generator,
    target: Target,
    sketch: Target,
    jumps: Jumps,
    metric: Metric,
    options: NutsOptions,
    state: State,
    size: StepSize,
    is_tuning: bool,
    batch: Batch,
    leaps: np.ndarray,
) -> tuple[State, StepSize, int]:
    is_exact, refused = sketch.tally.known == target.tally.known, 0
    for i in range(len(batch.points)):
        row, diverging = batch.statistics[i], 0.0
        for _ in range(options.thin):
            state, jumped = jump(rng, target, jumps, state)
            # A random step keeps paths from closing, and lets some into narrow places.
            step = math.exp(
                (size.log_step if is_tuning else size.log_mean) + 0.3 - 0.8 * rng.random()
            )
            leap = leaps[i * is_tuning]
            end, made = nuts(rng, sketch, metric, state, step, options.max_treedepth, leap)
            if not is_exact:
                fall = log_density(sketch, state.point) - end.log_density
                end, is_accepted = decide(rng, target, state, Candidate(end.point, fall))
                refused += not is_accepted
            state = end
            if is_tuning:
                size = tuned_step_size(size, options.target_accept - made.acceptance_rate)
            _record(batch, i, state, jumped)
            row[2] = step
            row[3] = math.exp(size.log_mean)
            diverging = max(diverging, made.diverging)
            for j in range(len(made)):
                row[4 + j] = made[j]
        row[_DIVERGING] = diverging
    return state, size, refused


_DIVERGING = NutsChain.statistics.index("diverging")
