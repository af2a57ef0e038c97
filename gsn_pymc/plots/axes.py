"""The look that the plots share."""

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

DATA_COLOUR = "0.25"


def prepared(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    """Label the given axes, or new ones. A label is plain text, whatever signs it holds."""
    if ax is None:
        _, ax = plt.subplots(figsize=(6, 4), layout="constrained")
    ax.set_xlabel(xlabel, parse_math=False)
    ax.set_ylabel(ylabel, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
