import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gsn_pymc as gsn
from gsn_pymc import plots
from gsn_pymc.stats import geomskewnorm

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
    with pytest.raises(ValueError, match="cannot use censored"):
        plots.plot_qq(data)


def test_em_path(ax):
    plots.plot_em_path(gsn.fit_mle(PIGS, start=(1.4, 0.8, 0.4)), ax=ax)
    assert_allclose(ax.lines[0].get_ydata()[[0, -1]], [1.4 / 1.129256, 1], rtol=1e-5)


def test_ridge(ax):
    mu, height = plots.plot_ridge(PIGS, ax=ax).lines[0].get_data()
    assert_allclose(mu[np.argmax(height)], 1.129, rtol=0.01)


def test_outliers(ax):
    plots.plot_outliers(gsn.outlier_scores(PIGS, random_seed=1), marked=1, ax=ax)
    assert [text.get_text() for text in ax.texts] == ["#71"]
