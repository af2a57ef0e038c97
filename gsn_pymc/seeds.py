"""Turning what users pass as a seed into a generator."""

import copy

import numpy as np

from gsn_pymc.data.checks import Seed


def as_generator(seed: Seed) -> np.random.Generator:
    """Return a generator that can spawn. A seed is left as it was, and a generator moves on."""
    if isinstance(seed, np.random.RandomState):
        return np.random.default_rng(seed.randint(2**32, size=4, dtype=np.uint32))
    if isinstance(seed, np.random.SeedSequence):
        seed = copy.copy(seed)  # it counts its children
    rng = np.random.default_rng(seed)
    if isinstance(rng.bit_generator.seed_seq, np.random.SeedSequence):
        return rng
    return np.random.default_rng(rng.integers(2**32, size=4))  # it wraps a RandomState
