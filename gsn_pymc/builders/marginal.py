"""The GSN model of one sample, with the counts summed out."""

from typing import Any

import pymc as pm

from gsn_pymc.builders.parts import add_observations, add_parameters
from gsn_pymc.data.intake import Truncation
from gsn_pymc.posterior.posterior import Posterior, make_posterior
from gsn_pymc.priors import PriorsLike
from gsn_pymc.steps.recognition import remember


def build_model(
    data: Any,
    priors: PriorsLike = None,
    *,
    resolution: float | None = None,
    truncation: Truncation = None,
) -> pm.Model:
    """Build the model ``x ~ GSN(mu, sigma, p)``, ready for ``pm.sample()``.

    Every sampler starts in the posterior's dominant mode, and a bare ``pm.sample()`` also moves
    between modes.

    Parameters
    ----------
    data : array_like or scipy.stats.CensoredData
        The observations, in any units.
    priors : Priors or dict, optional
        What is left out gets a weak default that is scaled to the data.
    resolution : float, optional
        The unit to which the data were rounded, or 0 to treat them as exact. By default it is
        detected, and the interval likelihood is used where it is coarse beside sigma.
    truncation : (low, high), optional
        Only values in this range could have been observed. Either end can be None.

    Examples
    --------
    .. code-block:: python

        with gsn.build_model(gsn.datasets.guinea_pigs() / 50):
            idata = pm.sample()
    """
    return model_of(make_posterior(data, priors, resolution, truncation))


def model_of(posterior: Posterior) -> pm.Model:
    """Express a posterior as a PyMC model."""
    with pm.Model(model=None) as model:
        mu, sigma, p = add_parameters(posterior.priors, posterior.anchors)
        add_observations("x", posterior.sample, mu, sigma, p)
    remember(model, posterior)
    return model
