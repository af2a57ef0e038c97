"""A prior that also tells samplers where to start.

``initval=`` would break ``pm.do`` and ``compute_log_likelihood``, and a sampler's jitter of +-1
would throw a chain off a narrow mode anyway. So the start is the variable's support point, and
the default transform is centred there, in units of the posterior's width.
"""

import importlib
import math
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.logprob.abstract import _logprob
from pymc.logprob.transforms import Transform
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.model.views import View
from gsn_pymc.pymc.distributions.derived import prior_logp


class Centred(Transform):
    """The usual log or logit transform of a range, less the anchor's centre, over its scale."""

    name = "centred"
    ndim_supp = 0

    def __init__(self, low: float = -math.inf, high: float = math.inf) -> None:
        self.low, self.high = np.float64(low), np.float64(high)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A model that is unpickled in a new process still needs its start and its steps.
        importlib.import_module("gsn_pymc.pymc.steps.automatic")
        self.__dict__ = state

    def shown(self, working: Any, *parents: Any) -> Any:
        """Return the variable's value, given the description's."""
        return working

    def placement(self, prior: Any, anchor: Any) -> tuple[Any, Any]:
        """Return the centre and the scale."""
        return anchor[0], anchor[1]

    def forward(self, value: Any, *inputs: Any) -> TensorVariable:
        centre, scale = self.placement(*inputs)
        if math.isfinite(self.low) or math.isfinite(self.high):
            above = pt.log(value - self.low) if math.isfinite(self.low) else 0.0
            value = above - (pt.log(self.high - value) if math.isfinite(self.high) else 0.0)
        return ((value - centre) / scale).astype(inputs[0].dtype)

    def backward(self, value: Any, *inputs: Any) -> TensorVariable:
        centre, scale = self.placement(*inputs)
        return self._constrain(centre + scale * value)[0].astype(inputs[0].dtype)

    def log_jac_det(self, value: Any, *inputs: Any) -> TensorVariable:
        centre, scale = self.placement(*inputs)
        return self._constrain(centre + scale * value)[1] + pt.log(scale)

    def _constrain(self, z: Any) -> tuple[TensorVariable, TensorVariable]:
        if math.isfinite(self.low) and math.isfinite(self.high):
            width = self.high - self.low
            log_slope = np.log(width) - pt.softplus(z) - pt.softplus(-z)
            return self.low + width * pt.sigmoid(z), log_slope
        if math.isfinite(self.low):
            return self.low + pt.exp(z), z
        if math.isfinite(self.high):
            return self.high - pt.exp(-z), -z
        return z, pt.zeros_like(z)


class Stretched(Centred):
    """Takes arcsinh(value / unit) first, with the unit in the anchor's third row."""

    def forward(self, value: Any, *inputs: Any) -> TensorVariable:
        return super().forward(pt.arcsinh(value / inputs[1][2]), *inputs)

    def backward(self, value: Any, *inputs: Any) -> TensorVariable:
        return (inputs[1][2] * pt.sinh(super().backward(value, *inputs))).astype(inputs[0].dtype)

    def log_jac_det(self, value: Any, *inputs: Any) -> TensorVariable:
        slope = inputs[1][2] * pt.cosh(super().backward(value, *inputs))
        return pt.log(slope) + super().log_jac_det(value, *inputs)


class Pooled(Centred):
    """Standardises a group's parameter by its approximate posterior given its Normal prior.

    The anchor holds a Normal approximation to the group's likelihood. This is the non-centred
    form where the prior dominates and the centred form where the data do, so neither funnel forms.
    """

    def placement(self, prior: Any, anchor: Any) -> tuple[Any, Any]:
        population, spread = prior.owner.op.dist_params(prior.owner)
        trust = 1 / (1 + (anchor[1] / spread) ** 2)
        return population + trust * (anchor[0] - population), anchor[1] * pt.sqrt(trust)


class Joined(Centred):
    """A transform for each span of a vector."""

    def __init__(self, parts: list[Centred], spans: list[slice]) -> None:
        self.parts, self.spans = parts, spans

    def forward(self, value: Any, *inputs: Any) -> TensorVariable:
        return self._by_part(Centred.forward, value, *inputs)

    def backward(self, value: Any, *inputs: Any) -> TensorVariable:
        return self._by_part(Centred.backward, value, *inputs)

    def log_jac_det(self, value: Any, *inputs: Any) -> TensorVariable:
        return self._by_part(Centred.log_jac_det, value, *inputs)

    def _by_part(self, method: Any, value: Any, prior: Any, anchor: Any) -> TensorVariable:
        pairs = zip(self.parts, self.spans, strict=True)
        return pt.concatenate([method(own, value[at], prior, anchor[:, at]) for own, at in pairs])


class Viewed(Centred):
    """Another transform, of the working variable behind a view. The last inputs are its parents."""

    def __init__(self, inner: Centred, view: View) -> None:
        self.inner, self.view = inner, view

    def shown(self, working: Any, *parents: Any) -> Any:
        return self.view.shown(working, self._known(parents), pt).astype(working.dtype)

    def working(self, shown: Any, *parents: Any) -> Any:
        """Invert ``shown``."""
        return self.view.working(shown, self._known(parents), pt)

    def forward(self, value: Any, *inputs: Any) -> TensorVariable:
        return self.inner.forward(self.working(value, *inputs[2:]), *inputs[:2])

    def backward(self, value: Any, *inputs: Any) -> TensorVariable:
        return self.shown(self.inner.backward(value, *inputs[:2]), *inputs[2:])

    def log_jac_det(self, value: Any, *inputs: Any) -> TensorVariable:
        return self.inner.log_jac_det(value, *inputs[:2]).sum()

    def _known(self, parents: Any) -> dict[str, Any]:
        return dict(zip(self.view.parents, parents, strict=True))


class AnchoredRV(SymbolicRandomVariable):
    """Has the value and density of its first input. The second holds a centre and a scale.

    Under a ``Viewed`` transform it is that view of the input, and its density stays the input's, as
    a whole.
    """

    _print_name = ("Anchored", "\\operatorname{Anchored}")

    def __init__(self, *args: Any, transform: Centred, ndim_supp: int = 0, **kwargs: Any) -> None:
        self.transform = transform
        super().__init__(*args, ndim_supp=ndim_supp, **kwargs)

    @classmethod
    def around(cls, transform: Any, *arguments: Any) -> Any:
        inputs = [argument.type() for argument in arguments]
        value = transform.shown(inputs[0], *inputs[2:]).copy()
        ndim_supp = value.ndim * isinstance(transform, Viewed)
        op = cls(inputs=inputs, outputs=[value], transform=transform, ndim_supp=ndim_supp)
        return op(*arguments)


def model_data(name: str, array: np.ndarray) -> TensorVariable:
    """Add an array to the model: as data, so that compiled graphs serve the next data set too."""
    data = pytensor.shared(array.astype(float), name, shape=array.shape)
    pm.modelcontext(None).register_data_var(data)
    return data


@_logprob.register(AnchoredRV)
def _logp(
    op: AnchoredRV, values: Any, prior: Any, anchor: Any, *parents: Any, **kwargs: Any
) -> TensorVariable:
    (value,) = values
    if isinstance(op.transform, Viewed):
        return prior_logp(prior, op.transform.working(value, *parents)).sum()
    return prior_logp(prior, value)
