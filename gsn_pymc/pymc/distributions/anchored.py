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
from gsn_pymc.pymc.calls import WorkingAnchor
from gsn_pymc.pymc.ops.runtime import at_runtime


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
    """Has the value and density of its first input. The second holds a centre and a scale."""

    _print_name = ("Anchored", "\\operatorname{Anchored}")

    def __init__(self, *args: Any, transform: Centred, ndim_supp: int = 0, **kwargs: Any) -> None:
        self.transform = transform
        super().__init__(*args, ndim_supp=ndim_supp, **kwargs)

    @classmethod
    def around(cls, transform: Any, *arguments: Any) -> Any:
        inputs = [argument.type() for argument in arguments]
        value = cls.value_of(transform, *inputs)
        ndim_supp = value.ndim * isinstance(transform, Viewed)
        op = cls(inputs=inputs, outputs=[value], transform=transform, ndim_supp=ndim_supp)
        return op(*arguments)

    @staticmethod
    def value_of(transform: Any, prior: Any, anchor: Any, *parents: Any) -> TensorVariable:
        return prior.copy()


class AnchoredRootRV(AnchoredRV):
    """The square root of its first input, for a prior on sigma squared."""

    _print_name = ("AnchoredRoot", "\\operatorname{AnchoredRoot}")

    @staticmethod
    def value_of(transform: Any, prior: Any, anchor: Any, *parents: Any) -> TensorVariable:
        return pt.sqrt(prior)


class AnchoredViewRV(AnchoredRV):
    """A view of its first input. Its density stays that of the working variable, as a whole."""

    _print_name = ("AnchoredView", "\\operatorname{AnchoredView}")

    @staticmethod
    def value_of(transform: Any, prior: Any, anchor: Any, *parents: Any) -> TensorVariable:
        return transform.shown(prior, *parents)


def model_data(name: str, array: np.ndarray, is_working: bool = False) -> TensorVariable:
    """Add an array to the model: as data, so that compiled graphs serve the next data set too."""
    data = pytensor.shared(array.astype(float), name, shape=array.shape)
    if is_working:
        data = WorkingAnchor(data.type, data.get_value(), strict=False, name=name)
    pm.modelcontext(None).register_data_var(data)
    return data


@_logprob.register(AnchoredRV)
def _logp(
    op: AnchoredRV, values: Any, prior: Any, anchor: Any, *parents: Any, **kwargs: Any
) -> TensorVariable:
    (value,) = values
    node = prior.owner
    inputs = [at_runtime(i) if getattr(i, "dtype", None) == "float64" else i for i in node.inputs]
    prior = node.op.make_node(*inputs).outputs[prior.index]
    if isinstance(op, AnchoredRootRV):
        return pm.logp(prior, value**2, warn_rvs=False) + pt.log(2 * value)
    if isinstance(op.transform, Viewed):
        return pm.logp(prior, op.transform.working(value, *parents), warn_rvs=False).sum()
    return pm.logp(prior, value, warn_rvs=False)
