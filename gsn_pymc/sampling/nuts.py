"""The No-U-Turn sampler with multinomial sampling (Hoffman and Gelman, 2014; Betancourt, 2017).

It is compiled so that it can alternate with jumps without Python in the loop. Momenta live in the
metric's noise, where the mass matrix is the identity.
"""

import math
from typing import NamedTuple

import numpy as np

from gsn_pymc.jit import jit, jit_inner
from gsn_pymc.model.target import Target, evaluate, new_work
from gsn_pymc.sampling.metric import Metric, add_coloured, whiten_gradient
from gsn_pymc.sampling.state import State
from gsn_pymc.series.special import dot

_LARGEST_ENERGY_ERROR = 1000.0
"""A larger one is a divergence, as in PyMC and Stan."""


# The rows of a position in phase space. MOVE is the noise that leads to it from the start.
_POINT, _MOVE, _FORCE, _MOMENTUM = range(4)
# What is kept of an open subtree: its first momentum and the one before, and the path's sums of
# momenta before each of those and through the first.
_FIRST, _PREVIOUS, _BEFORE_FIRST, _BEFORE_PREVIOUS, _THROUGH_FIRST = range(5)


class Transition(NamedTuple):
    """The statistics of one draw, under PyMC's names."""

    acceptance_rate: float
    tree_depth: float
    n_steps: float
    diverging: float
    reached_max_treedepth: float
    energy: float
    energy_error: float
    max_energy_error: float
    index_in_trajectory: float


class StepSize(NamedTuple):
    """The state of Nesterov's dual averaging."""

    log_step: float
    log_mean: float
    log_goal: float
    mean_miss: float = 0.0
    draws: float = 0.0


def start_step_size(step: float) -> StepSize:
    """Start the tuning from a step size."""
    return StepSize(math.log(step), math.log(step), math.log(2 * step))


@jit_inner
def tuned_step_size(size: StepSize, miss: float) -> StepSize:
    """Learn from one draw, whose acceptance rate fell short of its target by ``miss``."""
    count = size.draws + 1
    mean_miss = size.mean_miss + (miss - size.mean_miss) / (count + 10)
    log_step = size.log_goal - math.sqrt(count) / 0.1 * mean_miss
    log_mean = size.log_mean + (log_step - size.log_mean) * count**-0.75
    return StepSize(log_step, log_mean, size.log_goal, mean_miss, count)


@jit_inner
def _add(total: np.ndarray, factor: float, vector: np.ndarray) -> None:
    for i in range(len(total)):
        total[i] += factor * vector[i]


@jit_inner
def _copy(goal: np.ndarray, source: np.ndarray) -> None:
    for row in range(len(goal)):
        for i in range(goal.shape[1]):
            goal[row, i] = source[row, i]


@jit_inner
def _is_turning(
    first: np.ndarray, last: np.ndarray, through: np.ndarray, before: np.ndarray
) -> bool:
    """Say whether part of a path has turned back, given the sums of momenta up to its ends."""
    return dot(first, through) <= dot(first, before) or dot(last, through) <= dot(last, before)


@jit_inner
def _has_turned(marks: np.ndarray, level: int, last: np.ndarray, total: np.ndarray) -> bool:
    """Test a finished subtree and, as Stan does, each half with the nearest point of the other.

    Without those two, a path that has gone once round a Normal law would run on to the last depth.
    """
    whole, right = marks[level], marks[level - 1]
    if _is_turning(whole[_FIRST], last, total, whole[_BEFORE_FIRST]):
        return True
    return level > 1 and (
        _is_turning(whole[_FIRST], right[_FIRST], right[_THROUGH_FIRST], whole[_BEFORE_FIRST])
        or _is_turning(right[_PREVIOUS], last, total, right[_BEFORE_PREVIOUS])
    )


@jit_inner
def _open(mark: np.ndarray, first: np.ndarray, previous: np.ndarray, total: np.ndarray) -> None:
    """Start a subtree. ``total`` does not hold its first momentum yet."""
    for i in range(len(total)):
        mark[_FIRST, i], mark[_PREVIOUS, i], mark[_BEFORE_FIRST, i] = (
            first[i],
            previous[i],
            total[i],
        )
        mark[_BEFORE_PREVIOUS, i] = total[i] - previous[i]
        mark[_THROUGH_FIRST, i] = total[i] + first[i]


@jit
def nuts(
    rng: np.random.Generator,
    target: Target,
    metric: Metric,
    state: State,
    step: float,
    max_depth: int,
    leap: np.ndarray,
) -> tuple[State, Transition]:
    """Make one draw. ``leap`` receives the move and its change of the gradient, for the metric."""
    size, work = len(state.point), new_work(target)
    # The two ends, the draw so far, and the draw from the newest half.
    phases, gradient = np.zeros((4, 4, size)), np.empty(size)
    chosen, newest, start = phases[2], phases[3], phases[0]
    marks, total, previous = np.empty((max_depth + 1, 5, size)), np.empty(size), np.empty(size)

    height = evaluate((target, state.point, gradient, work))[0]
    whiten_gradient(metric, gradient, start[_FORCE])
    for i in range(size):
        start[_POINT, i], start[_MOMENTUM, i] = state.point[i], rng.standard_normal()
        total[i], leap[1, i] = start[_MOMENTUM, i], start[_FORCE, i]
    _copy(phases[1], start)
    _copy(chosen, start)
    energy = dot(total, total) / 2 - height
    log_weight, accepted, worst, error, index = 0.0, 0.0, 0.0, 0.0, 0
    steps, depth, backwards, diverging, is_done = 0, 0, 0, False, False
    while depth < max_depth and not is_done:
        way = 1 if rng.random() < 0.5 else -1
        end, signed, own_weight = phases[(way + 1) // 2], way * step, -math.inf
        own_height, own_error, own_index = 0.0, 0.0, 0
        momentum, tree = end[_MOMENTUM], marks[depth + 1]
        for i in range(size):  # the doubled tree starts at the other end
            tree[_FIRST, i], tree[_BEFORE_FIRST, i] = phases[(1 - way) // 2, _MOMENTUM, i], 0.0
        for leaf in range(1 << depth):
            for i in range(size):
                previous[i] = momentum[i]
            _add(momentum, signed / 2, end[_FORCE])
            _add(end[_MOVE], signed, momentum)
            add_coloured(metric, momentum, signed, end[_POINT])
            there = evaluate((target, end[_POINT], gradient, work))[0]
            whiten_gradient(metric, gradient, end[_FORCE])
            _add(momentum, signed / 2, end[_FORCE])
            miss = dot(momentum, momentum) / 2 - there - energy
            steps, backwards = steps + 1, backwards + (way < 0)
            if not abs(miss) < _LARGEST_ENERGY_ERROR:
                diverging = is_done = True
                worst = miss if abs(miss) < math.inf else math.inf
                break
            accepted += math.exp(min(-miss, 0.0))
            worst = miss if abs(miss) > abs(worst) else worst
            own_weight = np.logaddexp(own_weight, -miss)
            if rng.random() < math.exp(-miss - own_weight):
                _copy(newest, end)
                own_height, own_error = there, miss
                own_index = steps - backwards if way > 0 else -backwards
            for level in range(1, depth + 1):
                if leaf % (1 << level) == 0:
                    _open(marks[level], momentum, previous, total)
            _add(total, 1.0, momentum)
            for level in range(1, depth + 1):
                if (leaf + 1) % (1 << level) == 0:
                    is_done |= _has_turned(marks, level, momentum, total)
            if is_done:
                break
        depth += 1
        if not is_done:
            if rng.random() < math.exp(min(own_weight - log_weight, 0.0)):
                _copy(chosen, newest)
                height, error, index = own_height, own_error, own_index
            log_weight = np.logaddexp(log_weight, own_weight)
            is_done = _has_turned(marks, depth, momentum, total)
    for i in range(size):
        leap[0, i], leap[1, i] = chosen[_MOVE, i], chosen[_FORCE, i] - leap[1, i]
    counts = float(depth), float(steps), 1.0 * diverging, 1.0 - is_done
    statistics = Transition(accepted / steps, *counts, energy + error, error, worst, float(index))
    return State(chosen[_POINT].copy(), height), statistics
