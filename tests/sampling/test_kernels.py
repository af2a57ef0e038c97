"""Start from exact draws, apply a kernel, and check that the law still holds.

With no data the posterior is the prior, from which exact draws are easy. Each check is also run
on a kernel with a term removed, to show that it would notice.
"""

import inspect
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gsn_pymc.data.sample import Sample
from gsn_pymc.model.charts import charted
from gsn_pymc.model.priors import LogUniform, Priors
from gsn_pymc.model.target import log_density, unfolded
from gsn_pymc.sampling import gibbs, jumps, metropolis, nuts
from gsn_pymc.sampling.metric import Metric
from gsn_pymc.sampling.proposal import make_proposal
from gsn_pymc.sampling.state import Candidate, State, decide
from gsn_pymc.search.posterior import make_posterior
from gsn_pymc.series.counts import linked_complete
from tests.answers import SoftEnds, simulate
from tests.plain import target_of, to_points, to_thetas

LAWS = stats.norm(1, 2), stats.invgamma(3, scale=2), stats.beta(2, 3)
PRIORS = Priors(mu=(1, 2), sigma=(3, 2), p=(2, 3))
CENTRES = np.array([[1.0, 0, 0], [-0.6, 0.5, -1]])
PROPOSAL = make_proposal(np.ones(2), CENTRES, np.array([np.eye(3)] * 2))
MAPS = jumps.make_maps([(np.array([0, 2]), CENTRES[:, ::2] / 2, [np.eye(2), [[3, 1], [1, 2]]])])
UNITS = np.array([1.5, 0, 0, 0, 0])
SCALES = metropolis.Scales(1.0, 0.25, 6.0)
CHAINS = 4000


@cache
def stretched_prior():
    return charted(target_of(Sample(np.empty(0)), PRIORS), units=UNITS)


@pytest.fixture
def target():
    return stretched_prior()


def prior_draws(rng, laws=LAWS):
    return np.column_stack([law.rvs(CHAINS, random_state=rng) for law in laws])


def follows_prior(thetas, laws=LAWS):
    return all(
        stats.kstest(t, law.cdf).pvalue > 1e-4 for t, law in zip(thetas.T, laws, strict=True)
    )


def after_moves(rng, target, propose, spoil=lambda point, candidate: candidate.log_hastings):
    points, moved = to_points(target, prior_draws(rng)), 0
    for point in points:
        state = State(point.copy(), log_density(target, point))
        for _ in range(5):
            candidate = propose(state.point)
            candidate = Candidate(candidate.point, spoil(state.point, candidate))
            state, accepted = decide(rng, target, state, candidate)
            moved += accepted
        point[:] = state.point
    assert moved > CHAINS / 2
    return to_thetas(target, points)


def proposal(name, rng, target):
    return {
        "report": partial(metropolis.propose_as_garg, rng, target, SCALES),
        "independent": partial(jumps.propose_independently, rng, PROPOSAL),
        "map": partial(jumps.propose_by_map, rng, MAPS),
        "nearby": partial(jumps.propose_nearby, rng, PROPOSAL),
        "ridge": partial(jumps.propose_along_ridge, rng, target),
    }[name]


def log_jacobian(point, candidate):
    return np.subtract(
        *unfolded(stretched_prior(), np.array([point, candidate.point])).log_jacobian
    )


@pytest.mark.parametrize("name", ["report", "independent", "nearby", "ridge", "map"])
def test_proposals_keep_the_law(rng, target, name):
    assert follows_prior(after_moves(rng, target, proposal(name, rng, target)))


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("independent", lambda point, candidate: 0.0),
        ("map", lambda point, candidate: 0.0),
        ("report", log_jacobian),
        ("ridge", log_jacobian),
        (
            "report",
            lambda point, candidate: candidate.log_hastings - log_jacobian(point, candidate),
        ),
        ("ridge", lambda point, candidate: candidate.log_hastings - log_jacobian(point, candidate)),
    ],
)
def test_the_check_notices_a_missing_term(rng, target, name, spoil):
    assert not follows_prior(after_moves(rng, target, proposal(name, rng, target), spoil))


def broken(kernel, right, wrong):
    source, namespace = inspect.getsource(kernel.py_func), dict(kernel.py_func.__globals__)
    assert right in source
    exec(source.replace(right, wrong), namespace)
    return namespace[kernel.__name__]


def after_redraws(rng, target, kernel, moves):
    """Also return the share of them that moved. The prior's evidence is one."""
    own = jumps.Jumps(PROPOSAL, 0.0, MAPS, moves, False)
    points, moved = to_points(target, prior_draws(rng)), 0
    for point in points:
        state = State(point.copy(), log_density(target, point))
        for _ in range(5):
            state, accepted = kernel(rng, target, own, state)
            moved += accepted
        point[:] = state.point
    return to_thetas(target, points), moved / (5 * CHAINS)


def test_redraws_keep_the_law_and_a_higher_ceiling_repeats_fewer(rng, target):
    (low, seldom), (high, often) = (after_redraws(rng, target, jumps.redraw, n) for n in (1, 30))
    assert follows_prior(low)
    assert follows_prior(high)
    assert 0.2 < seldom < 0.8 < often


def test_the_check_notices_redraws_that_trust_the_ceiling(rng, target):
    kernel = broken(jumps.redraw, "max(excess, 0.0) - max(own, 0.0)", "0.0")
    assert not follows_prior(after_redraws(rng, target, kernel, 1)[0])


def after_nuts(rng, target, kernel):
    """The steps are long, so that the energy's errors are large and a wrong weight shows."""
    metric = Metric(np.diag([1.0, 0.6, 1.0]), np.empty((0, 3)), np.empty((0, 0, 0)))
    points, leap = to_points(target, prior_draws(rng)), np.empty((2, 3))
    for point in points:
        state = State(point.copy(), 0.0)
        for _ in range(4):
            state, _ = kernel(rng, target, metric, state, 1.1, 4, leap)
        point[:] = state.point
    return to_thetas(target, points)


def test_nuts_keeps_the_law(rng, target):
    assert follows_prior(after_nuts(rng, target, nuts.nuts))


def test_the_check_notices_a_nuts_that_ignores_the_weights(rng, target):
    kernel = broken(nuts.nuts, "math.exp(min(own_weight - log_weight, 0.0))", "0.5")
    assert not follows_prior(after_nuts(rng, target, kernel))


def test_nuts_stops_a_path_that_has_gone_once_round_a_normal_law(rng):
    """At this step size, only the checks across two subtrees see that it has turned."""
    rows = pd.DataFrame(rng.normal(size=(60, 21))).add_prefix("x")
    formula = f"x0 ~ {' + '.join(rows.columns[1:])}"
    posterior = make_posterior(rows, {"p": 1, "sigma": 1}, formula=formula)
    mode, step = posterior.modes[0], 2 * np.sin(0.4)
    state, metric, leap = State(mode.point, 0.0), Metric.at(mode), np.empty((2, len(mode.point)))
    for _ in range(50):
        state, made = nuts.nuts(rng, posterior.target, metric, state, step, 10, leap)
        assert made.n_steps < 16


def after_gibbs(rng, update, resolution, priors=PRIORS, laws=LAWS):
    """Draw data given each prior draw, which makes that draw an exact posterior draw."""
    linked_complete.load()
    recording = {"resolution": resolution, "rounded_below": np.inf if resolution else 0.0}
    target = charted(target_of(Sample(np.empty(0), **recording), priors), units=UNITS)
    thetas = prior_draws(rng, laws)
    points = to_points(target, thetas)
    for point, theta in zip(points, thetas, strict=True):
        x = simulate(rng, *theta, 3)
        x = resolution * np.rint(x / resolution) if resolution else x
        cells = Sample(x, **recording).all_bounds
        for _ in range(3):
            point[:] = update(rng, target, *gibbs.complete_data(rng, target, cells, point), point)
    return to_thetas(target, points)


@pytest.mark.parametrize("resolution", [0.0, 3.0])
def test_gibbs_keeps_the_law(rng, resolution):
    assert follows_prior(after_gibbs(rng, gibbs.update_given_counts, resolution))


def test_gibbs_keeps_the_law_under_the_default_prior(rng):
    priors, laws = replace(PRIORS, sigma=LogUniform(0.3, 2)), (LAWS[0], SoftEnds(0.3, 2), LAWS[2])
    assert follows_prior(after_gibbs(rng, gibbs.update_given_counts, 0.0, priors, laws), laws)


def test_the_check_notices_a_missing_gibbs_correction(rng):
    update = broken(gibbs.update_given_counts, "accepts(rng, log_ratio)", "True")
    assert not follows_prior(after_gibbs(rng, update, 0.0))
