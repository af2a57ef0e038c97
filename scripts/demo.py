"""Fit the guinea pigs, print the estimates and save two plots in the folder that is named."""

import sys
from pathlib import Path

import arviz as az
import matplotlib
import pymc as pm

import gsn_pymc as gsn

if __name__ == "__main__":
    matplotlib.use("agg")
    priors = gsn.Priors(mu=(0, 100), sigma2=(0.1, 0.1), p=(1, 1))
    with gsn.build_model(gsn.datasets.guinea_pigs() / 50, priors):
        idata = pm.sample(chains=4, random_seed=1)
    print(az.summary(idata, ci_prob=0.95))

    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    layout = {"figure_kwargs": {"layout": "constrained"}}
    az.plot_trace_dist(idata, **layout).savefig(folder / "trace.png")
    az.plot_dist(idata, ci_prob=0.95, **layout).savefig(folder / "posterior.png")
    print(f"Saved trace.png and posterior.png in {folder}")
