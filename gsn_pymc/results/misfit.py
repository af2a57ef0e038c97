"""Saying what is off when a fit does not describe the data.

A departure counts if chance does not explain it and it is large enough to matter. The tests are on
each observation's probability under its own law, which should be uniform.
"""

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from gsn_pymc.data.sample import Sample
from gsn_pymc.results import quantities
from gsn_pymc.results.residuals import Position, normal_scores, position
from gsn_pymc.results.tree import Draws

MOST_ROWS = 3000
"""So many show any departure that matters."""

_DRAWS = 12
_LEAST_Z, _HINTING_Z = 3.3, 1.6
"""Chance exceeds the first once in a thousand tests, and the second about once in ten."""

_LEAST_COEFFICIENT, _LEAST_SKEWNESS = 0.09, 0.3
"""Smaller departures move the distribution function by under about 0.03."""

# A lone wild value is no skew.
_FARTHEST_SCORE = 4.0
# The estimates absorb most of the low orders, but so few draws cannot say how nearly all.
_LEAST_VARIANCE = np.array([0.4, 0.4, 0.5, 0.7, 0.7, 0.7])
_CHANCE, _LEAST_RATIO, _LEAST_HEAP = 4e-4, 1.8, 0.03
_TAIL_LEVELS = (0.01, 0.05, 0.001)

_SHAPES = (
    ("the data lie higher than the fit", "the data lie lower than the fit"),
    ("most of the data are more spread out", "most of the data are less spread out"),
    ("the data are more skewed to the right", "the data are more skewed to the left"),
    ("the data have a sharper peak and longer tails", "the data are flatter, or have two peaks"),
    *[("the data have peaks or gaps that the fit lacks",) * 2] * 2,
)
"""What a positive and a negative coefficient of each Legendre polynomial means."""


def departures(draws: Draws, sample: Sample) -> tuple[list[str], str]:
    """Describe the clear departures from a result's laws; and one that is only hinted at."""
    rng, draws = np.random.default_rng(0), draws.thinned(_DRAWS)
    if len(sample) > MOST_ROWS:
        rows = np.sort(rng.choice(len(sample), MOST_ROWS, replace=False))
        # So many more rows pin the parameters down that a few draws say as much as all.
        draws, sample = draws.at_rows(rows).thinned(_DRAWS // 3), sample.select(rows)
    distinct, rows = draws.distinct(sample)
    at = Position(*(part[..., rows] for part in position(draws.laws, distinct)))
    below, above = at.randomised(rng.random(len(sample)))
    # As for the residuals, a mean over the draws of groups' effects would thin the tails.
    lower, upper = (own if draws.has_groups else own.mean(axis=0)[None] for own in (below, above))
    shapes = _skew(normal_scores(lower, upper)), _shape(below)
    hinted = [text for z, text in shapes if z > _HINTING_Z]
    is_clear = max(shapes)[0] > _LEAST_Z
    # The skew is what users can act on, so a hint of it is told along with a clear departure.
    clear = dict.fromkeys(hinted[:1] + [text for z, text in shapes if z > _LEAST_Z])
    found = [
        *(clear if is_clear else ()),
        _tail(draws, sample, "upper", upper[-1]),
        _tail(draws, sample, "lower", lower[-1]),
        _heap(draws, sample, at.within.mean(axis=0)),
    ]
    return [text for text in found if text], "".join(hinted[:1])


def _shape(levels: np.ndarray) -> tuple[float, str]:
    """Run Neyman's smooth tests. What varies over the draws is what the estimates have absorbed."""
    orders, size = np.arange(1, len(_SHAPES) + 1), levels.shape[1]
    terms = legendre.legvander(2 * levels - 1, orders[-1]).mean(axis=1)[:, 1:] * np.sqrt(
        2 * orders + 1
    )
    means = terms.mean(axis=0)
    variances = np.maximum(1 / size - terms.var(axis=0), _LEAST_VARIANCE / size)
    scores = np.abs(means) / np.sqrt(variances) * (np.abs(means) > _LEAST_COEFFICIENT)
    worst = int(np.argmax(scores))
    return scores[worst], _SHAPES[worst][int(means[worst] < 0)]


@np.errstate(all="ignore")
def _skew(scores: np.ndarray) -> tuple[float, str]:
    """Test the skewness of rows of residuals. It sees more of the tails than the smooth tests."""
    scores = scores.clip(-_FARTHEST_SCORE, _FARTHEST_SCORE)
    centred = scores - scores.mean(axis=1, keepdims=True)
    skewness = np.median(np.mean(centred**3, axis=1) / scores.std(axis=1) ** 3)
    z = abs(skewness) * (scores.shape[1] / 6 + 1) ** 0.5
    return z if abs(skewness) > _LEAST_SKEWNESS else 0.0, _SHAPES[2][int(skewness < 0)]


def _tail(draws: Draws, sample: Sample, side: str, beyond: np.ndarray) -> str:
    size = len(beyond)
    for level in (*_TAIL_LEVELS, _CHANCE / size / 4):
        count, expected = int(np.sum(beyond < level)), level * size
        is_lone = level not in _TAIL_LEVELS
        is_heavier = (
            count > _LEAST_RATIO * expected and special.pdtrc(count - 1, expected) < _CHANCE
        )
        is_lighter = count < expected / _LEAST_RATIO**2 and special.pdtr(count, expected) < _CHANCE
        if is_lone and is_heavier and size < MOST_ROWS:
            return f"{sample.values[np.argmin(beyond)]:.4g} lies far beyond the {side} tail"
        if not is_lone and (is_heavier or is_lighter):
            share = 1 - level if side == "upper" else level
            detail = f"{count / size:.1%} lie beyond the {100 * share:g}% quantile"
            if not (draws.has_rows or sample.is_censored.any() or sample.is_truncated):
                fitted = np.median(quantities.quantile(draws.laws, share))
                detail += f", which is {fitted:.3g} in the fit"
            return f"the data's {side} tail is {'heavier' if is_heavier else 'lighter'} ({detail})"
    return ""


def _heap(draws: Draws, sample: Sample, within: np.ndarray) -> str:
    values, counts = sample.distinct
    if draws.has_rows or sample.is_censored.any() or counts.max() < _LEAST_HEAP * len(sample):
        return ""
    expected = len(sample) * np.bincount(np.searchsorted(values, sample.values), within) / counts
    is_heap = (counts - expected > _LEAST_HEAP * len(sample)) & (counts > _LEAST_RATIO * expected)
    is_heap &= (expected > 0) & (special.pdtrc(counts - 1, expected) < _CHANCE / len(values))
    if not is_heap.any():
        return ""
    at = int(np.argmax(counts * is_heap))
    return f"{counts[at] / len(sample):.0%} of the data are heaped at {values[at]:.4g}"
