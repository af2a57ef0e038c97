"""Maximum likelihood and maximum a posteriori estimates, by EM from a global search."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gsn_pymc.data.checks import as_count, as_vector
from gsn_pymc.data.intake import as_sample
from gsn_pymc.estimation.estimate import Estimate
from gsn_pymc.estimation.path import Iterate, em_path, iterate_at, iterate_from
from gsn_pymc.exceptions import ConvergenceWarning
from gsn_pymc.posterior.newton import Mode
from gsn_pymc.posterior.posterior import Posterior
from gsn_pymc.posterior.search import refine
from gsn_pymc.posterior.target import constrain
from gsn_pymc.priors import PARAMETERS, Family, Priors, PriorsLike, as_fixed, as_priors

_ACCELERATED_STEPS = 12
"""Newton's method takes over after these, as EM crawls where the ridge is flat."""


def fit_mle(data: Any, *, fixed: Mapping[str, float] | None = None, **options: Any) -> Estimate:
    """Find the maximum likelihood estimate.

    ``fixed`` holds parameters at given values, as in ``fixed={"mu": 0}``. The other options are
    those of ``fit_map``.
    """
    return _optimise(data, as_fixed(fixed), False, **options)


def fit_map(data: Any, priors: PriorsLike = None, **options: Any) -> Estimate:
    """Find the posterior mode; under a ``sigma2`` prior, the mode of the density in sigma^2.

    Parameters
    ----------
    data, priors, resolution, truncation
        As for ``build_model``.
    start : (mu, sigma, p), optional
        Iterate from here, in place of the global search. EM can then end in an alias mode.
    accelerate : bool, default True
        Extrapolate EM's steps, and finish by Newton's method. False gives the report's plain EM.
    max_iterations : int, default 10,000
    tolerance : float, default 1e-10
        Stop when no parameter changes by more than this share of sigma, or of p.
    """
    return _optimise(data, as_priors(priors), True, **options)


def _optimise(
    data: Any,
    priors: Priors,
    use_defaults: bool,
    /,
    start: Sequence[float] | None = None,
    accelerate: bool = True,
    max_iterations: int = 10_000,
    tolerance: float = 1e-10,
    **recording: Any,
) -> Estimate:
    sample, steps = as_sample(data, **recording), as_count(max_iterations, "max_iterations")
    start_theta = None if start is None else _checked_start(start)
    priors = priors.with_defaults(sample) if use_defaults else priors
    posterior = Posterior(sample, priors, jacobian=False).with_settled_rounding()
    target, size = posterior.target, len(sample)
    if not 0 < len(target.free) <= (math.inf if use_defaults else size):
        raise ValueError(
            f"Cannot estimate {len(target.free)} free parameters from {size} observations. "
            "Leave at least one parameter free, and use fit or fit_map for so few values."
        )
    if start_theta is None:
        highest, *rivals = posterior.modes
        first = iterate_at(target, highest.point)
    else:
        first, rivals = iterate_from(target, start_theta), []
    if any(prior.family == Family.CUSTOM for prior in target.priors):
        accelerate, steps = True, 0  # there is no M-step for these
    with np.errstate(all="ignore"):
        em_steps = min(steps, _ACCELERATED_STEPS) if accelerate else steps
        path, converged = em_path(target, first, size, accelerate, em_steps, tolerance)
        starts = np.array([path[-1].point, *(mode.point for mode in rivals)])
        best, *others = refine(target, starts, size, 1e-11)
    is_newtons_turn = accelerate and (steps == 0 or steps > em_steps)
    if is_newtons_turn and not converged:
        path, converged = [*path, iterate_at(target, best.point)], _has_stopped(posterior, best)
    if not converged and tolerance > 0:
        message = (
            f"EM has not converged in {steps} iterations. Raise max_iterations, or accelerate."
        )
        if is_newtons_turn:
            message = "The objective still rises at the last estimate: it may have no maximum."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)

    errors = _standard_errors(posterior, best)
    if converged and (boundary := _on_boundary(posterior, path[-1])):
        path.append(boundary[0])
        errors = boundary[1]
    mu, sigma, p = map(float, path[-1].theta)
    lesser = [iterate_at(target, mode.point) for mode in others]
    return Estimate(
        mu=mu,
        sigma=sigma,
        p=p,
        standard_errors=errors,
        log_likelihood=float(path[-1].log_likelihood),
        n_observations=size,
        n_parameters=len(target.free),
        converged=converged,
        priors=posterior.priors,
        recording=posterior.sample.describe_grid(),
        _path=_rows(path),
        _other_optima=_rows(lesser),
    )


def _has_stopped(posterior: Posterior, mode: Mode) -> bool:
    """Say whether a further climb gains next to nothing."""
    with np.errstate(all="ignore"):
        (further,) = refine(posterior.target, mode.point[None], len(posterior.sample), 1e-4)
    return further.log_density < mode.log_density + 0.01


def _checked_start(start: Sequence[float]) -> np.ndarray:
    theta = as_vector(start, "start")
    if len(theta) != 3 or theta[1] <= 0 or not 0 < theta[2] < 1:
        raise ValueError(f"start must be (mu, sigma, p) with sigma > 0 and 0 < p < 1, not {start}.")
    return theta


def _on_boundary(posterior: Posterior, last: Iterate) -> tuple[Iterate, dict[str, float]] | None:
    """Return the optimum with p = 1 and its standard errors, if the path was heading there."""
    target, size = posterior.target, len(posterior.sample)
    if 2 not in target.free or size * (1 - last.theta[2]) > 0.01:
        return None
    normal = Posterior(posterior.sample, replace(posterior.priors, p=1.0), jacobian=False)
    mode = Mode(np.empty(0), 0.0, np.empty((0, 0)))
    if len(normal.target.free):
        (mode,) = refine(normal.target, last.point[None, :-1], size, 1e-11)
    at = iterate_at(normal.target, mode.point)
    objective = iterate_from(target, at.theta).objective
    if objective < last.objective - 1e-9 * size:
        return None
    return at._replace(objective=objective), _standard_errors(normal, mode)


def _standard_errors(posterior: Posterior, mode: Mode) -> dict[str, float]:
    errors = dict.fromkeys(PARAMETERS, math.nan)
    for j, which in enumerate(posterior.target.free):
        log_slope = constrain(posterior.target.priors[which], mode.point[j])[1]
        errors[PARAMETERS[which]] = math.exp(log_slope) * math.sqrt(mode.covariance[j, j])
    return errors


def _rows(iterates: list[Iterate]) -> np.ndarray:
    return np.reshape([[*at.theta, at.log_likelihood, at.objective] for at in iterates], (-1, 5))
