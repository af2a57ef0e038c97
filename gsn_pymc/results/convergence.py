"""Telling the user when a run cannot be trusted, and what to do about it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from arviz_stats.base import array_stats

from gsn_pymc.model.terms import Labelled
from gsn_pymc.search.estimate import entry_labels

MAX_R_HAT = 1.01
MIN_ESS = 400
MAX_DIVERGENT = 0.001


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


def by_entry(variables: Labelled, coords: Mapping[str, Any]) -> tuple[list[str], np.ndarray]:
    """Return a label for each entry of some variables, and its draws by chain."""
    labels = [
        label
        for name, (dims, _) in variables.items()
        for label in entry_labels(name, map(coords.get, dims))
    ]
    blocks = [draws.reshape(*draws.shape[:2], -1) for _, draws in variables.values()]
    return labels, np.ascontiguousarray(np.moveaxis(np.concatenate(blocks, axis=2), 2, 0))


def is_varying(draws: np.ndarray) -> np.ndarray:
    """Say which entries vary by more than floating-point error."""
    return np.ptp(draws, axis=(1, 2)) > 1e-14 * np.abs(draws).max(axis=(1, 2))


def convergence_problems(
    variables: Labelled, coords: Mapping[str, Any], diverging: Any
) -> list[str]:
    """Describe what is wrong with a run."""
    labels, draws = by_entry(variables, coords)
    varies, problems = is_varying(draws), []
    if not varies.any():
        return ["The chains did not move."]
    if not _is_clearly_fine(draws[varies]):
        problems = diagnostic_problems(np.array(labels)[varies], *diagnostics(draws[varies]))
    if diverging is not None and diverging.mean() > MAX_DIVERGENT:
        problems.append(f"{diverging.sum():.0f} draws ended in a divergence.")
    return problems
