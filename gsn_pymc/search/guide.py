"""What a model's terms give to the search, and what the search returns."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gsn_pymc.model.base import Model
from gsn_pymc.search.newton import Mode


class Guide(NamedTuple):
    """Guesses, as rows with a value for each entry."""

    smooth: np.ndarray
    others: np.ndarray
    # Maps rows of values and their scores to better values.
    em_step: Callable[[np.ndarray, np.ndarray], np.ndarray]
    em_steps: int
    # Maps the values at the modes so far, best first, to further guesses.
    neighbours: Callable[[np.ndarray], np.ndarray]
    # Guesses that are climbed however low they lie.
    leads: np.ndarray = np.empty((0, 0))
    # Guesses whose mu differs by less than this share lead to the same mode.
    alike: float = 0.0


class LevelModes(NamedTuple):
    """The modes that one group has on its own, in the values of these entries."""

    entries: np.ndarray
    modes: list[Mode]


class Found(NamedTuple):
    """The modes in plain coordinates, the values at each, and how group effects were pooled."""

    modes: list[Mode]
    values: np.ndarray
    pooling: np.ndarray
    levels: Sequence[LevelModes] = ()


type Search = Callable[[Model], Found]
"""The search itself, with which terms work out their guesses from simpler models."""
