"""Data as people record them, and real combs, for the tests and the study of the grid detection."""

import numpy as np

from tests.answers import simulate


def significant(x, digits):
    return np.array([float(f"{value:.{digits - 1}e}") for value in x])


def to_unit(x, unit):
    return unit * np.rint(x / unit)


def heaped(rng, x, share, coarse, fine):
    return np.where(rng.random(len(x)) < share, to_unit(x, coarse), to_unit(x, fine) if fine else x)


def filled(rng, x):
    x = np.rint(x)
    x[: rng.integers(2, 6)] = x.mean()
    return x


GRIDS = {
    "converted, decimals": lambda rng, x: (
        (np.rint(x) / (factor := rng.choice([7, 60, 12, 2.54, 30.44]))).round(rng.integers(2, 7))
        * factor
    ),
    "converted, digits": lambda rng, x: significant(np.rint(x) / 60, rng.integers(3, 7)) * 60,
    "heaped": lambda rng, x: heaped(rng, x, rng.uniform(0.5, 0.97), rng.choice([5, 10]), 1),
    "two resolutions": lambda rng, x: heaped(
        rng, x, rng.uniform(0.3, 0.97), *[(1, 0.1), (2, 1), (2.54, 0.1), (5, 0)][rng.integers(4)]
    ),
    "significant digits": lambda rng, x: significant(x, rng.integers(1, 4)),
    "filled in": filled,
}


def recorded(rng, kind, size):
    """Return a smooth law's draws, recorded in this way, and that law's mu."""
    mu = rng.uniform(12, 30)
    x = simulate(rng, mu, mu * rng.uniform(0.25, 0.6), rng.uniform(0.3, 0.7), size)
    return GRIDS[kind](rng, x), x, mu


def comb(rng, kind, size):
    """Return a comb's draws, "exact", "rounded" or "blunted", its exact draws and its mu."""
    mu = rng.uniform(2, 60)
    sigma = mu * 10 ** rng.uniform(-2.5, -1)
    x = simulate(rng, mu, sigma, rng.uniform(0.1, 0.7), size)
    units = np.outer(10.0 ** np.arange(-4, 2), [1, 2, 5]).ravel()
    low, high = (2 * sigma, mu / 3) if kind == "blunted" else (sigma / 10, 2 * sigma)
    unit = rng.choice([*units[(units > low) & (units < high)]] or [high])
    mu, x = (mu, x) if rng.random() < 0.5 else (to_unit(mu, unit), x * to_unit(mu, unit) / mu)
    return x if kind == "exact" else to_unit(x, unit), x, mu
