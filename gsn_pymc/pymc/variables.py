"""Adding a description's variables to a ``pm.Model``.

PyMC keeps every free variable in the posterior, and its own functions need them there. So where a
reported variable is a view of a working one, it is the free variable, and the other only its value.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.model.laws import GROUP_INDEX, to_link
from gsn_pymc.model.priors import Family
from gsn_pymc.model.terms import GroupTerm, Variable
from gsn_pymc.model.views import views_of
from gsn_pymc.pymc.distributions.anchored import (
    AnchoredRootRV,
    AnchoredRV,
    AnchoredViewRV,
    Centred,
    Pooled,
    Stretched,
    Viewed,
    model_data,
)
from gsn_pymc.pymc.distributions.log_uniform import SoftLogUniform
from gsn_pymc.results.anchors import Anchors
from gsn_pymc.search.posterior import Posterior

_FAMILIES = {
    Family.NORMAL: pm.Normal,
    Family.INVERSE_GAMMA: pm.InverseGamma,
    Family.INVERSE_GAMMA_ON_SQUARE: pm.InverseGamma,
    Family.BETA: pm.Beta,
    Family.LOG_UNIFORM: SoftLogUniform,
    Family.HALF_NORMAL: pm.HalfNormal,
}


def add_variables(posterior: Posterior, anchors: Anchors) -> dict[str, TensorVariable]:
    """Add them to the model in context, and return each one's value by name."""
    model, adder = posterior.model, _Adder(posterior, anchors)
    shared = {v.name: v for v in model.variables if v.marginal.family != Family.POOLED}
    for name in [*(name for name in shared if name not in adder.views), *adder.views]:
        if name in shared:
            adder.add_variable(shared[name])
    for term in getattr(model, "groups", ()):
        adder.add_effects(term, model.scalar_name(term.parameter))
    return adder.known


def recorded(name: str, dims: tuple[str, ...], value: Any) -> TensorVariable:
    """Make a constant that results keep in their ``constant_data``."""
    constant = pt.constant(
        np.asarray(value, dtype=int if name == GROUP_INDEX else float), name=name
    )
    pm.modelcontext(None).register_data_var(constant, dims=dims or None)
    return constant


class _Adder:
    def __init__(self, posterior: Posterior, anchors: Anchors) -> None:
        self.views, self.anchors = views_of(posterior.model), anchors.by_variable(posterior.model)
        self.shown = posterior.reported(posterior.values)
        self.known = {name: model_data(name, own) for name, own in posterior.model.maps().items()}

    def add_variable(self, variable: Variable) -> None:
        name, marginal, shape, dims = variable[:4]
        if marginal.family == Family.FIXED:
            self.known[name] = pt.constant(np.full(shape, marginal.a, dtype=float))
            return
        if marginal.family == Family.CUSTOM:
            # A copy, so that one distribution can serve several variables and models.
            prior = change_dist_size(marginal.distribution, shape)
        elif marginal.family == Family.BETA and marginal.low:
            prior = pm.Uniform.dist(marginal.low, marginal.high, shape=shape)
        else:
            numbers = marginal.hyperparameters().items()
            constants = [recorded(key, dims[: np.ndim(v)], v) for key, v in numbers]
            prior = _FAMILIES[marginal.family].dist(*constants, shape=shape or None)
        is_stretched = len(self.anchors[name]) > 2
        transform = Stretched() if is_stretched else Centred(marginal.low, marginal.high)
        kind = AnchoredRootRV if marginal.keyword == "sigma2" else AnchoredRV
        self._add(name, dims, kind, prior, transform)

    def add_effects(self, term: GroupTerm, scalar: str) -> None:
        """Add a term's columns in turn, each Normal given the earlier ones."""
        known, whites = self.known, list[TensorVariable]()
        sds = [known[spread.keyword] for spread in term.spreads]
        root = term.correlation_root(known, pt)
        centre = to_link(term.parameter, known[scalar], pt) if term.is_whole else 0.0
        for j, name in enumerate(term.names):
            mean = sum((sds[j] * root[j, k] * white for k, white in enumerate(whites)), centre)
            sd = sds[j] * root[j, j] if j else sds[j]
            prior = pm.Normal.dist(mean, sd, shape=term.levels)
            self._add(name, (term.dim,), AnchoredRV, prior, Pooled())
            whites.append((known[name] - mean) / sd)

    def _add(self, name: str, dims: Any, kind: Any, prior: Any, transform: Centred) -> None:
        model, view = pm.modelcontext(None), self.views.get(name)
        anchor = model_data(f"{name}_anchor", self.anchors[name], not (view or name in self.shown))
        if view is None:
            rv = kind.around(transform, prior, anchor)
            self.known[name] = model.register_rv(
                rv, name, dims=dims or None, default_transform=transform
            )
            return
        viewed, parents = Viewed(transform, view), [self.known[own] for own in view.parents]
        rv = AnchoredViewRV.around(viewed, prior, anchor, *parents)
        self.known[view.name] = model.register_rv(
            rv, view.name, dims=view.dims or None, default_transform=viewed
        )
        self.known[name] = viewed.working(self.known[view.name], *parents)
