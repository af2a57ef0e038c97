"""The functions that return a plain ``pm.Model``: the one model, and its presets."""

from typing import Any, Unpack

import pymc as pm

from gsn_pymc.data.checks import as_count
from gsn_pymc.model import presets
from gsn_pymc.model.keywords import Keywords, describe
from gsn_pymc.model.priors import PriorsLike
from gsn_pymc.model.vectors import describe_vectors
from gsn_pymc.pymc.export import export
from gsn_pymc.search.posterior import make_posterior, posterior_of, require_plain, settled_vectors

MOST_COUNTS = 50_000
"""Four chains of 2,000 draws of this many counts take 3 GiB."""


def build_model(data: Any, priors: PriorsLike = None, **keywords: Unpack[Keywords]) -> pm.Model:
    """Build the model ``g(y) = location + scale * GSN(mu, sigma, p)``, ready for ``pm.sample()``.

    Without keywords it is Kundu's ``x ~ GSN(mu, sigma, p)``. They combine freely, and mean the same
    in ``fit``, ``fit_mle``, ``fit_map``, ``fit_many``, ``log_evidence`` and ``goodness_of_fit``.
    Every sampler starts in the posterior's dominant mode, and a bare ``pm.sample()`` also moves
    between modes.

    Parameters
    ----------
    data : array_like, scipy.stats.CensoredData or table
        The observations, in any units; a table if a formula or a keyword names its columns.
    priors : Priors or dict, optional
        What is left out gets a weak default that follows the data's units and origin.
    formula : str or list of str, optional
        The response and the location's terms, as in ``"y ~ x + (1 + x | g)"``; then any formulas
        for ``scale``, ``mu``, ``sigma`` and ``p``, as in ``"scale ~ C(g)"``. Scale and sigma
        are linear on the log scale, and p on the logit scale.
    location : bool, optional
        Add the variable ``location``. By default only the log form has it.
    log : bool, default False
        Model log y. Densities, the recording and predictions stay in y's own units.
    zeros : bool, optional
        Add an atom at zero, with the mass ``zero_probability``. By default it is added if the data
        have more exact zeros than GSN explains.
    components : int, default 1
        Mix this many laws, each with its own mu, sigma, p and intercept.
    concentration : float, default 2
        The parameter of the symmetric Dirichlet prior on their ``weights``.
    coefficient_scale : float, default 2.5
        The default prior on the location is this many times as wide as y's spread.
    censoring : column name or array_like, optional
        For each row ``"none"``, ``"left"``, ``"right"`` or ``"interval"``, or True for right.
    upper : column name or array_like, optional
        The end of each interval; y is its start.
    truncation : (low, high), optional
        Only values in this range could have been observed. Each end is None, a number, or a column
        or its name, as for delayed entry.
    resolution : float, optional
        The unit to which the data were rounded, or 0 to treat them as exact. By default it is
        detected, and the interval likelihood is used where it is coarse beside sigma.

    Examples
    --------
    .. code-block:: python

        with gsn.build_model(gsn.datasets.guinea_pigs() / 50):
            idata = pm.sample()

        formula = ["time ~ dose + (1 | centre)", "scale ~ C(arm)"]
        with gsn.build_model(trial, formula=formula, log=True, censoring="censored"):
            idata = pm.sample()
    """
    return export(make_posterior(data, priors, **keywords))


def build_latent_model(
    data: Any, priors: PriorsLike = None, *, resolution: float | None = None
) -> pm.Model:
    """Build the model of mu, sigma and p with each observation's number of terms, ``N``.

    A bare ``pm.sample()`` picks ``GSNGibbs``. Pointwise log-likelihoods and predictions have N
    summed out, because the model holds N given x. For the same reason, condition on known counts
    with ``pm.observe``: ``pm.do`` would cut them off from the data.
    """
    description = describe(data, priors, resolution=resolution)
    require_plain(description, "build_latent_model")
    description.sample.require_complete("build_latent_model")
    if len(description) > MOST_COUNTS:
        raise ValueError(
            f"data has {len(description):,} observations, and storing their counts would exhaust "
            f"memory (the limit is {MOST_COUNTS:,}). Use build_model or fit, and then "
            "count_probabilities."
        )
    posterior = posterior_of(description, zeros=False)
    if not posterior.modes:
        raise ValueError("priors fixes mu, sigma and p. Use geomskewnorm.count_rvs for N alone.")
    return export(posterior, with_counts=True)


def build_regression_model(
    formula: Any,
    data: Any,
    priors: PriorsLike = None,
    *,
    symmetric: bool = False,
    intercept: bool = True,
    **keywords: Any,
) -> pm.Model:
    """Build the model ``y = X beta + GSN(mu, sigma, p)``.

    The error's mean is mu / p, so E[y] = X beta + mu / p: the intercept is where the sum of terms
    starts, and not the mean.

    Parameters
    ----------
    formula, data : str and DataFrame, or the arrays X and y
        pandas objects, here and among the keywords, are matched by their index.
    symmetric : bool
        Fix mu at zero. The error then has heavy, equal tails, and the intercept is the mean.
    intercept : bool
        For arrays: add a constant column to X, unless it has one.
    priors, **keywords
        As for ``build_model``.
    """
    description = presets.regression(formula, data, priors, symmetric, intercept, keywords)
    return export(posterior_of(description, keywords.get("zeros")))


def build_hierarchical_model(
    data: Any,
    groups: Any = None,
    priors: PriorsLike = None,
    *,
    column: str | None = None,
    spreads: dict[str, float] | None = None,
    resolution: float | None = None,
    zeros: bool | None = None,
) -> pm.Model:
    """Build a model in which each group has its own ``mu``, ``sigma`` and ``p``.

    Over the groups, mu, log sigma and logit p are Normal, about ``mu_population``,
    ``sigma_population`` and ``p_population``, with the sds ``mu_spread``, ``log_sigma_spread`` and
    ``logit_p_spread``. Groups can have any size, down to one observation.

    Parameters
    ----------
    data, groups, column
        Values and a label for each; or a DataFrame and the names of its two columns; or a mapping
        from labels to arrays. The labels become the coordinate ``group``, as text unless they
        are numbers. Series are matched by their index.
    priors : Priors or dict, optional
        For the population's values. A fixed parameter is the same in all groups.
    spreads : dict, optional
        The scales of the HalfNormal priors on the three sds, by ``"mu"``, ``"sigma"`` and ``"p"``.
        The defaults are half the data's root mean square, 0.5 and 0.75.
    resolution, zeros
        As for ``build_model``.
    """
    description = presets.hierarchical(data, groups, priors, column, spreads, resolution, zeros)
    return export(posterior_of(description, zeros))


def build_mixture_model(
    data: Any, components: int = 2, priors: PriorsLike = None, **keywords: Any
) -> pm.Model:
    """Build a mixture: ``build_model`` with at least two ``components``.

    A bare ``pm.sample()`` sorts ``weights``, ``mu``, ``sigma`` and ``p`` in each draw, so a label
    means the same in every chain. They are sorted by mu or, if mu does not tell the components
    apart, by whichever of the mean and sigma does so best. ``compare_mixtures`` helps to choose
    their number. Other samplers start in that order.
    """
    if as_count(components, "The number of components") == 1:
        raise ValueError("components must be at least 2. For one, use build_model.")
    return build_model(data, priors, components=components, **keywords)


def build_multivariate_model(
    data: Any, priors: PriorsLike = None, *, eta: float = 2.0, resolution: Any = None
) -> pm.Model:
    """Build the model ``x ~ MvGSN(mu, cov, p)``, where cov has the sds ``sigma`` and ``corr``.

    Parameters
    ----------
    data : DataFrame or array_like
        A row for each observation. Column names become the coordinate ``column``.
    priors : Priors or dict, optional
        Those for mu and sigma apply to every column. The defaults are scaled to each column.
    eta : float
        The parameter of the LKJ prior on the correlations.
    resolution : float or sequence of float, optional
        As for ``build_model``, for all columns or for each. Where rounding is coarse, the model
        gains the variable ``rounding_error``, with an entry for each rounded value.
    """
    return export(settled_vectors(describe_vectors(data, priors, eta, resolution)))
