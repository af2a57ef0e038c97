"""Sharp combs that only fit how the data were recorded, which shows once they are found.

The values alone do not show a grid that holds only some of them, or that a conversion has blurred.
And some comb always fits a sample a little by chance: if each value comes many times, as where rows
share a subject or a district, the copies multiply that gain until it beats every smooth law.
"""

import numpy as np

from gsn_pymc.data.intake import with_coarseness
from gsn_pymc.data.sample import Sample
from gsn_pymc.model.description import Description
from gsn_pymc.series.elementwise import log_likelihood

_LARGEST_P, _LEAST_SHARPNESS = 0.2, 10.0
"""A comb is suspect if p is under the first, and mu / sigma over the second."""

_USUAL_EXCESS, _CHANCE_EXCESS = 0.08, 1.2
"""The share of a law's own draws that are ties beyond twice their expected number: at most the
first on average, and by chance up to the second over the root of n more."""

_CHANCE_GAIN = 25.0
"""In log-likelihood: more than the best of all sharp combs gains on data without teeth."""

_HIDDEN_TEETH, _WIDEST_CELL = 4, 0.4
"""Against copies, cells span so many teeth, or a comb that is a little wider would take over. But
beyond that share of the mean they would blur the law itself."""

_LEAST_GAP, _CHANCE_GAP = 0.05, 2.3
"""Kolmogorov's distance from geometric weights: one that matters; and, times the root of n, one
that no real comb reaches."""


@np.errstate(all="ignore")
def without_false_comb(model: Description, values: np.ndarray) -> Sample | None:
    """Return the sample with cells that hide the teeth at these values, if those are false."""
    sample, (mu, sigma, p, location) = model.sample, values[:4]
    is_complete = not (sample.is_censored.any() or sample.is_truncated)
    if not (sample.is_detected and is_complete) or model.has_rows or model.components > 1:
        return None
    if not (p < _LARGEST_P and abs(mu) > _LEAST_SHARPNESS * sigma):
        return None
    distinct, rows = sample.select((sample.values != 0) | (not model.has_atom)).without_ties
    x = (np.log(distinct.values) if model.log else distinct.values) - location
    widths = distinct.widths / (distinct.values if model.log else 1.0)
    counts = np.bincount(rows)
    if np.median(widths) > abs(mu) * 0.75:  # the cells hide the teeth already
        return None
    if _HIDDEN_TEETH * p < _WIDEST_CELL and _owes_to_copies(x, counts, widths, mu, sigma, p):
        span = _HIDDEN_TEETH * abs(mu)
    elif _is_far_from_geometric(np.rint(x / mu).clip(1), counts):
        span = abs(mu)
    else:
        return None
    # An atom's score depends on its cell, which has to stay that of the models beside this one.
    span *= sample.values if model.log else (sample.values != 0) | (not model.has_atom)
    cells = np.maximum(sample.widths, span)
    widened = sample.recorded_as(resolution=cells if np.ptp(cells) else float(cells[0]), digits=0.0)
    return with_coarseness(widened, (), model.log)


def _owes_to_copies(x: np.ndarray, counts: np.ndarray, widths: np.ndarray, *theta: float) -> bool:
    """Say whether there are more ties than a comb explains, and its teeth gain little without."""

    def log_density(width: np.ndarray) -> np.ndarray:
        logs = log_likelihood(x - width / 2, x + width / 2, *theta)[0]
        return logs - np.log(np.where(width > 0, width, 1.0))

    sharp, blurred = log_density(widths), log_density(np.maximum(widths, abs(theta[0])))
    size = counts.sum()
    excess = (counts - 1 - 2 * size * widths * np.exp(sharp)).clip(0).sum() / size
    has_copies = excess > _USUAL_EXCESS + _CHANCE_EXCESS / size**0.5
    return has_copies and (sharp - blurred).sum() < _CHANCE_GAIN


def _is_far_from_geometric(teeth: np.ndarray, counts: np.ndarray) -> bool:
    order, size = np.argsort(teeth), counts.sum()
    teeth, shares, q = teeth[order], counts[order] / size, 1 - size / (counts @ teeth)
    left = 1 - np.cumsum(shares)
    gap = max((q**teeth - left).max(), (left + shares - q ** (teeth - 1)).max())
    return gap > max(_LEAST_GAP, _CHANCE_GAP / size**0.5)
