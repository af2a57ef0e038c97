import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.integrate import cumulative_trapezoid

import gsn_pymc as gsn
from gsn_pymc import plots
from gsn_pymc.stats import geomskewnorm
from tests.answers import simulate

PIGS = gsn.datasets.guinea_pigs() / 50


@pytest.fixture(scope="module")
def idata():
    return gsn.fit(PIGS, random_seed=1)


@pytest.fixture
def ax():
    figure, ax = plt.subplots()
    yield ax
    figure.canvas.draw()
    plt.close(figure)


def line(ax, label):
    return next(line for line in ax.lines if line.get_label() == label).get_data()


@pytest.mark.parametrize(
    ("plot", "curve"),
    [
        (plots.plot_density, "pdf"),
        (plots.plot_ecdf, "cdf"),
        (plots.plot_survival, "sf"),
        (plots.plot_hazard, "hazard"),
    ],
)
def test_curves_follow_the_fit_and_labels_stay_text(idata, ax, plot, curve):
    assert plot(idata, ax=ax, label=r"$5 to \$^{") is ax
    x, y = line(ax, "GSN")
    assert_allclose(y, getattr(geomskewnorm, curve)(x, 1.129, 0.43, 0.565), atol=0.07)


def test_components_and_rivals(ax):
    plots.plot_density(PIGS, components=2, rivals=["Normal"], ax=ax)
    x, y = line(ax, "Normal")
    assert_allclose(y, stats.norm.pdf(x, PIGS.mean(), PIGS.std()), atol=1e-3)
    assert_allclose(np.trapezoid(*line(ax, "parts by N")[::-1]), 0.56, atol=0.03)


def test_qq(idata, ax):
    expected, ordered = line(plots.plot_qq(idata, ax=ax), "data")
    assert_allclose(ordered, np.sort(PIGS))
    assert_allclose(expected[35], geomskewnorm.median(1.129, 0.43, 0.565), rtol=0.05)


def test_survival_of_censored_data(ax):
    data = stats.CensoredData.right_censored(np.minimum(PIGS, 4), PIGS > 4)
    assert_allclose(
        line(plots.plot_survival(data, ax=ax), "Kaplan-Meier")[1][-1], np.mean(PIGS > 4)
    )


@pytest.fixture(scope="module")
def trial():
    rng = np.random.default_rng(3)
    rows = pd.DataFrame({"arm": rng.choice(["$a^{", "_b"], 400), "limit": rng.uniform(0, 20, 400)})
    y = np.exp((rows.arm == "_b") + simulate(rng, 0.3, 0.2, 0.6, 400))
    rows = rows.assign(y=np.minimum(y, rows.limit), gone=y > rows.limit)
    return rows, gsn.fit(rows, formula="y ~ arm", log=True, censoring="gone", random_seed=1)


def test_profiles_lie_over_their_own_kaplan_meier(trial, ax):
    rows, idata = trial
    plots.plot_survival(idata, new_data={"arm": ["$a^{", "_b"]}, ax=ax)
    own = rows[rows.arm == "_b"]
    expected = stats.ecdf(stats.CensoredData.right_censored(own.y, own.gone)).sf
    x, y = ax.lines[1].get_data()
    assert_allclose(y[1:], expected.evaluate(x[1:]))
    x, y = line(ax, "arm = _b")
    assert_allclose(y, expected.evaluate(x), atol=0.1)


@pytest.mark.parametrize("name", ["density", "ecdf", "survival", "hazard"])
def test_a_regression_is_averaged_over_its_rows(trial, ax, name):
    idata = trial[1]
    x, y = line(getattr(plots, f"plot_{name}")(idata, ax=ax), "GSN, averaged over the rows")
    area, at = np.interp(5, x, cumulative_trapezoid(y, x, initial=0)), np.interp(5, x, y)
    survival = {"density": 1 - area, "ecdf": 1 - at, "survival": at, "hazard": np.exp(-area)}
    assert_allclose(survival[name], gsn.predict(idata, thresholds=5)["P(X > 5)"].mean(), atol=0.02)


def test_residuals(trial, ax):
    idata = trial[1]
    expected, ordered = line(plots.plot_qq(idata, ax=ax), "data")
    assert_allclose(ordered, np.sort(gsn.residuals(idata, random_seed=0)))
    assert np.corrcoef(expected, ordered)[0, 1] > 0.99
    ax.clear()
    assert len(np.unique(plots.plot_residuals(idata, "fitted", ax=ax).lines[1].get_xdata())) == 2


def test_em_path(ax):
    plots.plot_em_path(gsn.fit_mle(PIGS, start=(1.4, 0.8, 0.4)), ax=ax)
    assert_allclose(ax.lines[0].get_ydata()[[0, -1]], [1.4 / 1.129256, 1], rtol=1e-5)


def test_ridge(ax):
    mu, height = plots.plot_ridge(PIGS, ax=ax).lines[0].get_data()
    assert_allclose(mu[np.argmax(height)], 1.129, rtol=0.01)


def test_outliers(ax):
    plots.plot_outliers(gsn.outlier_scores(PIGS, random_seed=1), marked=1, ax=ax)
    assert [text.get_text() for text in ax.texts] == ["#71"]


def test_a_power_tail_gets_a_log_axis(rng):
    idata = gsn.fit(np.exp(rng.normal(0, 2, 200)), log=True, random_seed=1)
    assert gsn.plots.plot_survival(idata).get_xscale() == "log"
