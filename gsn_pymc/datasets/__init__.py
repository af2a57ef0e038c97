"""The two data sets in Agarwal's report."""

from importlib.resources import files

import numpy as np


def _load(name: str) -> np.ndarray:
    return np.loadtxt((files(__name__) / f"{name}.csv").read_text().splitlines(), skiprows=1)


def guinea_pigs() -> np.ndarray:
    """Return the survival times in days of 72 guinea pigs, credited to Bjerkedal (1960).

    Agarwal's report fits days / 50.
    """
    return _load("guinea_pigs")


def fibre_strength() -> np.ndarray:
    """Return the strengths in GPa of 69 carbon fibres, from Bader and Priest (1982)."""
    return _load("fibre_strength")
