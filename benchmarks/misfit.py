"""How often the misfit check speaks on data from the fitted model, and what it adds to `fit`."""

import numpy as np

import gsn_pymc as gsn
from benchmarks.tools import timed
from gsn_pymc.stats import geomskewnorm

SETS = 200


def problem(form, rng):
    size, mu, p = rng.choice([30, 100, 300, 1000, 5000]), rng.normal(0, 2), rng.uniform(0.1, 1)
    x = geomskewnorm.rvs(mu, 1, p, size=size, random_state=rng)
    match form:
        case "rounded":
            return np.rint(2 * x), {}
        case "shifted":
            return x + 50, {"location": True}
        case "log, with zeros":
            return np.exp(x / x.std()) * (rng.random(size) > 0.2), {"log": True}
        case "censored regression":
            z = rng.normal(size=size)
            y, limit = x + z, z + x.mean() + 2 * x.std() * rng.random(size)
            return {"y": np.minimum(y, limit), "z": z}, {"formula": "y ~ z", "censoring": y > limit}
        case "groups of 5":
            g = np.arange(min(size, 300)) // 5
            y = x[: len(g)] + x.std() * rng.normal(size=len(g))[g]
            return {"y": y, "g": g}, {"formula": "y ~ (1 | g)"}
    return x, {}


def rows():
    rng = np.random.default_rng(0)
    for form in (
        "plain",
        "rounded",
        "shifted",
        "log, with zeros",
        "censored regression",
        "groups of 5",
    ):
        spoken, added = [], []
        for _ in range(SETS):
            data, keywords = problem(form, rng)
            idata = gsn.fit(data, random_seed=rng, progressbar=False, warn=False, **keywords)
            seconds, message = timed(gsn.check_fit, idata)
            spoken.append(bool(message))
            added.append(seconds / (idata.attrs["seconds"] - seconds))
        yield {
            "model": form,
            "data sets": SETS,
            "speaks on": f"{np.mean(spoken):.1%}",
            "adds to the time, median": f"{np.median(added):.0%}",
        }
