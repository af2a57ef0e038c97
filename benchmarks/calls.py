"""Seconds for each public call in a warm process, on skewed data."""

import matplotlib
import matplotlib.pyplot as plt

import gsn_pymc as gsn
from benchmarks.tools import simulate, timed
from gsn_pymc import plots
from gsn_pymc.stats import geomskewnorm

matplotlib.use("agg")
LAW = geomskewnorm(2, 1, 0.5)
ON_DATA = {
    "geomskewnorm.logpdf": LAW.logpdf,
    "geomskewnorm.cdf": LAW.cdf,
    "geomskewnorm.ppf": lambda x: LAW.ppf((x.argsort() + 0.5) / len(x)),
    "geomskewnorm.logpdf, p for each point": lambda x: geomskewnorm.logpdf(x, 2, 1, 0.3 + x % 0.4),
    "geomskewnorm.count_rvs": LAW.count_rvs,
    "build_model": gsn.build_model,
    "fit": gsn.fit,
    'fit, "mh"': lambda x: gsn.fit(x, method="mh", progressbar=False),
    'fit, "nuts"': lambda x: gsn.fit(x, method="nuts", progressbar=False),
    "fit_mle": gsn.fit_mle,
    "fit_map": gsn.fit_map,
    "log_evidence": gsn.log_evidence,
    "bayes_factor": gsn.bayes_factor,
    "bayes_factor_bound": lambda x: gsn.bayes_factor_bound(x, {"mu": 2, "sigma": 1, "p": 0.5}),
    "intrinsic_bayes_factors": gsn.intrinsic_bayes_factors,
    "outlier_scores": gsn.outlier_scores,
    "goodness_of_fit": lambda x: gsn.goodness_of_fit(x, progressbar=False),
    "compare_distributions": gsn.compare_distributions,
    "compare_mixtures, up to 2": lambda x: gsn.compare_mixtures(x, max_components=2),
    "plot_ridge": plots.plot_ridge,
}
ON_RESULT = [
    gsn.bayes_estimates,
    gsn.count_probabilities,
    plots.plot_density,
    plots.plot_ecdf,
    plots.plot_qq,
    plots.plot_survival,
    plots.plot_hazard,
]


def row(name, function, inputs):
    if name != "goodness_of_fit":
        function(inputs[100])
    seconds = {f"n = {size:,}": timed(function, given)[0] for size, given in inputs.items()}
    plt.close("all")
    return {"call": f"`{name}`", **seconds}


def rows():
    data = {size: simulate(size, seed=3) for size in (100, 100_000)}
    for name, function in ON_DATA.items():
        yield row(name, function, data)
    results = {size: gsn.fit(x) for size, x in data.items()}
    for function in ON_RESULT:
        yield row(function.__name__, function, results)
    yield row("plot_em_path", plots.plot_em_path, {n: gsn.fit_mle(x) for n, x in data.items()})
    yield row(
        "plot_outliers", plots.plot_outliers, {n: gsn.outlier_scores(x) for n, x in data.items()}
    )
