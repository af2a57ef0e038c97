"""Telling the user when a run cannot be trusted, and what to do about it."""

from typing import Any

import numpy as np
from arviz_stats.base import array_stats

from gsn_pymc.posterior.posterior import Posterior
from gsn_pymc.priors import PARAMETERS

MAX_R_HAT = 1.01
MIN_ESS = 400


def diagnostics(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return bulk ESS and rank R-hat over the last two axes (chain, draw)."""
    if len(draws[0]) == 1:  # R-hat needs two chains, so compare the halves of the one
        half = draws.shape[-1] // 2
        draws = np.concatenate([draws[..., :half], draws[..., half : 2 * half]], axis=-2)
    with np.errstate(all="ignore"):
        return array_stats.ess(draws, method="bulk"), array_stats.rhat(draws)


def diagnostic_problems(names: Any, ess: Any, r_hat: Any) -> list[str]:
    """Name the worst R-hat and the worst effective sample size, if they are too bad."""
    ess, r_hat, problems = np.asarray(ess), np.asarray(r_hat), []
    if not (r_hat <= MAX_R_HAT).all():
        worst = np.argmax(r_hat)
        problems.append(f"R-hat is {r_hat[worst]:.3f} for {names[worst]} (above {MAX_R_HAT}).")
    if not (ess >= MIN_ESS).all():
        worst = np.argmin(ess)
        problems.append(f"Bulk ESS is {ess[worst]:.0f} for {names[worst]} (below {MIN_ESS}).")
    return problems


def _is_clearly_fine(draws: np.ndarray) -> bool:
    """Screen the plain ranks with a wide margin: the full diagnostics slow a short fit."""
    if draws[0].size < 6 * MIN_ESS or len(draws[0]) == 1:
        return False
    flat = draws.reshape(len(draws), -1)
    ranks: np.ndarray = np.empty(flat.shape)
    np.put_along_axis(ranks, flat.argsort(axis=1), np.arange(flat.shape[1]), axis=1)
    ranks = ranks.reshape(draws.shape)
    if not (array_stats.ess(ranks, method="mean") > ranks[0].size / 2).all():
        return False
    # Folded ranks catch chains that agree on the centre but not on the spread.
    both = np.concatenate([ranks, np.abs(ranks - flat.shape[1] / 2)])
    return bool((array_stats.rhat(both, method="split") < 1.003).all())


def convergence_problem(posterior: Posterior, draws: np.ndarray, method: str) -> str:
    """Describe what is wrong with the draws of (mu, sigma, p), or return an empty string."""
    free = posterior.target.free
    problems = []
    if not _is_clearly_fine(draws[free]):
        problems = diagnostic_problems([PARAMETERS[j] for j in free], *diagnostics(draws[free]))
    if method == "mh" and (shared := posterior.shared_mass()):
        problems.insert(0, f"{shared} The report's sampler may not cross between them.")
    if not problems:
        return ""
    mend = 'Use method="auto".' if method == "mh" else "Raise draws, or narrow the priors."
    return " ".join(["The run has not converged.", *problems, mend])
