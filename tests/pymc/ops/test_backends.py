import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from pytensor.compile import Mode

import gsn_pymc as gsn
from gsn_pymc.pymc.ops.series import LogLikelihood
from gsn_pymc.pymc.ops.total import TotalLogLikelihood
from tests.answers import assert_matches_case, brute, case, density_table, gradient, simulate


def test_jax_matches_the_certified_tables():
    import jax
    from pymc.sampling.jax import get_jaxified_graph

    table, inputs = density_table(), [pt.dvector(name) for name in ("x", "mu", "sigma", "p")]
    function = get_jaxified_graph(inputs, [pm.logp(gsn.GSN.dist(*inputs[1:]), inputs[0])])
    columns = [table[variable.name].to_numpy() for variable in inputs]
    assert_allclose(function(*columns)[0], table.logpdf, rtol=1e-12, atol=1e-12)
    slopes = jax.grad(lambda *v: function(*v)[0].sum(), argnums=range(4))(*columns)
    for variable, ours in zip(inputs, slopes, strict=True):
        expected = table[f"dlogpdf_d{variable.name}"]
        scale = np.maximum(abs(expected), 1 / (table.p if variable.name == "p" else table.sigma))
        assert ((abs(np.asarray(ours) - expected) <= 1e-8 * scale) | expected.isna()).all()


@pytest.mark.filterwarnings("ignore:There are not enough devices")
def test_numpyro_matches_the_reference():
    with gsn.build_model(*case("comb")):
        idata = pm.sample(
            400,
            tune=200,
            chains=2,
            nuts_sampler="numpyro",
            random_seed=1,
            progressbar=False,
            quiet=True,
        )
    assert_matches_case(idata, "comb", least_ess=200)


@pytest.mark.parametrize("mode", ["NUMBA", "CVM"])
def test_samplers_get_the_total_and_loo_the_pointwise_values(rng, mode):
    x = simulate(rng, 2, 1, 0.5, 600)
    with pm.Model() as model:
        gsn.GSN("x", *pm.Flat("theta", shape=3), observed=x)
    function = model.logp_dlogp_function(ravel_inputs=True, mode=mode)
    ops = {type(node.op) for node in function._pytensor_function.maker.fgraph.apply_nodes}
    assert TotalLogLikelihood in ops
    assert LogLikelihood not in ops

    def expected(*theta):
        return brute("logpdf", x, *theta, terms=200).sum()

    point = np.array([1.9, 0.9, 0.45])
    value, slope = function(point)
    assert_allclose(value, expected(*point), rtol=1e-12)
    assert_allclose(slope, gradient(expected, point, [1e-3] * 3), rtol=1e-7)
    (pointwise,) = model.compile_logp(model["x"], sum=False, mode=mode)({"theta": point})
    assert_allclose(pointwise, brute("logpdf", x, *point, terms=200))
    assert function(np.array([1.9, -1, 0.45]))[0] == -np.inf


def own_model(x, index, second_index):
    with pm.Model() as model:
        theta = pm.Flat("theta", shape=9)
        gsn.GSN("x", theta[:4][index], theta[4], theta[5:][second_index], observed=x)
    return model


@pytest.mark.parametrize("is_grouped", [True, False])
def test_groups_that_share_their_parameters_get_the_total(rng, is_grouped):
    size = 1500 if is_grouped else 200
    index = rng.choice([0, 1, -1], size, p=[0.6, 0.39, 0.01])  # the third group is unused
    second_index = index if is_grouped else index[::-1]
    x = simulate(rng, 2, 1, 0.5, len(index))
    model = own_model(x, index, second_index)
    function = model.logp_dlogp_function(ravel_inputs=True, mode=Mode("py", "fast_run"))
    ops = {type(node.op) for node in function._pytensor_function.maker.fgraph.apply_nodes}
    assert (TotalLogLikelihood in ops, LogLikelihood in ops) == (is_grouped, not is_grouped)

    def expected(*theta):
        mu, p = np.take(theta[:4], index), np.take(theta[5:], second_index)
        return brute("logpdf", x, mu, theta[4], p, terms=100).sum()

    point = np.array([1.9, 2.2, 9, 1.7, 0.9, 0.45, 0.5, -1, 0.6])
    value, slope = function(point)
    assert_allclose(value, expected(*point), rtol=1e-11)
    assert_allclose(slope, gradient(expected, point, [1e-3] * 9), rtol=1e-6, atol=1e-8)
    hessian = model.compile_d2logp(negate_output=False, mode="FAST_COMPILE")({"theta": point})
    differences = [
        gradient(lambda *t, j=j: function(np.array(t))[1][j], point, [1e-3] * 9) for j in range(9)
    ]
    assert_allclose(hessian, differences, rtol=1e-5, atol=1e-6)
    assert function(point * [1, 1, 1, 1, 1, -1, 1, 1, 1])[0] == -np.inf


def test_data_that_can_change_are_not_summarised(rng):
    with pm.Model() as model:
        gsn.GSN("x", pm.Flat("mu"), 1, 0.5, observed=pm.Data("data", rng.normal(size=50)))
        logp = model.compile_logp(mode="FAST_COMPILE")
        pm.set_data({"data": np.arange(50.0)})
    assert_allclose(logp({"mu": 1.0}), brute("logpdf", np.arange(50), 1, 1, 0.5).sum())
