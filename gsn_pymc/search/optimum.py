"""Maximum likelihood and maximum a posteriori estimates, from the global search."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from gsn_pymc.data.checks import as_count, as_vector
from gsn_pymc.exceptions import ConvergenceWarning
from gsn_pymc.model.base import Model
from gsn_pymc.model.charts import to_points
from gsn_pymc.model.description import Description
from gsn_pymc.model.keywords import Keywords, describe
from gsn_pymc.model.priors import Family, PriorsLike, as_fixed
from gsn_pymc.model.target import Target, to_values
from gsn_pymc.model.vectors import describe_vectors
from gsn_pymc.search.climbing import climb_from, points_of
from gsn_pymc.search.estimate import Estimate, MultivariateEstimate, entry_labels
from gsn_pymc.search.marginal import count_parameters, marginal_optimum
from gsn_pymc.search.newton import Mode
from gsn_pymc.search.path import Iterate, em_path, iterate_at, iterate_from
from gsn_pymc.search.posterior import Posterior, posterior_of, require_plain
from gsn_pymc.search.spikes import is_spike

_ACCELERATED_STEPS = 12
"""Newton's method takes over after these, as EM crawls where the ridge is flat."""


def fit_mle(data: Any, *, fixed: Mapping[str, Any] | None = None, **options: Any) -> Estimate:
    """Find the maximum likelihood estimate.

    ``fixed`` holds parameters at given values, as in ``fixed={"mu": 0}``. The other options are
    those of ``fit_map``. Where the likelihood has spikes, this is its best maximum besides those.
    """
    return _optimise(data, as_fixed(fixed), True, **options)


def fit_map(data: Any, priors: PriorsLike = None, **options: Any) -> Estimate:
    """Find the posterior mode; under a ``sigma2`` prior, the mode of the density in sigma^2.

    Parameters
    ----------
    data, priors, **keywords
        The model, as for ``build_model``. The options below are for mu, sigma and p alone; larger
        models are climbed by Newton's method.
    start : (mu, sigma, p), optional
        Iterate from here, in place of the global search. EM can then end in an alias mode.
    accelerate : bool, default True
        Extrapolate EM's steps, and finish by Newton's method. False gives Agarwal's plain EM.
    max_iterations : int, default 10,000
    tolerance : float, default 1e-10
        Stop when no parameter changes by more than this share of sigma, or of p.
    """
    return _optimise(data, priors, False, **options)


def fit_multivariate_mle(data: Any) -> MultivariateEstimate:
    """Find the maximum likelihood estimate of ``MvGSN`` from a table of observations."""
    posterior = Posterior(replace(describe_vectors(data), is_flat=True), jacobian=False)
    mode = finished(posterior.model, posterior.target, posterior.modes[:1])[0]
    at, converged = iterate_at(posterior.target, mode.point), _has_stopped(posterior, mode)
    mu, p, cov = (posterior.reported(at.values)[name][1] for name in ("mu", "p", "cov"))
    p = 1.0 if len(posterior.model) * (1 - p) < 1e-6 else float(p)
    size = len(posterior.model), len(mode.point)
    return MultivariateEstimate(mu, cov, p, float(at.log_likelihood), *size, converged)


def optimum_posterior(
    data: Any, priors: PriorsLike, is_flat: bool, **keywords: Unpack[Keywords]
) -> Posterior[Description]:
    """Return the objective of a point estimate, with its optima."""
    model, zeros = describe(data, priors, **keywords), keywords.get("zeros")
    return optima_of(replace(model, is_flat=is_flat), zeros)


def optima_of(model: Description, zeros: bool | None) -> Posterior[Description]:
    """Search for the optima. Mixtures and groups start from the posterior's modes."""
    if model.components == 1 and not model.groups:
        return posterior_of(model, zeros, jacobian=False)
    # Here height alone would rank a few points under a narrow law first.
    guide = posterior_of(replace(model, is_flat=False), zeros)
    posterior = Posterior(replace(guide.model, is_flat=model.is_flat), jacobian=False)
    posterior.found = guide.found
    if model.components > 1 and not model.groups:
        modes = finished(
            posterior.model, posterior.target, [guide.modes[i] for i in guide.notable], 1e-3
        )
        posterior.found = guide.found._replace(
            modes=modes, values=to_values(posterior.target, points_of(modes))
        )
    return posterior


def _optimise(
    data: Any,
    priors: PriorsLike,
    is_flat: bool,
    /,
    start: Sequence[float] | None = None,
    accelerate: bool = True,
    max_iterations: int = 10_000,
    tolerance: float = 1e-10,
    **keywords: Unpack[Keywords],
) -> Estimate:
    steps = as_count(max_iterations, "max_iterations")
    start_theta = None if start is None else _checked_start(start)
    posterior = optimum_posterior(data, priors, is_flat, **keywords)
    if start is not None or not accelerate:
        require_plain(posterior.model, "EM from a start, or without acceleration,")
    estimate = estimate_from(posterior, start_theta, accelerate, steps, tolerance)
    if not estimate.converged and tolerance > 0:
        message = (
            f"EM has not converged in {steps} iterations. Raise max_iterations, or accelerate."
        )
        if accelerate and steps > _ACCELERATED_STEPS:
            message = "The objective still rises at the last estimate: it may have no maximum."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return estimate


@np.errstate(all="ignore")
def estimate_from(
    posterior: Posterior[Description],
    start: np.ndarray | None = None,
    accelerate: bool = True,
    steps: int = 10_000,
    tolerance: float = 1e-10,
) -> Estimate:
    """Finish the climb from the best optimum, or from a start."""
    model, target = posterior.model, posterior.target
    count = count_parameters(target)
    if not 0 < count <= (len(model) if model.is_flat else math.inf):
        raise ValueError(
            f"Cannot estimate {count} free parameters from {len(model)} observations. "
            "Leave at least one parameter free, and use fit or fit_map for so few values."
        )
    others: list[Mode] = []
    if model.groups:
        best, converged = marginal_optimum(model, target, posterior.modes[0])
        at, errors = iterate_at(target, best.point), _standard_errors(posterior, best)
        log_prior = 0.0 if model.is_flat else _log_prior(posterior, at.values)
        path = [
            at._replace(objective=best.log_density, log_likelihood=best.log_density - log_prior)
        ]
    else:
        path, converged, (best, *others) = _iterated(posterior, start, accelerate, steps, tolerance)
        errors = _standard_errors(posterior, best)
        if converged and (boundary := _on_boundary(posterior, path[-1])):
            path.append(boundary[0])
            errors = boundary[1]

    variables, coords = posterior.reported(path[-1].values), model.coords
    effects = [name for term in model.groups for name in term.names]
    shown = [name for name in variables if name not in effects]
    labels = [
        label for name in shown for label in entry_labels(name, map(coords.get, variables[name][0]))
    ]

    def labelled(name: str, value: np.ndarray) -> Any:
        dims = variables[name][0]
        return (
            pd.Series(value, pd.Index(coords[dims[0]], name=dims[0]), name=name)
            if dims
            else float(value)
        )

    def table(iterates: list[Iterate]) -> np.ndarray:
        if not iterates:
            return np.empty((0, len(labels) + 2))
        reported = posterior.reported(np.array([at.values for at in iterates]))
        heights = [(at.log_likelihood, at.objective) for at in iterates]
        return np.column_stack([*(reported[name][1] for name in shown), heights])

    return Estimate(
        estimates={name: labelled(name, value) for name, (_, value) in variables.items()},
        standard_errors={name: labelled(name, errors[name]) for name in shown},
        log_likelihood=float(path[-1].log_likelihood),
        n_observations=len(model),
        n_parameters=count,
        converged=converged,
        priors=model.priors.fixed() if model.is_flat else model.priors,
        recording=model.describe_grid(),
        _columns=[*labels, "log_likelihood", "objective"],
        _path=table(path),
        _other_optima=table([iterate_at(target, mode.point) for mode in others]),
    )


def _iterated(
    posterior: Posterior[Description],
    start: np.ndarray | None,
    accelerate: bool,
    steps: int,
    tolerance: float,
) -> tuple[list[Iterate], bool, list[Mode]]:
    """Run EM, then Newton's method; return the path, whether it converged, and the optima."""
    model, target, (highest, *rivals) = posterior.model, posterior.target, posterior.modes
    first = iterate_at(target, highest.point)
    if start is not None:
        first, rivals = iterate_from(target, np.r_[start, 0, 0]), []
    # There is no M-step for custom priors, nor for the larger models.
    has_em = model.is_plain and Family.CUSTOM not in target.space.priors["family"]
    em_steps = (min(steps, _ACCELERATED_STEPS) if accelerate else steps) * has_em
    path, converged = em_path(model, target, first, accelerate, em_steps, tolerance)
    optima = finished(model, target, [highest._replace(point=path[-1].point), *rivals])
    if not converged and (not has_em or (accelerate and steps > em_steps)):
        path.append(iterate_at(target, optima[0].point))
        converged = _has_stopped(posterior, optima[0])
    return path, converged, optima


@np.errstate(all="ignore")
def finished(
    model: Model, target: Target, modes: list[Mode], tolerance: float = 1e-11
) -> list[Mode]:
    """Climb to the very top, unless that leads into a spike."""
    found = climb_from(model, target, points_of(modes), tolerance)
    values = to_values(target, points_of(found))
    kept = [mode for mode, row in zip(found, values, strict=True) if not is_spike(model, row)]
    is_lost = not kept or kept[0].log_density < iterate_at(target, modes[0].point).objective - 1e-6
    return [modes[0], *kept] if is_lost else kept


@np.errstate(all="ignore")
def _has_stopped(posterior: Posterior, mode: Mode) -> bool:
    """Say whether a further climb gains next to nothing."""
    further = finished(posterior.model, posterior.target, [mode], 1e-4)[0]
    return further.log_density < mode.log_density + 0.01


def _log_prior(posterior: Posterior[Description], values: np.ndarray) -> float:
    """Return the log prior density of the parameters, but not of the group effects."""
    flat = replace(posterior.model, is_flat=True).target(jacobian=False)
    flat = flat._replace(space=flat.space._replace(pooling=posterior.target.space.pooling))
    point = to_points(flat, values[None])[0]
    return iterate_at(posterior.target, point).objective - iterate_at(flat, point).objective


def _checked_start(start: Sequence[float]) -> np.ndarray:
    theta = as_vector(start, "start")
    if len(theta) != 3 or theta[1] <= 0 or not 0 < theta[2] < 1:
        raise ValueError(f"start must be (mu, sigma, p) with sigma > 0 and 0 < p < 1, not {start}.")
    return theta


def _on_boundary(
    posterior: Posterior[Description], last: Iterate
) -> tuple[Iterate, dict[str, Any]] | None:
    """Return the optimum with p = 1 and its standard errors, if the path was heading there."""
    model, target, (mu, _, p) = posterior.model, posterior.target, last.values[:3]
    if (
        model.components > 1
        or 2 not in target.space.free
        or model.terms_of("p")
        or len(model) * (1 - p) > 0.01
    ):
        return None
    values, held = last.values, {"p": 1.0}
    if model.location.can_shift and 0 in target.space.free and not model.terms_of("scale"):
        held["mu"] = 0.0  # only its sum with the location is determined
        values = values + mu * (model.location.shift - model.location.tooth_shift)
    normal = Posterior(model.with_priors(**held), jacobian=False)
    mode = Mode(np.empty(0), 0.0, *[np.empty((0, 0))] * 3)
    if len(normal.target.space.free):
        (mode,) = climb_from(
            normal.model, normal.target, to_points(normal.target, values[None]), 1e-11
        )
    at = iterate_at(normal.target, mode.point)
    objective = iterate_from(target, at.values).objective
    if objective < last.objective - 1e-9 * len(model):
        return None
    return at._replace(objective=objective), _standard_errors(normal, mode)


def _standard_errors(posterior: Posterior, mode: Mode) -> dict[str, Any]:
    """Carry the mode's covariance to the reported variables, by the delta method."""
    sds = np.sqrt(np.diag(mode.covariance))
    bends, axes = np.linalg.eigh(np.nan_to_num(mode.covariance / np.outer(sds, sds)))
    steps = 1e-4 * (sds[:, None] * axes * np.sqrt(bends.clip(0))).T
    steps = np.pad(steps, [(0, 1), (0, len(mode.point) - len(sds))])
    above, below = (
        posterior.reported(to_values(posterior.target, mode.point + way * steps)) for way in (1, -1)
    )
    errors = {
        name: np.linalg.norm(above[name][1] - below[name][1], axis=0) / 2e-4 for name in above
    }
    return {name: np.where(error > 0, error, np.nan) for name, error in errors.items()}
