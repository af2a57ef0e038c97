"""The look that the plots share."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

DATA_COLOUR = "0.25"
_MOST_MARKS = 400


def prepared(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    """Label the given axes, or new ones. A label is plain text, whatever signs it holds."""
    if ax is None:
        _, ax = plt.subplots(figsize=(6, 4), layout="constrained")
    ax.set_xlabel(xlabel, parse_math=False)
    ax.set_ylabel(ylabel, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: Axes, **options: Any) -> Axes:
    """Add a legend, whose entries are plain text too."""
    for text in ax.legend(frameon=False, **options).get_texts():
        text.set_parse_math(False)
    return ax


def marks(size: int) -> np.ndarray:
    """Return all ranks from 1 to ``size``, or a few hundred that keep both tails whole."""
    ends = np.geomspace(1, size, _MOST_MARKS // 4)
    ranks = np.r_[ends, size + 1 - ends, np.linspace(1, size, min(size, _MOST_MARKS))]
    return np.unique(np.rint(ranks).astype(int))
