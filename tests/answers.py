"""Independent answers, and checks against them with tolerances from Monte Carlo error."""

import json
from pathlib import Path

import arviz_stats
import numpy as np
import pandas as pd
from scipy import special, stats

REFERENCE = Path(__file__).parent / "reference"
CASES = json.loads((REFERENCE / "posteriors" / "cases.json").read_text())
SHIFTED = json.loads((REFERENCE / "shifted" / "cases.json").read_text())
PARAMETERS = ("mu", "sigma", "p")
QUIET = {"progressbar": False, "quiet": True, "cores": 1, "chains": 2, "random_seed": 1}
# For a graph whose values are the subject of a test, and not its compilation.
UNCOMPILED = {"compile_kwargs": {"mode": "FAST_COMPILE"}}
# Standard errors. With some thousand comparisons in the suite, chance fails one run in a hundred.
Z = 4.5


def case(name):
    x = np.loadtxt(REFERENCE / "posteriors" / f"{name}.csv", skiprows=1)
    return x, CASES[name]["priors"]


def shifted_case(name):
    x = np.loadtxt(REFERENCE / "shifted" / f"{name}.csv", skiprows=1)
    return x, SHIFTED[name]["priors"]


def density_table():
    paths = sorted(REFERENCE.glob("density*.csv"))
    # Older versions of pandas can misread a number's last digit.
    tables = (pd.DataFrame(np.genfromtxt(path, delimiter=",", names=True)) for path in paths)
    return pd.concat(tables, ignore_index=True)


def simulate(rng, mu, sigma, p, size):
    counts = rng.geometric(p, size)
    return rng.normal(counts * mu, np.sqrt(counts) * sigma)


def components(mu, sigma, p, terms=4000):
    """The log weights and Normal components of a plain, long sum, along the last axis."""
    k = np.arange(1, terms + 1)
    mu, sigma, p = (np.expand_dims(value, -1) for value in (mu, sigma, p))
    return np.log(p) + special.xlog1py(k - 1, -p), stats.norm(k * mu, np.sqrt(k) * sigma)


def brute(method, x, mu, sigma, p, terms=4000):
    log_weights, normals = components(mu, sigma, p, terms)
    return special.logsumexp(log_weights + getattr(normals, method)(np.expand_dims(x, -1)), axis=-1)


def brute_interval(lower, upper, mu, sigma, p, terms=4000):
    log_weights, normals = components(mu, sigma, p, terms)
    lower, upper = np.expand_dims(lower, -1), np.expand_dims(upper, -1)
    left = upper < normals.mean()
    whole = np.where(left, normals.logcdf(upper), normals.logsf(lower))
    part = np.where(left, normals.logcdf(lower), normals.logsf(upper))
    with np.errstate(divide="ignore"):
        return special.logsumexp(log_weights + whole + np.log(-np.expm1(part - whole)), axis=-1)


def gradient(function, point, steps):
    """Fourth-order central differences."""
    point = np.asarray(point, dtype=float)
    return np.array(
        [
            (
                8 * (function(*point + h) - function(*point - h))
                - function(*point + 2 * h)
                + function(*point - 2 * h)
            )
            / (12 * h.sum())
            for h in np.diag(steps)
        ]
    )


def standard_error(draws):
    draws = np.atleast_2d(np.asarray(draws, dtype=float))
    return float(arviz_stats.mcse(draws, method="mean"))


def assert_mean(draws, expected, expected_error=0.0):
    error = np.hypot(standard_error(draws), expected_error)
    assert abs(np.mean(np.asarray(draws)) - expected) < Z * error


def assert_same_posterior(first, second, names=PARAMETERS):
    for name in names:
        a, b = np.asarray(first[name]), np.asarray(second[name])
        assert_mean(a, b.mean(), standard_error(b))
        squares = (b - b.mean()) ** 2
        assert_mean((a - b.mean()) ** 2, squares.mean(), standard_error(squares))


def assert_matches_case(idata, name, least_ess=400, cases=CASES):
    reference_error = cases[name]["reference_ess"] ** -0.5
    for parameter, expected in cases[name]["posterior"].items():
        draws = idata.posterior[parameter].to_numpy()
        assert arviz_stats.ess(draws) > least_ess
        if "mean" in expected:
            assert_mean(draws, expected["mean"], expected["sd"] * reference_error)
        for key in (key for key in expected if key.startswith("q")):
            share = int(key[1:]) / 1000
            ess = arviz_stats.ess(draws, method="quantile", prob=share)
            error = np.sqrt(share * (1 - share) * (1 / ess + reference_error**2))
            assert abs(np.mean(draws < expected[key]) - share) < Z * error, (parameter, key)


def assert_recovers(posterior, truth, sds=4):
    for name, value in truth.items():
        draws = posterior[name]
        distance = abs(draws.mean(("chain", "draw")) - value) / draws.std(("chain", "draw"))
        assert (distance < sds).all(), (name, distance.to_numpy())


def brute_vector(x, mu, cov, p, terms=150):
    parts = [
        stats.geom.logpmf(k, p) + stats.multivariate_normal.logpdf(x, k * mu, k * cov)
        for k in range(1, terms)
    ]
    return special.logsumexp(parts, axis=0)


class SoftEnds:
    """A log-uniform scale over the root of a standard exponential."""

    def __init__(self, low, high):
        self.scale = stats.loguniform(low, high)
        self.nodes = self.scale.ppf((np.arange(2000) + 0.5) / 2000)

    def rvs(self, size, random_state):
        return self.scale.rvs(size, random_state) / np.sqrt(random_state.exponential(size=size))

    def cdf(self, x):
        return np.exp(-((self.nodes / np.expand_dims(x, -1)) ** 2)).mean(axis=-1)
