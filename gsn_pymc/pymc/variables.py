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

from gsn_pymc.model.blocks import Block, blocks_of
from gsn_pymc.model.laws import GROUP_INDEX, to_link
from gsn_pymc.model.priors import Family
from gsn_pymc.model.terms import GroupTerm, Variable
from gsn_pymc.model.views import views_of
from gsn_pymc.pymc.distributions.anchored import (
    AnchoredRV,
    Centred,
    Joined,
    Pooled,
    Stretched,
    Viewed,
    model_data,
)
from gsn_pymc.pymc.distributions.derived import JoinedRV, RootRV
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
    for name in [*(name for name in adder.blocks if name not in adder.views), *adder.views]:
        if adder.blocks[name].variables[0].marginal.family != Family.POOLED:
            adder.add_block(adder.blocks[name])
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


def _prior(variable: Variable, shape: tuple[int, ...]) -> TensorVariable:
    marginal = variable.marginal
    if marginal.family == Family.CUSTOM:
        # A copy, so that one distribution can serve several variables and models.
        return change_dist_size(marginal.distribution, shape)
    if marginal.family == Family.BETA and marginal.low:
        return pm.Uniform.dist(marginal.low, marginal.high, shape=shape)
    numbers = marginal.hyperparameters().items()
    constants = [recorded(key, variable.dims[: np.ndim(v)], v) for key, v in numbers]
    return _FAMILIES[marginal.family].dist(*constants, shape=shape or None)


class _Adder:
    def __init__(self, posterior: Posterior, anchors: Anchors) -> None:
        model = posterior.model
        self.blocks, self.views = blocks_of(model), views_of(model)
        self.anchors = anchors.by_block(model)
        self.known = {name: model_data(name, own) for name, own in model.maps().items()} | {
            v.name: pt.constant(np.full(v.shape, v.marginal.a, dtype=float))
            for v in model.variables
            if not v.is_free
        }

    def add_block(self, block: Block) -> None:
        first, *others = block.variables
        parts = [Centred(v.marginal.low, v.marginal.high) for v in block.variables]
        if others:
            prior = JoinedRV.of([_prior(v, (v.size,)) for v in block.variables])
            transform: Centred = Joined(parts, block.spans)
        else:
            prior = _prior(first, block.shape)
            transform = Stretched() if len(self.anchors[block.name]) > 2 else parts[0]
        prior = RootRV.of(prior) if first.marginal.keyword == "sigma2" else prior
        self._add(block.name, first.dims, prior, transform)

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
            self._add(name, (term.dim,), prior, Pooled())
            whites.append((known[name] - mean) / sd)

    def _add(self, name: str, dims: Any, prior: Any, transform: Centred) -> None:
        view, anchor = self.views.get(name), model_data(f"{name}_anchor", self.anchors[name])
        shown, parents = name, []
        if view:
            shown, dims, transform = view.name, view.dims, Viewed(transform, view)
            parents = [self.known[own] for own in view.parents]
        rv = AnchoredRV.around(transform, prior, anchor, *parents)
        self.known[shown] = pm.modelcontext(None).register_rv(
            rv, shown, dims=dims or None, default_transform=transform
        )
        if isinstance(transform, Viewed):
            self.known |= self.blocks[name].split(transform.working(self.known[shown], *parents))
