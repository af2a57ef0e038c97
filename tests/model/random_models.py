"""Random combinations of the model's keywords, and their likelihood by a plain sum."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from tests.answers import brute, brute_interval, simulate

TERMS = 1500


class Problem(NamedTuple):
    data: pd.DataFrame
    priors: dict
    keywords: dict


def random_problem(seed):
    rng = np.random.default_rng(seed)

    def maybe(chance=0.4):
        return rng.random() < chance

    size, log = 90, maybe()
    rows = pd.DataFrame({"a": rng.normal(3, 1, size), "b": rng.integers(2, size=size)})
    rows["g"], rows["h"] = np.arange(size) % 6, rng.permutation(size) % 3
    y = 0.3 * rows.a + rng.normal(0, 0.3, 6)[rows.g] + simulate(rng, 0.3, 0.3, 0.6, size)
    y = np.exp(y) if log else 5 * y
    keywords, priors = {"log": log, "resolution": rng.choice([0, 0.5]), "zeros": maybe()}, {}
    y = np.where(keywords["zeros"] & (rng.random(size) < 0.2), 0, y)
    rows["y"] = 0.5 * np.rint(y / 0.5) if keywords["resolution"] else y
    if maybe():
        rows["kind"] = rng.choice(
            ["none", "left", "right", "interval"], size, p=[0.7, 0.1, 0.1, 0.1]
        )
        rows.loc[rows.y == 0, "kind"] = "none"
        keywords |= {"censoring": "kind", "upper": rows.y + 1.5}
    if maybe():
        rows["entry"] = np.where(
            rng.random(size) < 0.5, rows.y - 0.25 - 0.5 * rng.integers(4, size=size), -9
        )
        keywords["truncation"] = ("entry", None)
    if maybe(0.25):
        keywords["components"] = 2
    if maybe(0.25):
        rows = rows[["y", *{"kind", "entry"} & set(rows)]]
        return Problem(rows, priors, keywords | {"location": maybe(0.7)})
    groups = rng.choice(
        ["", " + (1 | g)", " + (1 + a | g)", " + (1 | g) + (1 + a + b || h)", " + (a + b | g)"]
    )
    keywords["formula"] = [f"y ~ a + C(b){groups}"]
    others = {"scale": "b + (1 | h)", "mu": "a", "sigma": "a + (1 | g)", "p": "a + b"}
    keywords["formula"] += [f"{name} ~ {terms}" for name, terms in others.items() if maybe(0.3)]
    given = {"beta": {"a": (0.5, 2)}, "sigma2": (3, 1), "p": (4, 2), "location": (0, 5)}
    priors = {name: prior for name, prior in given.items() if maybe(0.3)}
    return Problem(rows, priors, keywords)


def plain_log_likelihood(problem, variables):
    """Return each row's log-likelihood, from the table and the variables that a result reports."""
    rows, keywords = problem.data, problem.keywords
    y, step = rows.y.to_numpy(), keywords["resolution"]
    columns = {
        "1": np.ones(len(y)),
        **{name: rows[name].to_numpy() for name in "ab" if name in rows},
    }
    designs = {"location": "1ab", "scale": "b", "mu": "a", "sigma": "a", "p": "ab"}

    def change(name):
        prefix, total = "" if name == "location" else f"{name}~", np.zeros(len(y))
        beta = variables.get("beta" if name == "location" else f"{name}_beta", [])
        for column, coefficient in zip(designs[name][::-1], beta[::-1], strict=False):
            total += coefficient * columns[column]
        for column in columns:
            for factor in "gh":
                if (effects := variables.get(f"{prefix}{column}|{factor}")) is not None:
                    total += effects[rows[factor]] * columns[column]
        return total[:, None]

    scale = np.exp(change("scale"))
    mu, sigma = (
        scale * (variables["mu"] + change("mu")),
        scale * variables["sigma"] * np.exp(change("sigma")),
    )
    p = special.expit(special.logit(variables["p"]) + change("p"))
    location, weights = (
        variables.get("location", 0) + change("location"),
        variables.get("weights", np.ones(1)),
    )

    def linked(x):
        with np.errstate(divide="ignore"):
            return (np.log(x.clip(0)) if keywords["log"] else x)[:, None] - location

    def mass(lower, upper):
        with np.errstate(invalid="ignore"):
            return (
                np.nan_to_num(
                    np.exp(brute_interval(linked(lower), linked(upper), mu, sigma, p, TERMS))
                )
                @ weights
            )

    kind = rows["kind"].to_numpy() if "kind" in rows else np.full(len(y), "none")
    entry = rows["entry"].to_numpy() if "entry" in rows else np.full(len(y), -np.inf)
    lower = np.select([kind == "none", kind == "left"], [y - step / 2, -np.inf], y)
    upper = np.select(
        [kind == "none", kind == "right", kind == "left"], [y + step / 2, np.inf, y], y + 1.5
    )
    continuous = mass(np.maximum(lower, entry), upper)
    if not step:
        safe = np.where(y == 0, 1, y)
        density = np.exp(brute("logpdf", linked(safe), mu, sigma, p, TERMS)) @ weights
        continuous = np.where(
            kind == "none", (y != 0) * density / (safe if keywords["log"] else 1), continuous
        )
    atom = variables.get("zero_probability", 0) * (entry <= 0)
    holds_zero = np.where(kind == "none", y == 0, (lower < 0) & (upper >= 0))
    total = atom * holds_zero + (1 - atom) * continuous / mass(entry, np.full(len(y), np.inf))
    return np.log(total / np.where(kind == "none", step or 1, 1))
