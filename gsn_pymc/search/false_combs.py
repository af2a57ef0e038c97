"""Sharp combs that only fit copies of values.

Some comb always fits a sample a little by chance. If each value comes many times, as where rows
share a subject or a district, the copies multiply that gain until it beats every smooth law.
"""

import numpy as np

from gsn_pymc.data.intake import with_coarseness
from gsn_pymc.data.sample import Sample
from gsn_pymc.model.description import Description
from gsn_pymc.series.elementwise import log_likelihood

_LARGEST_P, _LEAST_SHARPNESS = 0.1, 10.0
"""A comb is suspect if p is under the first, and mu / sigma over the second."""

_MOST_EXPLAINED = 0.8
"""A law explains the ties of its own draws, within twice their expected number, for over 90%."""

_CHANCE_GAIN = 25.0
"""In log-likelihood: more than the best of all sharp combs gains on data without teeth."""

_HIDDEN_TEETH = 4
"""The new cells span so many. With fewer, a comb that is a little wider would take over."""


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
    if not _owes_to_copies(x, np.bincount(rows), widths, mu, sigma, p):
        return None
    span = _HIDDEN_TEETH * abs(mu) * (sample.values if model.log else 1.0)
    cells = np.maximum(sample.widths, span)
    widened = sample.recorded_as(resolution=cells if np.ptp(cells) else float(cells[0]), digits=0.0)
    return with_coarseness(widened, (), model.log)


def _owes_to_copies(x: np.ndarray, counts: np.ndarray, widths: np.ndarray, *theta: float) -> bool:
    """Say whether there are more ties than a comb explains, and its teeth gain little without."""

    def log_density(width: np.ndarray) -> np.ndarray:
        logs = log_likelihood(x - width / 2, x + width / 2, *theta)[0]
        return logs - np.log(np.where(width > 0, width, 1.0))

    if np.median(widths) > abs(theta[0]) / 2:  # the cells hide the teeth already
        return False
    sharp, blurred = log_density(widths), log_density(np.maximum(widths, abs(theta[0])))
    explained = np.minimum(counts, 1 + 2 * counts.sum() * widths * np.exp(sharp)).sum()
    return explained < _MOST_EXPLAINED * counts.sum() and (sharp - blurred).sum() < _CHANCE_GAIN
