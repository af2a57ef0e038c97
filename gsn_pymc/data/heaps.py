"""Heaps of one repeated value, which no continuous law can explain."""

import numpy as np
from scipy import special

from gsn_pymc.data.lattice import probes_of
from gsn_pymc.data.rounding import MOST_FILLED_SHARE
from gsn_pymc.data.sample import Sample

CHANCE = 5e-4
"""How often data from a smooth law may seem to hold a heap."""

_NEIGHBOURS, _LAST_HEAPED_TOOTH = 30, 5
_LEAST_SHARE, _LEAST_COUNT, _LEAST_TIES = 0.05, 5, 3
_TEETH_GAIN = 4.0
"""In log-likelihood over an even spread, with a tenth of the values allowed to stray."""


def has_excess_zeros(sample: Sample) -> bool:
    """Say whether zero is repeated far more often than the values next to it allow."""
    distinct = sample.distinct[0]
    at = int(np.searchsorted(distinct, 0.0))
    return at < len(distinct) and distinct[at] == 0 and _stands_out(sample, at)


def refuse_heaps(sample: Sample, name: str) -> None:
    """Refuse a large heap at another value than zero. Small ones get a wider rounding cell."""
    distinct, counts = sample.distinct
    if len(counts) < 4 or counts.max() < _LEAST_SHARE * len(sample):
        return
    at, second, third = np.argsort(np.where(distinct == 0, 0, -counts), kind="stable")[:3]
    share = _LEAST_SHARE if at in (0, len(counts) - 1) else MOST_FILLED_SHARE
    if counts[at] < max(_LEAST_COUNT, share * len(sample)) or not _stands_out(sample, at):
        return
    # The first tooth of a sharp comb is a heap too, but the next ones fall off from it.
    is_tooth = 0 < second < len(counts) - 1 and _stands_out(sample, second)
    if is_tooth and counts[at] < 3 * counts[second] ** 2 / counts[third]:
        return
    if _has_teeth_at_multiples(sample, at):
        return
    value, side = distinct[at], {0: "left", len(counts) - 1: "right"}.get(at)
    kinds = f'np.where(x == {value:g}, "{side or "interval"}", "none")'
    cause = "a limit of measurement" if side else "a range, or for a missing value"
    raise ValueError(
        f"{name} has a heap: {counts[at]:,} of its {len(sample):,} values are exactly {value:g}. "
        f"If that stands for {cause}, it is censoring: pass censoring={kinds}"
        f"{'' if side else ' and upper=, or drop those rows'}. If it is a value of its own, "
        "subtract it, so that it gets zero_probability. If it is rounding, pass resolution=."
    )


def _has_teeth_at_multiples(sample: Sample, at: int) -> bool:
    """Say whether the other values bunch as if this one were an early tooth of a comb."""
    (distinct, counts), value = sample.distinct, sample.distinct[0][at]
    if (width := sample.widths[np.argmax(sample.values == value)]) == 0:
        return False  # a comb gives no exact ties
    is_outermost = at == (len(counts) - 1) * (value > 0)
    is_other = (distinct != value) & (distinct != 0)
    x = probes_of(distinct[is_other], counts[is_other])
    # The tooth lies somewhere in the heap's cell, and is about as narrow.
    centres = value + width * np.linspace(-0.5, 0.5, 11)[:, None]
    sigmas = width * np.array([0.05, 0.2, 0.6, 2.0])[:, None, None]
    for tooth in range(1, 2 if is_outermost else _LAST_HEAPED_TOOTH + 1):
        mu = centres / tooth
        k = np.maximum(np.rint(x / mu), 1)
        apart, sds = np.abs(x - k * mu), sigmas * np.sqrt(k / tooth)
        masses = special.ndtr((width / 2 - apart) / sds) - special.ndtr((-width / 2 - apart) / sds)
        gains = np.log(0.1 + 0.9 * masses * np.abs(mu) / width) * (k != tooth)
        if gains.sum(axis=-1).max() > _TEETH_GAIN:
            return True
    return False


def with_cells_at_tied_ends(sample: Sample) -> Sample:
    """Let ties at the least or greatest value stand for a cell that reaches over as many others.

    A location could otherwise put a spike on them that holds all the posterior's mass.
    """
    (distinct, counts), widths = sample.distinct, sample.widths
    for x, ties in ((distinct, counts), (distinct[::-1], counts[::-1])):
        x, ties = x[x != 0], ties[x != 0]
        if len(x) > 2 and ties[0] >= _LEAST_TIES:
            reach = abs(x[min(np.searchsorted(np.cumsum(ties), 2 * ties[0]), len(x) - 1)] - x[0])
            is_tied = (sample.values == x[0]) & ~sample.is_censored
            if reach > 10 * widths[is_tied].max() and ties[0] < 0.5 * len(sample):
                widths = np.where(is_tied, reach, widths)
    return sample if widths is sample.widths else sample.recorded_as(resolution=widths, digits=0.0)


def _stands_out(sample: Sample, at: int) -> bool:
    """Test one distinct value's count against the rate that each side of it extrapolates to."""
    distinct, counts = sample.distinct
    if counts[at] < 2:
        return False
    width = sample.widths[np.argmax(sample.values == distinct[at])]
    if width == 0:
        # Values that were rounded and then transformed have ties, but no grid.
        copies = np.delete(counts, at) - 1
        rate = 2 * max(copies.mean(), copies[max(at - 2, 0) : at + 2].max()) if len(copies) else 0.0
        return bool(special.pdtrc(counts[at] - 2, rate) < CHANCE)
    rate = 0.0
    for side in (slice(at + 1, None), slice(at - 1, None, -1) if at else slice(0)):
        cells, totals = np.abs(distinct[side] - distinct[at]) / width, np.cumsum(counts[side])
        if len(cells):
            reach = cells[
                min(np.searchsorted(totals, max(_NEIGHBOURS, counts[at])), len(cells) - 1)
            ]
            half = max(1.0, np.ceil(reach / 2 - 0.25))
            near, both = (counts[side][cells < edge + 0.5].sum() for edge in (half, 2 * half))
            near, far, power = near + 1, both - near + 1, (half + 1) / (2 * half)
            error = np.sqrt((1 + power) ** 2 / near + power**2 / far)
            rate = max(rate, near / half * max(1, near / far) ** power * 1.2 * np.exp(1.5 * error))
    return bool(special.pdtrc(counts[at] - 1, rate) < CHANCE)
