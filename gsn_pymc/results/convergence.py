"""Telling the user when a run cannot be trusted, and what to do about it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from arviz_stats.base import array_stats

from gsn_pymc.model.terms import Labelled
from gsn_pymc.search.estimate import entry_labels

MAX_R_HAT = 1.01
MIN_ESS = 400
MAX_DIVERGENT = 0.001


class Diagnosis(NamedTuple):
    """A run's problems in words, its worst R-hat, and which kinds of problem it has."""

    problems: list[str]
    r_hat: float
    has_mixed: bool
    has_diverged: bool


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


def _are_clearly_fine(draws: np.ndarray) -> np.ndarray:
    """Screen the plain ranks with a wide margin: the full diagnostics slow a short fit."""
    if draws[0].size < 6 * MIN_ESS or len(draws[0]) == 1:
        return np.zeros(len(draws), bool)
    flat = draws.reshape(len(draws), -1)
    ranks: np.ndarray = np.empty(flat.shape)
    np.put_along_axis(ranks, flat.argsort(axis=1), np.arange(flat.shape[1]), axis=1)
    ranks = ranks.reshape(draws.shape)
    # Folded ranks catch chains that agree on the centre but not on the spread.
    r_hats = array_stats.rhat(np.array([ranks, np.abs(ranks - flat.shape[1] / 2)]), method="split")
    return (array_stats.ess(ranks, method="mean") > ranks[0].size / 2) & (r_hats < 1.003).all(
        axis=0
    )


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


def diagnose(variables: Labelled, coords: Mapping[str, Any], diverging: Any) -> Diagnosis:
    """Find what is wrong with a run."""
    labels, draws = by_entry(variables, coords)
    if not len(rows := np.flatnonzero(is_varying(draws))):
        return Diagnosis(["The chains did not move."], np.inf, False, False)
    problems, r_hat = list[str](), np.ones(1)
    if len(rows := rows[~_are_clearly_fine(draws[rows])]):
        ess, r_hat = diagnostics(draws[rows])
        problems = diagnostic_problems(np.array(labels)[rows], ess, r_hat)
    has_diverged = diverging is not None and bool(diverging.mean() > MAX_DIVERGENT)
    divergences = [f"{diverging.sum():.0f} draws ended in a divergence."] if has_diverged else []
    return Diagnosis(problems + divergences, r_hat.max(), not problems, has_diverged)
