"""Simulated inputs for the timings of the public calls."""

import functools
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import gsn_pymc as gsn

# (mu, sigma, p, rounding unit). None of these is among the reference cases.
LAWS = {
    "skewed": (13, 7, 0.45, 0),
    "symmetric": (0, 0.02, 0.3, 0),
    "comb": (-70, 4, 0.3, 0),
    "near-normal": (40, 3, 0.98, 0),
    "small p": (0.2, 0.1, 0.01, 0),
    "rounded": (3, 1.2, 0.55, 1),
}


@dataclass
class Case:
    """One law at one size. Each input is made on first use, and pickles with the case."""

    law: str
    size: int

    def __post_init__(self):
        *self.theta, self.unit = LAWS[self.law]
        self.rng = np.random.default_rng(self.size)

    def rounded(self, values):
        return self.unit * np.rint(values / self.unit) if self.unit else values

    def draw(self, mu, sigma, p, columns=()):
        counts = self.rng.geometric(p, (self.size, *[1] * len(columns)))
        return counts * mu + np.sqrt(counts) * sigma * self.rng.normal(size=(self.size, *columns))

    @functools.cached_property
    def x(self):
        return self.rounded(self.draw(*self.theta))

    @functools.cached_property
    def levels(self):
        return self.rng.random(self.size)

    @functools.cached_property
    def own_thetas(self):
        """Parameters for each observation."""
        return np.array(self.theta)[:, None] * self.rng.uniform(0.8, 1, (3, self.size))

    @functools.cached_property
    def grouped(self):
        """Values and labels of ten groups, in random order."""
        (mu, sigma, p), labels = self.theta, self.rng.integers(10, size=self.size)
        return self.rounded(self.draw(self.rng.normal(mu, sigma / 3, 10)[labels], sigma, p)), labels

    @functools.cached_property
    def regression(self):
        covariates = self.rng.normal(size=(self.size, 2))
        y = covariates @ [3, -2] * self.theta[1] + self.draw(*self.theta)
        return covariates, self.rounded(y)

    @functools.cached_property
    def mixed(self):
        mu, sigma, _ = self.theta
        other = self.draw(-1.5 * (mu or 5 * sigma), sigma, 0.7)
        return np.where(self.levels < 0.6, self.x, self.rounded(other))

    @functools.cached_property
    def vectors(self):
        mu, sigma, p = self.theta
        return self.rounded(self.draw(mu * np.array([1, -0.5, 0.2]), sigma, p, (3,)))

    @functools.cached_property
    def idata(self):
        return gsn.fit(self.x, random_seed=0, progressbar=False)

    @functools.cached_property
    def estimate(self):
        return gsn.fit_mle(self.x)

    @functools.cached_property
    def scores(self):
        return gsn.outlier_scores(self.x, random_seed=0)

    @functools.cached_property
    def regression_fit(self):
        """A model and its posterior from 300 rows, which is what `predict` needs."""
        model = gsn.build_regression_model(*Case(self.law, 300).regression)
        return model, sample(model)

    @functools.cached_property
    def mixture_fit(self):
        """A posterior from 300 values, with this case's data in place of those."""
        idata = sample(gsn.build_mixture_model(Case(self.law, 300).mixed))
        idata["observed_data"] = (
            self.idata["observed_data"].to_dataset().copy(data={"x": self.mixed})
        )
        return idata

    @functools.cached_property
    def csv(self):
        return "x\n" + "\n".join(map(repr, self.x.tolist()))


def sample(model, step=None, **options):
    import pymc as pm

    with model:
        return pm.sample(step=step and step(pm), random_seed=0, quiet=True, **options)


def command(csv, *arguments):
    """Run the command in a new folder that holds data.csv, and model.toml for it."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "data.csv").write_text(csv)
        Path(folder, "model.toml").write_text('[data]\nfile = "data.csv"')
        program = Path(sys.executable).with_name("gsn-pymc")
        subprocess.run([program, *arguments], cwd=folder, capture_output=True, check=True)
