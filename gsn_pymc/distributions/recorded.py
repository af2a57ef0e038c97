"""GSN observations as they were recorded: shifted, rounded, censored or truncated."""

import math
from typing import Any, NamedTuple

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.distributions.distribution import Continuous, SymbolicRandomVariable
from pytensor.graph.basic import Constant
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.data.sample import RECORDING, Sample
from gsn_pymc.distributions.gsn import draw_count, draw_sum, log_likelihood, with_total
from gsn_pymc.distributions.inputs import rng_and_size
from gsn_pymc.ops.runtime import at_runtime
from gsn_pymc.ops.series import Quantile
from gsn_pymc.ops.summing import sample_behind


class Arguments(NamedTuple):
    """The parameters of ``RecordedGSN``. The last six mean what they do in ``Sample``."""

    mu: Any
    sigma: Any
    p: Any
    location: Any = 0.0
    # If positive, forward draws use this number of terms.
    count: Any = 0.0
    origin: Any = 0.0
    resolution: Any = 0.0
    rounded_below: Any = 0.0
    censored_below: Any = 0.0
    censored_above: Any = 0.0
    truncated_below: Any = -math.inf
    truncated_above: Any = math.inf

    def uses(self, *names: str) -> bool:
        """Say whether any of these differs from its default, so that graphs can leave it out."""
        return not all(
            isinstance(value := getattr(self, name), Constant)
            and np.all(value.data == self._field_defaults[name])
            for name in names
        )

    def width(self) -> TensorVariable:
        """Return the width of the interval that a rounded value stands for."""
        return pt.switch(self.sigma < self.rounded_below, self.resolution, 0.0)

    def log_probability(self, lower: Any, upper: Any) -> TensorVariable:
        """Return the log density at a point, or the log probability of an interval."""
        bounds = lower - self.location, upper - self.location
        return log_likelihood(*bounds, self.mu, self.sigma, self.p)


def arguments_of(rv: TensorVariable) -> Arguments:
    """Name the inputs of a ``RecordedGSN`` variable."""
    return Arguments(*rv.owner.op.dist_params(rv.owner))


def recorded_logp(value: Any, given: Arguments) -> TensorVariable:
    """Return each observation's log-likelihood, as ``Sample.log_likelihood`` does in NumPy."""
    at = given._replace(**{name: at_runtime(getattr(given, name)) for name in RECORDING})
    lower, upper, log_norm = value, value, 0.0
    if given.uses("resolution"):
        width = at.width()
        if given.uses("censored_below", "censored_above"):
            width = pt.switch(at.censored_below + at.censored_above > 0, 0.0, width)
        lower, upper = lower - width / 2, upper + width / 2
        log_norm += pt.log(pt.switch(width > 0, width, 1.0))
    if given.uses("censored_below", "censored_above"):
        lower, upper = lower - at.censored_below, upper + at.censored_above
    if given.uses("truncated_below", "truncated_above"):
        lower, upper = pt.maximum(lower, at.truncated_below), pt.minimum(upper, at.truncated_above)
        log_norm += at.log_probability(at.truncated_below, at.truncated_above)
    return at.log_probability(lower, upper) - log_norm


def _draw_truncated(rng: Any, size: Any, at: Arguments) -> tuple[Any, TensorVariable]:
    rng, share = pt.random.uniform(size=size, rng=rng, return_next_rng=True)
    mass = pt.exp(at.log_probability(at.truncated_below, at.truncated_above))
    below = pt.exp(at.log_probability(-np.inf, at.truncated_below)) + mass * share
    above = pt.exp(at.log_probability(at.truncated_above, np.inf)) + mass * (1 - share)
    return rng, Quantile().broadcast(below.clip(0, 1), above.clip(0, 1), *at[:3])[0]


def rounded(draws: Any, at: Arguments) -> TensorVariable:
    """Round draws as the data were, where the model takes the rounding into account."""
    width = at.width()
    on_lattice = at.origin + width * pt.round((draws - at.origin) / width)
    return pt.switch(width > 0, on_lattice, draws).clip(at.truncated_below, at.truncated_above)


class RecordedGSNRV(SymbolicRandomVariable):
    """The random variable behind ``RecordedGSN``. Its draws are not censored."""

    name = "recorded_gsn"
    extended_signature = f"[rng],[size]{',()' * len(Arguments._fields)}->[rng],()"
    _print_name = ("RecordedGSN", "\\operatorname{RecordedGSN}")

    @classmethod
    def rv_op(cls, *arguments: Any, size: Any = None, rng: Any = None) -> Any:
        given = Arguments(
            *(pt.as_tensor(v, dtype="float64") if isinstance(v, float) else v for v in arguments)
        )
        rng, size = rng_and_size(cls, rng, size, given)
        at = Arguments(*(argument.type() for argument in given))
        if given.uses("truncated_below", "truncated_above"):
            next_rng, draws = _draw_truncated(rng, size, at)
        else:
            next_rng, count = draw_count(rng, size, at.p)
            count = pt.switch(at.count > 0, at.count, count)
            next_rng, draws = draw_sum(next_rng, size, at.mu, at.sigma, count)
        outputs = [next_rng, rounded(draws + at.location, at)]
        return cls(inputs=[rng, size, *at], outputs=outputs)(rng, size, *given)


class RecordedGSN(Continuous):
    """The likelihood of the builders' models: ``location`` + GSN, recorded as a ``Sample`` was."""

    rv_type = RecordedGSNRV
    rv_op = RecordedGSNRV.rv_op

    @classmethod
    def dist(cls, arguments: Arguments, **kwargs: Any) -> TensorVariable:
        return super().dist(list(arguments), **kwargs)

    def support_point(rv: Any, size: Any, *arguments: Any) -> TensorVariable:
        at = Arguments(*arguments)
        return pt.full_like(rv, at.location + at.mu).clip(at.truncated_below, at.truncated_above)

    def logp(value: Any, *arguments: Any) -> TensorVariable:
        given = Arguments(*arguments)
        sample = _recorded_sample(value, given)
        if sample is not None and _repeats_itself(sample, given):
            distinct, positions = sample.without_ties
            logs = recorded_logp(pytensor.shared(distinct.values), given)
            pointwise = logs[pytensor.shared(positions)]
        else:
            pointwise = recorded_logp(value, given)
        return with_total(pointwise, sample, *given[:3])


def _repeats_itself(sample: Sample, given: Arguments) -> bool:
    """Say whether most observations have the same likelihood as an earlier one."""
    is_shared = all(all(argument.type.broadcastable) for argument in given)
    return is_shared and 2 * len(sample.distinct[0]) < len(sample)


def _recorded_sample(value: Any, given: Arguments) -> Sample | None:
    """Return the fixed data behind ``value``, unless they are shifted."""
    known, recording = sample_behind(value), [getattr(given, name) for name in RECORDING]
    is_fixed = all(isinstance(v, Constant) for v in recording)
    if known is None or not is_fixed or given.uses("location"):
        return None
    sample = Sample(known.values, *(v.data[()] for v in recording))
    return known if known.equals(sample) else sample
