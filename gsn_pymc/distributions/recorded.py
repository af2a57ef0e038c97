"""GSN observations as they were recorded: shifted by a location, and perhaps rounded."""

from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import Continuous, SymbolicRandomVariable
from pymc.distributions.shape_utils import implicit_size_from_params, rv_size_is_none
from pymc.pytensorf import normalize_rng_param
from pytensor.tensor.random.utils import normalize_size_param
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.distributions.gsn import draw_gsn, log_likelihood
from gsn_pymc.ops.runtime import at_runtime


class Recording(NamedTuple):
    """The constants that say how a ``Sample`` was recorded."""

    resolution: Any
    rounded_below: Any
    origin: Any

    def width(self, sigma: Any) -> TensorVariable:
        """Return the width of the interval that a value stands for."""
        return pt.switch(sigma < self.rounded_below, self.resolution, 0.0)

    def bounds(self, value: Any, sigma: Any) -> tuple[TensorVariable, TensorVariable]:
        """Return the interval that a value stands for; a point has equal bounds."""
        half = self.width(sigma) / 2
        return value - half, value + half

    def at_runtime(self) -> "Recording":
        """Keep these constants out of compiled code."""
        return Recording(*map(at_runtime, self))


class RecordedGSNRV(SymbolicRandomVariable):
    """The random variable behind ``RecordedGSN``."""

    name = "recorded_gsn"
    extended_signature = f"[rng],[size]{',()' * (4 + len(Recording._fields))}->[rng],()"
    _print_name = ("RecordedGSN", "\\operatorname{RecordedGSN}")

    @classmethod
    def rv_op(cls, *arguments: Any, size: Any = None, rng: Any = None) -> Any:
        parameters = [pt.as_tensor(argument) for argument in arguments]
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        if rv_size_is_none(size):
            size = implicit_size_from_params(*parameters, ndims_params=cls.ndims_params)
        inner = [parameter.type() for parameter in parameters]
        (mu, sigma, p, location), recording = inner[:4], Recording(*inner[4:])
        next_rng, draws = draw_gsn(rng, size, mu, sigma, p)
        draws, width = draws + location, recording.width(sigma)
        rounded = recording.origin + width * pt.round((draws - recording.origin) / width)
        outputs = [next_rng, pt.switch(width > 0, rounded, draws)]
        return cls(inputs=[rng, size, *inner], outputs=outputs)(rng, size, *parameters)


class RecordedGSN(Continuous):
    """The likelihood of the builders' models: ``location`` + GSN, recorded as a ``Sample`` was."""

    rv_type = RecordedGSNRV
    rv_op = RecordedGSNRV.rv_op

    @classmethod
    def dist(  # type: ignore[override]
        cls, mu: Any, sigma: Any, p: Any, recording: Recording, location: Any = 0.0, **kwargs: Any
    ) -> TensorVariable:
        return super().dist([mu, sigma, p, location, *recording], **kwargs)

    def support_point(
        rv: Any, size: Any, mu: Any, sigma: Any, p: Any, location: Any, *_: Any
    ) -> Any:
        return pt.full_like(rv, location + mu)

    def logp(value: Any, mu: Any, sigma: Any, p: Any, location: Any, *constants: Any) -> Any:
        recording = Recording(*constants).at_runtime()
        lower, upper = recording.bounds(value, sigma)
        width = recording.width(sigma)
        log = log_likelihood(lower - location, upper - location, mu, sigma, p)
        return log - pt.log(pt.switch(width > 0, width, 1.0))
