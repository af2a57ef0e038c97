"""Finding the evenly spaced teeth at which values bunch."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import fft

from gsn_pymc.data.lattice import float_errors

LEAST_RATIO = 1.2
"""Teeth show only if they are this many times as far apart as the values were written."""

LEAST_SHARE = 0.2
"""Heaps that hold less than this of the data are too weak to pass for a comb."""

_MOST_TEETH = 8192


class Teeth(NamedTuple):
    """The points origin + k * spacing."""

    spacing: float
    origin: float

    def place(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the nearest tooth's k, and the distance from it."""
        k = np.rint((x - self.origin) / self.spacing)
        return k, x - self.origin - k * self.spacing

    def precisions(self, x: np.ndarray, widths: np.ndarray) -> np.ndarray:
        """Return the widths to which values were written, or their floating-point error."""
        return np.maximum(widths, 2 * float_errors(np.abs(x) + self.spacing, np.ptp(x)))

    def hold(self, x: np.ndarray, widths: np.ndarray, jitter: float = 0.0) -> np.ndarray:
        """Say which values, written to these widths, lie on a tooth."""
        return np.abs(self.place(x)[1]) <= 0.6 * self.precisions(x, widths) + jitter

    @property
    def miss_of_zero(self) -> float:
        """How far zero is from the nearest tooth."""
        return abs(math.remainder(self.origin, self.spacing))

    def widest(self, held: np.ndarray) -> Teeth:
        """Leave out the teeth between these, if they follow each other at a regular stride."""
        stride = np.gcd.reduce((held - held[0]).astype(int))
        return Teeth(stride * self.spacing, self.origin + held[0] * self.spacing)

    def divide(self, wider: Teeth, span: float) -> bool:
        """Say whether these are a low harmonic of the wider teeth, as far as a span can tell."""
        multiple = round(wider.spacing / self.spacing)
        drift = span / self.spacing - multiple * span / wider.spacing
        return multiple < 7 and abs(drift) < 0.25 * multiple

    def aligned(self, x: np.ndarray, counts: np.ndarray, widths: np.ndarray) -> Teeth:
        """Refit by least squares, to the values in a band that narrows down to the widths."""
        teeth, halvings = self, math.ceil(math.log2(max(self.spacing / widths.min(), 1)))
        for band in self.spacing / 2 ** np.arange(2, halvings + 3, 0.5):
            k, distances = teeth.place(x)
            reach = np.maximum(band, widths / 2)
            inside = np.exp(-(np.minimum(np.abs(distances) / reach, 3) ** 6) / 4)
            weights = counts * inside / reach**2
            centre = weights @ k / weights.sum()
            # The floor keeps the spacing where the band holds a single tooth.
            spread = weights @ (k - centre) ** 2 + 1e-9 * weights.sum()
            slope = weights @ ((k - centre) * distances) / spread
            shift = weights @ distances / weights.sum() - slope * centre
            teeth = Teeth(teeth.spacing + slope, teeth.origin + shift)
        # Few values can drag the teeth anywhere.
        return teeth if abs(teeth.spacing / self.spacing - 1) < 0.1 else self


def without_heaps(counts: np.ndarray, heaps: int) -> np.ndarray:
    """Cut the largest few counts down to the next."""
    return np.minimum(counts, np.sort(counts)[-heaps - 1 :][0])


def candidate_teeth(x: np.ndarray, counts: np.ndarray, finest: float) -> Iterator[Teeth]:
    """Yield the periodogram's peaks: of the highest the widest first, and then the others."""
    shares = np.cumsum(counts) / counts.sum()
    central = slice(np.searchsorted(shares, 0.02), np.searchsorted(shares, 0.98) + 1)
    start, weights = x[central][0], without_heaps(counts, 1)[central]
    x, span = x[central] - start, np.ptp(x[central])
    if len(x) < 4:
        return
    most = min(span / finest / LEAST_RATIO, _MOST_TEETH) if finest else _MOST_TEETH
    # Padded fourfold, with at least four bins to the narrowest tooth.
    size = fft.next_fast_len(16 * math.ceil(most + 8), real=True)
    bins = np.rint(x / span * size / 4).astype(int)
    spectrum = fft.rfft(np.bincount(bins, weights), size)[: int(4 * most) + 3] / weights.sum()
    heights = np.abs(spectrum)
    peaks = 1 + np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:]))
    peaks = peaks[(peaks > 6) & (heights[peaks] > 0.8 * LEAST_SHARE)]
    # Chance gives a power of one on average, and more peaks to choose from at finer teeth.
    peaks = peaks[weights.sum() * heights[peaks] ** 2 > np.log(peaks) + 1]
    ranks = np.minimum(heights[peaks], 0.7 * heights[peaks].max(initial=0))
    # Wide heaps have many high harmonics, which must not crowd out a grid that holds every value.
    ranks[np.flatnonzero(heights[peaks] > 0.97)[:1]] = 1.0
    for peak in peaks[np.argsort(-ranks, kind="stable")]:
        spacing = 4 * span / peak
        yield Teeth(spacing, start - np.angle(spectrum[peak]) / (2 * math.pi) * spacing)
