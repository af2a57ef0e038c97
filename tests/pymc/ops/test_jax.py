import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from pytensor.compile import SharedVariable
from pytensor.graph.traversal import graph_inputs

import gsn_pymc as gsn
from tests.answers import QUIET, assert_mean, brute, gradient, simulate

BUILDERS = {
    "plain": gsn.build_model,
    "rounded": lambda x: gsn.build_model(x.round()),
    "truncated": lambda x: gsn.build_model(x[x > 1], truncation=(1, None)),
    "groups": lambda x: gsn.build_hierarchical_model(x, np.arange(len(x)) % 3),
    "regression": lambda x: gsn.build_regression_model(np.sin(np.arange(len(x)))[:, None], x),
    "mixture": lambda x: gsn.build_mixture_model(np.r_[x, -5 - x]),
    "multivariate": lambda x: gsn.build_multivariate_model(x.reshape(-1, 2)),
}


def jax_logp(distribution, x):
    from pymc.sampling.jax import get_jaxified_graph

    with pm.Model() as model:
        distribution(pm.Flat("theta", shape=3), x)
    function = get_jaxified_graph(model.value_vars, [model.logp()])
    return lambda theta: function(theta)[0]


@pytest.mark.parametrize("size", [5, 40], ids=["pointwise", "total"])
def test_hessian_matches_differences(rng, size):
    import jax

    x, point, steps = simulate(rng, 2, 1, 0.5, size), np.array([1.9, 0.9, 0.45]), [1e-3] * 3
    logp = jax_logp(lambda theta, x: gsn.GSN("x", *theta, observed=x), x)

    def slope(*theta):
        return gradient(lambda *t: brute("logpdf", x, *t, terms=100).sum(), theta, steps)

    expected = gradient(slope, point, steps)
    assert_allclose(jax.jit(jax.hessian(logp))(point), expected, rtol=1e-6)
    assert_allclose(jax.jit(jax.jacrev(jax.grad(logp)))(point), expected, rtol=1e-6)
    with pytest.raises(ValueError, match="do not support JVP"):
        jax.jit(jax.jacfwd(jax.hessian(logp)))(point)


@pytest.mark.slow
def test_a_hessian_that_is_not_known_is_an_error(rng):
    import jax

    def vectors(theta, x):
        gsn.MvGSN("x", theta[:2], chol=np.eye(2), p=theta[2], observed=x)

    logp, point = jax_logp(vectors, rng.normal(size=(5, 2))), np.array([1.0, 0.5, 0.4])
    expected = gradient(lambda *t: jax.jit(logp)(np.array(t)), point, [1e-3] * 3)
    assert_allclose(jax.jit(jax.grad(logp))(point), expected, rtol=1e-6)
    with pytest.raises(ValueError, match="do not support JVP"):
        jax.jit(jax.hessian(logp))(point)


@pytest.mark.parametrize("name", ["plain", "rounded", "groups"])
def test_shared_variables_have_unique_names(rng, name):
    model = BUILDERS[name](simulate(rng, 2, 1, 0.5, 120))
    names = [v.name for v in graph_inputs([model.logp()]) if isinstance(v, SharedVariable)]
    assert len(set(names) - {None}) == len(names)


@pytest.mark.slow
def test_own_model_samples_under_jax(rng):
    x = rng.normal(3, 1, 40)
    with pm.Model():
        gsn.GSN("x", pm.Flat("mu"), 1, 1, observed=x)
        assert_mean(pm.sample(300, tune=200, backend="jax", **QUIET).posterior.mu, x.mean())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*may not cross", "ignore:Skipping Assert")
@pytest.mark.parametrize("sampler", [None, "nutpie"])
@pytest.mark.parametrize("name", BUILDERS)
def test_builders_sample_under_jax(rng, name, sampler):
    options = {"backend": "jax", "nuts_sampler": sampler, "compute_convergence_checks": False}
    with BUILDERS[name](simulate(rng, 2, 1, 0.5, 120)):
        idata = pm.sample(10, tune=20, **QUIET | options | {"chains": 1})
    assert np.isfinite(idata.posterior.mu).all()
