"""The models that a user would write by hand, with a 100-term density."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

COUNTS = np.arange(1.0, 101.0)


def logp(value, mu, sigma, p):
    value, mu, sigma, p = (pt.as_tensor(v)[..., None] for v in (value, mu, sigma, p))
    terms = (
        pt.log(p)
        + (COUNTS - 1) * pt.log1p(-p)
        - 0.5 * pt.log(2 * np.pi * COUNTS)
        - pt.log(sigma)
        - (value - COUNTS * mu) ** 2 / (2 * COUNTS * sigma**2)
    )
    return pt.logsumexp(terms, axis=-1)


def report_priors():
    return pm.Normal("mu", 0, 100), pm.InverseGamma("sigma", 1, 1), pm.Beta("p", 1, 1)


def marginal_model(x):
    with pm.Model() as model:
        pm.CustomDist("x", *report_priors(), logp=logp, observed=x)
    return model


def latent_model(x):
    with pm.Model() as model:
        mu, sigma, p = report_priors()
        counts = pm.Geometric("N", p, shape=len(x))
        pm.Normal("x", counts * mu, pt.sqrt(counts) * sigma, observed=x)
    return model
