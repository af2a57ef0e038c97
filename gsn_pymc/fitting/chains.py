"""Chains of each compiled sampler, advanced a stretch at a time."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from gsn_pymc.jit import jit, jit_inner
from gsn_pymc.kernels.gibbs import gibbs
from gsn_pymc.kernels.jumps import jump
from gsn_pymc.kernels.metropolis import (
    DEFAULT_THIN,
    Scales,
    Tuning,
    metropolis,
    scales_from,
    start_tuning,
    tune,
)
from gsn_pymc.kernels.state import State
from gsn_pymc.posterior.adaptation import dispersed_start
from gsn_pymc.posterior.mixture import Mixture
from gsn_pymc.posterior.posterior import Posterior
from gsn_pymc.posterior.target import Target, log_density, theta_at
from gsn_pymc.series.counts import linked_complete

COLUMNS = ("mu", "sigma", "p", "lp", "acceptance_rate")


class Stretch(NamedTuple):
    """Where consecutive draws are written: rows of ``COLUMNS``, and rows of counts if kept."""

    table: np.ndarray
    counts: np.ndarray


class Chain(ABC):
    """One chain. How its draws are cut into stretches does not change them."""

    warm_up: int

    def __init__(self, posterior: Posterior, rng: np.random.Generator) -> None:
        self.posterior, self.rng = posterior, rng
        start = dispersed_start(rng, posterior.target, posterior.modes)
        self.state = State(start, log_density(posterior.target, start))

    @abstractmethod
    def advance(self, stretch: Stretch, tuning: bool) -> None:
        """Fill the stretch with the next draws."""


class JumpChain(Chain):
    """The fitted mixture with local moves. It has nothing to tune, so it warms up briefly."""

    warm_up = 50

    def advance(self, stretch: Stretch, tuning: bool) -> None:
        mixture, moves = self.posterior.proposal
        arguments = self.rng, self.posterior.target, mixture, moves
        self.state = _run_jumps(*arguments, self.state, stretch.table)


class GibbsChain(Chain):
    """The Gibbs sampler with marginal moves."""

    warm_up = 50

    def advance(self, stretch: Stretch, tuning: bool) -> None:
        linked_complete.load()
        mixture, moves = self.posterior.proposal
        arguments = self.rng, self.posterior.target, mixture, 1 + moves
        self.state = _run_gibbs(*arguments, self.posterior.sample.all_bounds, self.state, stretch)


class MetropolisChain(Chain):
    """The report's sampler."""

    warm_up = 500

    def __init__(self, posterior: Posterior, rng: np.random.Generator) -> None:
        super().__init__(posterior, rng)
        self.tuning = start_tuning(posterior.target, posterior.modes[0])

    def advance(self, stretch: Stretch, tuning: bool) -> None:
        self.state, self.tuning = _run_metropolis(
            self.rng, self.posterior.target, self.state, self.tuning, tuning, stretch.table
        )


@jit_inner
def _record(row: np.ndarray, target: Target, state: State, acceptance: float) -> None:
    row[0], row[1], row[2] = theta_at(target, state.point)
    row[3], row[4] = state.log_density, acceptance


@jit
def _run_jumps(
    rng: np.random.Generator,
    target: Target,
    mixture: Mixture,
    moves: int,
    state: State,
    table: np.ndarray,
) -> State:
    for i in range(len(table)):
        state, acceptance = jump(rng, target, mixture, state, moves)
        _record(table[i], target, state, acceptance)
    return state


@jit
def _run_gibbs(
    rng: np.random.Generator,
    target: Target,
    mixture: Mixture,
    moves: int,
    cells: np.ndarray,
    state: State,
    stretch: Stretch,
) -> State:
    for i in range(len(stretch.table)):
        state, acceptance, counts = gibbs(rng, target, mixture, cells, state, moves)
        _record(stretch.table[i], target, state, acceptance)
        for j in range(stretch.counts.shape[1]):
            stretch.counts[i, j] = counts[j]
    return state


@jit
def _run_metropolis(
    rng: np.random.Generator,
    target: Target,
    state: State,
    tuning: Tuning,
    is_tuning: bool,
    table: np.ndarray,
) -> tuple[State, Tuning]:
    for i in range(len(table)):
        scales = scales_from(tuning, Scales(np.nan, np.nan, np.nan))
        state, acceptance = metropolis(rng, target, scales, state, DEFAULT_THIN)
        if is_tuning:
            tuning = tune(tuning, theta_at(target, state.point), acceptance)
        _record(table[i], target, state, acceptance)
    return state, tuning
