"""Telling a recording grid from a comb.

Values that were converted and rounded again, or of which many were rounded more coarsely than the
rest, look like a sharp GSN comb. But a grid's teeth are no wider than the finer rounding makes
them, with the other values spread evenly between, and their weights follow a smooth law. A comb's
teeth widen as the root of their count, and have geometric weights.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from gsn_pymc.data.lattice import SURPRISE
from gsn_pymc.data.teeth import LEAST_RATIO, LEAST_SHARE, Teeth, without_heaps

type Numbering = tuple[np.ndarray, float]
"""The count that a comb gives each value, and what that comb pays for having a location."""

ROUND_RATIOS = np.array([2, 5, 10, 50, 100])
"""People heap values at these multiples of their unit."""

_SHARES = np.array([1.0, 0.97, 0.9, 0.8, 0.65, 0.5, 0.35, 0.2, 0.1])
_LEAST_RATIO_FOR_HEAPS = 1.9
_MOST_UNSEEN_TEETH = 10
"""With a larger mean count, teeth of no width are far more often an exponential law on a grid."""

# The rest are in log-likelihood. A reading pays for a further parameter, or a second population.
_PARAMETER_COST, _STRAYS_COST = 2.0, 5.0
# Weights count only so far: an exponential law's are geometric too, and a censored comb's are not.
_FROM_WEIGHTS = -2.0, 10.0
# Grids are the commoner, and a comb that is taken for one loses only some of its precision.
_PRIOR_LOG_ODDS = 1.5


class Verdict(NamedTuple):
    """The teeth, and how far a value on one can be from it."""

    teeth: Teeth
    jitter: float
    # The log-likelihood of the grid over an even spread, and its log odds against a comb.
    gain: float
    log_odds: float = math.inf


class _Values(NamedTuple):
    """Sorted distinct values, how often each occurs, and the width to which it was written."""

    x: np.ndarray
    counts: np.ndarray
    widths: np.ndarray

    def log_likelihoods(self, teeth: Teeth, variances: Any = 0.0) -> np.ndarray:
        """Return the log-likelihood over an even spread's, for each of ``_SHARES``.

        That share of the values is Normal about the teeth, and was then written to the widths.
        """
        distances, half = np.abs(teeth.place(self.x)[1]), self.widths / 2
        sds = np.sqrt(variances + (half / 6) ** 2)  # the blur allows for the error of the teeth
        masses = sum(
            ndtr((half - apart) / sds) - ndtr((-half - apart) / sds)
            for apart in (distances, teeth.spacing - distances)
        )
        ratios = np.expand_dims(masses * teeth.spacing / self.widths, -2)
        return np.log(_SHARES[:, None] * ratios + (1 - _SHARES[:, None]) + 1e-300) @ self.counts


def judge(x: np.ndarray, counts: np.ndarray, widths: np.ndarray, teeth: Teeth) -> Verdict | None:
    """Weigh grid against comb, for distinct values that were written to these widths.

    Returns None if the values do not heap on the teeth.
    """
    precisions = teeth.precisions(x, widths)
    telling = precisions * LEAST_RATIO < teeth.spacing
    if telling.sum() < 4 or np.average(telling, weights=counts) < LEAST_SHARE:
        return None
    values = _Values(x[telling], counts[telling], precisions[telling])
    rough = teeth.aligned(*values[:2], np.full_like(values.x, teeth.spacing / 3))
    if verdict := _by_ties(values, rough):
        return verdict

    unit = float(np.median(widths[telling]))
    is_round = teeth.origin == 0 and np.isclose(unit * ROUND_RATIOS, teeth.spacing, 1e-9, 0).any()
    teeth = teeth if is_round else rough.aligned(*values)
    held = teeth.hold(values.x, values.widths)
    if len(np.unique(k := teeth.place(values.x)[0][held])) < 3:
        return None
    wider = teeth.widest(k)
    if wider.spacing > teeth.spacing and not np.isclose(widths, wider.spacing, 1e-3, 0).any():
        return judge(x, counts, widths, wider)
    is_converted = held.all() and np.diff(k).all()
    if not is_converted and teeth.spacing < _LEAST_RATIO_FOR_HEAPS * unit:
        return None
    if _could_be_chance(values, teeth, held, unit > 0, is_round):
        return None
    teeth = teeth if is_round else teeth.aligned(*(part[held] for part in values))
    return _against_a_comb(values, teeth, held)


def log_odds_by_weights(x: np.ndarray, counts: np.ndarray, spacing: float) -> float:
    """Weigh a grid that holds all values against a comb whose teeth are too sharp to see."""
    numberings = _numberings(Teeth(spacing, x[0]), x, counts > 0)[2:]
    if not numberings or _is_sparse(numberings, counts):
        return math.inf
    if np.average(numberings[0][0], weights=counts) > _MOST_UNSEEN_TEETH:
        return math.inf
    return _smooth_over_geometric(numberings, counts)


def _log_choices(values: _Values, teeth: Teeth) -> float:
    """Return the log of how many spacings up to this fineness the values can tell apart."""
    return math.log(1 + np.ptp(values.x) / teeth.spacing)


def _by_ties(values: _Values, teeth: Teeth) -> Verdict | None:
    """Find a second rounding, known or not, by ties that leave each tooth a single value."""
    (k, distances), size = teeth.place(values.x), values.counts.sum()
    jitter = np.abs(distances).max()
    narrowness = -math.log(max(2 * jitter, values.widths.min()) / teeth.spacing)
    is_real = (len(k) - 3) * narrowness > SURPRISE + _log_choices(values, teeth)
    if not (size >= len(k) + 2 and np.diff(k).all() and narrowness > 1.2 and is_real):
        return None
    widest = teeth.widest(k)
    return Verdict(widest, jitter, size * (narrowness + math.log(widest.spacing / teeth.spacing)))


def _could_be_chance(
    values: _Values, teeth: Teeth, held: np.ndarray, is_written: bool, is_round: bool
) -> bool:
    if _SHARES[values.log_likelihoods(teeth).argmax()] < LEAST_SHARE:
        return True
    # Some spacing fits any one value, and with a free origin any two.
    free = 1 if teeth.miss_of_zero < values.widths.max() else 2
    choices = _log_choices(values, teeth) + free * np.log(teeth.spacing / values.widths).mean()
    choices = math.log(len(ROUND_RATIOS)) if is_round else choices + SURPRISE * (free - 1)
    # Ties say nothing for a grid among exact values, and less if they are common off it too.
    strays = np.sort(values.counts[~held])[:-1]
    repeats = min((strays @ strays + 2) / (strays.sum() + 2), 5)
    counts = without_heaps(values.counts, free + (0 in values.x)) / repeats
    # A grid shows in tooth after tooth, so a few crowded ones must not decide.
    tooth = np.unique(teeth.place(values.x)[0], return_inverse=True)[1]
    counts *= np.minimum((3 if held.all() else 10) / np.bincount(tooth, counts), 1)[tooth]
    independent = values._replace(counts=counts if is_written else np.ones(len(held)))
    return independent.log_likelihoods(teeth).max() < SURPRISE - _PARAMETER_COST + choices


def _against_a_comb(values: _Values, teeth: Teeth, held: np.ndarray) -> Verdict:
    numberings, sharp = _numberings(teeth, values.x, held), values.log_likelihoods(teeth)
    if (~held).sum() == 1:  # a filled-in value is one stray, however often it was copied
        values = values._replace(counts=np.where(held, values.counts, 1))
        sharp = values.log_likelihoods(teeth)
        if _is_sparse(numberings, values.counts):
            return Verdict(teeth, 0.0, sharp.max())
    # From a width that the finer rounding hides to one that fills the gaps.
    scales = np.geomspace(np.median(values.widths) / 8, teeth.spacing / 3, 24)[:, None] ** 2
    combs = [values.log_likelihoods(teeth, scales * k / k.mean()) - cost for k, cost in numberings]
    clusters = values.log_likelihoods(teeth, scales)
    comb = max(np.max(combs, axis=(0, 1))[0], max(np.max(combs), clusters.max()) - _STRAYS_COST)
    if held.all() and sharp[0] > comb - _PARAMETER_COST:
        # Only the weights can tell now, as they do for any grid that holds all values.
        return Verdict(teeth, 0.0, sharp[0])
    # A difference of two converted values has the errors of both.
    twice = values.log_likelihoods(teeth, values.widths**2 / 12)[0] - _PARAMETER_COST
    grid, jitter = max((sharp.max(), 0.0), (twice, np.abs(teeth.place(values.x)[1]).max()))
    from_weights = np.clip(_smooth_over_geometric(numberings, values.counts * held), *_FROM_WEIGHTS)
    return Verdict(teeth, jitter, grid, grid - comb + from_weights + _PRIOR_LOG_ODDS)


def _numberings(teeth: Teeth, x: np.ndarray, held: np.ndarray) -> list[Numbering]:
    """Count the teeth from the lowest that holds a value, from the highest, and from zero."""
    k, zero = teeth.place(x)[0], teeth.place(np.zeros(1))[0]
    found = [(way * k - (way * k)[held].min() + 1, 1.5 * _PARAMETER_COST) for way in (1, -1)]
    if teeth.miss_of_zero < teeth.spacing / 8:
        found += [(way * (k - zero), 0.0) for way in (1, -1) if (way * (k - zero))[held].min() > 0]
    return [(np.maximum(counts, 1), cost) for counts, cost in found]


def _is_sparse(numberings: list[Numbering], weights: np.ndarray) -> bool:
    """Say whether a comb would expect hardly a value even on its first tooth."""
    return all(weights.sum() < 3 * np.average(k, weights=weights) for k, _ in numberings)


def _smooth_over_geometric(numberings: list[Numbering], weights: np.ndarray) -> float:
    """Return the log-likelihood ratio of the teeth's weights, for a lognormal or Normal law."""
    geometric, smooth = -math.inf, -math.inf
    for k, cost in numberings:
        p = min(weights.sum() / (weights @ k), 1 - 1e-9)
        geometric = max(geometric, weights @ (math.log(p) + (k - 1) * math.log1p(-p)) - cost)
        for scale in (np.log, np.positive):
            mean = np.average(scale(k), weights=weights)
            sd = math.sqrt(np.average((scale(k) - mean) ** 2, weights=weights))
            masses = ndtr((scale(k + 0.5) - mean) / sd) - ndtr((scale(k - 0.5) - mean) / sd)
            smooth = max(smooth, weights @ np.log(masses + 1e-300) - cost)
    return smooth - geometric
