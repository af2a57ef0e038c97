"""Kundu's Geometric Skew Normal distribution for PyMC.

Names are imported on first use, so that what needs no PyMC does not wait for it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
