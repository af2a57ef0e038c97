"""Every public function and command, as a call on attributes of a `Case`.

A function's parameters name the attributes that it takes, so that they are made before the clock
starts. Nothing slow is imported here: a new process pays only for what its call needs.
"""

import inspect
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import gsn_pymc as gsn
from benchmarks.cases import command, sample

SMALL = 100
QUIET = {"random_seed": 0, "progressbar": False}


class Call(NamedTuple):
    function: Callable
    large: int = 100_000
    # A command is a process of its own, so it has no warm one.
    is_command: bool = False

    def inputs(self, case):
        return [getattr(case, name) for name in inspect.signature(self.function).parameters]


def law():
    return gsn.stats.geomskewnorm


def gradient(x, theta):
    """Compile a model of the user's own, and evaluate it a hundred times."""
    import pymc as pm

    with pm.Model() as model:
        factors = pm.Uniform("factors", 0.99, 1.01, shape=3)
        gsn.GSN("x", *(factors[i] * theta[i] for i in range(3)), observed=x)
    function = model.logp_dlogp_function(ravel_inputs=True)
    return [function(np.zeros(3)) for _ in range(100)]


def symbolic(x, levels, theta):
    import pymc as pm

    variable = gsn.GSN.dist(*theta)
    graphs = pm.logp(variable, x), pm.logcdf(variable, x), pm.icdf(variable, levels)
    return pm.draw([*graphs, gsn.GSN.dist(*theta, size=len(x))])


def symbolic_vectors(vectors, theta):
    import pymc as pm

    mu, sigma, p = theta
    variable = gsn.MvGSN.dist([mu, -mu / 2, mu / 5], sigma**2 * np.eye(3), p, size=len(vectors))
    return pm.draw([pm.logp(variable, vectors), variable])


def drawn(axes):
    import matplotlib.pyplot as plt

    axes.figure.canvas.draw()
    plt.close("all")


CALLS = {
    "`geomskewnorm`: `logpdf`": Call(lambda x, theta: law().logpdf(x, *theta)),
    "`geomskewnorm`: `cdf`": Call(lambda x, theta: law().cdf(x, *theta)),
    "`geomskewnorm`: `ppf`": Call(lambda levels, theta: law().ppf(levels, *theta)),
    "`geomskewnorm`: `hazard`, parameters per point": Call(
        lambda x, own_thetas: law().hazard(x, *own_thetas)
    ),
    "`geomskewnorm`: `rvs`, `stats`, `mgf`, parameters per point": Call(
        lambda own_thetas: (
            law().rvs(*own_thetas),
            law().stats(*own_thetas, moments="mvsk"),
            law().mgf(1e-3, *own_thetas),
        )
    ),
    "`geomskewnorm`: `count_moments`, `count_rvs`": Call(
        lambda x, theta: (law().count_moments(x, *theta), law().count_rvs(x, *theta))
    ),
    "`GSN`: `logp`, `logcdf`, `icdf`, draws": Call(symbolic),
    "`GSN`: 100 gradients": Call(gradient),
    "`GSN`: 100 gradients, parameters per point": Call(
        lambda x, own_thetas: gradient(x, own_thetas)
    ),
    "`MvGSN`: `logp`, draws": Call(symbolic_vectors),
    "`build_model`": Call(lambda x: gsn.build_model(x)),
    "`build_model`, sampled": Call(lambda x: sample(gsn.build_model(x))),
    "`build_model`, by `GSNMetropolis`": Call(
        lambda x: sample(gsn.build_model(x), lambda pm: gsn.GSNMetropolis())
    ),
    "`build_model`, by `GSNJump`": Call(
        lambda x: sample(gsn.build_model(x), lambda pm: gsn.GSNJump())
    ),
    "`build_model`, by nutpie": Call(lambda x: sample(gsn.build_model(x), nuts_sampler="nutpie")),
    "`build_latent_model`, by `GSNGibbs`": Call(
        lambda x: sample(gsn.build_latent_model(x), compute_convergence_checks=False), 3000
    ),
    "`build_regression_model`, sampled": Call(
        lambda regression: sample(gsn.build_regression_model(*regression)), 1000
    ),
    "`build_hierarchical_model`, sampled": Call(
        lambda grouped: sample(gsn.build_hierarchical_model(*grouped)), 1000
    ),
    "`build_mixture_model`, sampled": Call(
        lambda mixed: sample(gsn.build_mixture_model(mixed)), 1000
    ),
    "`build_multivariate_model`, sampled": Call(
        lambda vectors: sample(gsn.build_multivariate_model(vectors)), 1000
    ),
    "`fit`": Call(lambda x: gsn.fit(x, **QUIET)),
    '`fit`, "mh"': Call(lambda x: gsn.fit(x, method="mh", **QUIET)),
    '`fit`, "gibbs"': Call(lambda x: gsn.fit(x, method="gibbs", **QUIET), 3000),
    '`fit`, "nuts"': Call(lambda x: gsn.fit(x, method="nuts", **QUIET)),
    "`fit_many`, ten groups": Call(lambda grouped: gsn.fit_many(*grouped, **QUIET)),
    "`compare_samplers`": Call(lambda x: gsn.compare_samplers(x, **QUIET), 1000),
    "`fit_mle`": Call(lambda x: gsn.fit_mle(x)),
    "`fit_map`, `Priors`": Call(lambda x: gsn.fit_map(x, gsn.Priors(p=(2, 2)))),
    "`fit_multivariate_mle`": Call(lambda vectors: gsn.fit_multivariate_mle(vectors)),
    "`empirical_bayes`": Call(lambda grouped: gsn.empirical_bayes(*grouped, random_seed=0)),
    "`compare_mixtures`": Call(lambda mixed: gsn.compare_mixtures(mixed)),
    "`bayes_estimates`": Call(lambda idata: gsn.bayes_estimates(idata)),
    "`add_log_likelihood`": Call(lambda idata: gsn.add_log_likelihood(idata.copy()), 3000),
    "`add_posterior_predictive`": Call(
        lambda idata: gsn.add_posterior_predictive(idata.copy()), 3000
    ),
    "`add_log_prior`, `add_prior_predictive`": Call(
        lambda idata: gsn.add_prior_predictive(gsn.add_log_prior(idata.copy())), 3000
    ),
    "`check_fit`": Call(lambda idata: gsn.check_fit(idata)),
    "`residuals`, `plot_residuals`": Call(lambda idata: drawn(gsn.plots.plot_residuals(idata))),
    "`count_probabilities`": Call(lambda idata: gsn.count_probabilities(idata)),
    "`membership_probabilities`": Call(
        lambda mixture_fit: gsn.membership_probabilities(mixture_fit)
    ),
    "`predict`": Call(
        lambda regression_fit, regression: gsn.predict(*regression_fit, regression[0]), 10_000
    ),
    "`log_evidence`": Call(lambda x: gsn.log_evidence(x, random_seed=0)),
    "`bayes_factor`": Call(lambda x: gsn.bayes_factor(x, random_seed=0)),
    "`bayes_factor_bound`": Call(
        lambda x, theta: gsn.bayes_factor_bound(x, gsn.Priors(*theta[:2], p=theta[2]))
    ),
    "`intrinsic_bayes_factors`": Call(lambda x: gsn.intrinsic_bayes_factors(x, random_seed=0)),
    "`outlier_scores`": Call(lambda x: gsn.outlier_scores(x, random_seed=0)),
    "`goodness_of_fit`": Call(lambda x: gsn.goodness_of_fit(x, **QUIET)),
    "`compare_distributions`": Call(lambda x: gsn.compare_distributions(x)),
    "`ridge_profile`, `plot_ridge`": Call(lambda x: drawn(gsn.plots.plot_ridge(x))),
    "`plot_density`": Call(lambda idata: drawn(gsn.plots.plot_density(idata))),
    "`plot_ecdf`": Call(lambda idata: drawn(gsn.plots.plot_ecdf(idata))),
    "`plot_qq`": Call(lambda idata: drawn(gsn.plots.plot_qq(idata))),
    "`plot_survival`": Call(lambda idata: drawn(gsn.plots.plot_survival(idata))),
    "`plot_hazard`": Call(lambda idata: drawn(gsn.plots.plot_hazard(idata))),
    "`plot_em_path`": Call(lambda estimate: drawn(gsn.plots.plot_em_path(estimate))),
    "`plot_outliers`": Call(lambda scores: drawn(gsn.plots.plot_outliers(scores))),
    "`gsn-pymc --help`": Call(lambda csv: command(csv, "--help"), is_command=True),
    "`gsn-pymc fit`": Call(lambda csv: command(csv, "fit", "data.csv"), is_command=True),
    "`gsn-pymc compare`": Call(lambda csv: command(csv, "compare", "data.csv"), is_command=True),
    "`gsn-pymc run --out`, `load_analysis`": Call(
        lambda csv: command(csv, "run", "model.toml", "--out", "out"), is_command=True
    ),
}
