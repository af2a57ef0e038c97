"""GSN observations as they were recorded: shifted, rounded, censored or truncated."""

import math
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import Continuous, SymbolicRandomVariable
from pytensor.graph.basic import Constant, Variable
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.data.recording import RECORDING, Recording
from gsn_pymc.data.sample import Sample
from gsn_pymc.distributions.gsn import draw_count, draw_sum, log_likelihood, with_total
from gsn_pymc.distributions.inputs import rng_and_size
from gsn_pymc.ops.observations import sample_behind, summary
from gsn_pymc.ops.runtime import at_runtime
from gsn_pymc.ops.series import Quantile


class SymbolicRecording(Recording):
    """A recording whose fields are tensors, but for those at their default."""

    xp = pt


class Arguments(NamedTuple):
    """The parameters of ``RecordedGSN``. The last seven are the fields of ``Recording``."""

    mu: Any
    sigma: Any
    p: Any
    location: Any = 0.0
    # If positive, forward draws use this number of terms.
    count: Any = 0.0
    origin: Any = 0.0
    resolution: Any = 0.0
    digits: Any = 0.0
    rounded_below: Any = 0.0
    censored_below: Any = 0.0
    censored_above: Any = 0.0
    truncated_below: Any = -math.inf
    truncated_above: Any = math.inf

    def uses(self, name: str) -> bool:
        """Say whether an argument differs from its default, so that graphs can leave it out."""
        value = getattr(self, name)
        return not (
            isinstance(value, Constant) and np.all(value.data == self._field_defaults[name])
        )

    def recording(self, stand_ins: "Arguments | None" = None) -> Recording:
        """Return the recording, made of ``stand_ins`` or else of shared variables."""
        used = filter(self.uses, RECORDING)
        if stand_ins is None:
            return SymbolicRecording(**{name: at_runtime(getattr(self, name)) for name in used})
        return SymbolicRecording(**{name: getattr(stand_ins, name) for name in used})

    def log_mass(self, lower: Any, upper: Any) -> TensorVariable:
        """Return the log density at a point, or the log probability of an interval."""
        bounds = lower - self.location, upper - self.location
        return log_likelihood(*bounds, self.mu, self.sigma, self.p)


def arguments_of(rv: TensorVariable) -> Arguments:
    """Name the inputs of a ``RecordedGSN`` variable."""
    return Arguments(*rv.owner.op.dist_params(rv.owner))


def _draw_truncated(rng: Any, size: Any, at: Arguments) -> tuple[Any, TensorVariable]:
    rng, share = pt.random.uniform(size=size, rng=rng, return_next_rng=True)
    mass = pt.exp(at.log_mass(at.truncated_below, at.truncated_above))
    below = pt.exp(at.log_mass(-np.inf, at.truncated_below)) + mass * share
    above = pt.exp(at.log_mass(at.truncated_above, np.inf)) + mass * (1 - share)
    return rng, Quantile().broadcast(below.clip(0, 1), above.clip(0, 1), *at[:3])[0]


def _with_new_rows(at: Arguments) -> Arguments:
    """Let the rows of a new location take the fitted rows' grids in turn."""
    if at.location.ndim != 1:
        return at
    rows, grids = pt.arange(at.location.shape[0]), ("origin", *RECORDING)
    by_row = {name: value for name in grids if (value := getattr(at, name)).ndim == 1}
    return at._replace(**{name: value[rows % value.shape[0]] for name, value in by_row.items()})


class RecordedGSNRV(SymbolicRandomVariable):
    """The random variable behind ``RecordedGSN``. Its draws are not censored."""

    name = "recorded_gsn"
    extended_signature = f"[rng],[size]{',()' * len(Arguments._fields)}->[rng],()"
    _print_name = ("RecordedGSN", "\\operatorname{RecordedGSN}")

    @classmethod
    def rv_op(cls, *arguments: Any, size: Any = None, rng: Any = None) -> Any:
        given = Arguments(
            *(v if isinstance(v, Variable) else pt.constant(v, dtype="float64") for v in arguments)
        )
        rng, size = rng_and_size(cls, rng, size, given)
        inputs = Arguments(*(argument.type() for argument in given))
        at = _with_new_rows(inputs)
        recording = given.recording(at)
        if recording.is_truncated:
            next_rng, draws = _draw_truncated(rng, size, at)
        else:
            next_rng, count = draw_count(rng, size, at.p)
            count = pt.switch(at.count > 0, at.count, count)
            next_rng, draws = draw_sum(next_rng, size, at.mu, at.sigma, count)
        outputs = [next_rng, recording.rounded(draws + at.location, at.sigma, at.origin)]
        return cls(inputs=[rng, size, *inputs], outputs=outputs)(rng, size, *given)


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
        sample, recording = _recorded_sample(value, given), given.recording()
        if sample is not None and _repeats_itself(sample, given):
            distinct, positions = summary(value, sample, _without_ties)
            logs = recording.log_likelihood_of(distinct, given.sigma, given.log_mass)
            pointwise = logs[positions]
        else:
            pointwise = recording.log_likelihood_of(value, given.sigma, given.log_mass)
        return with_total(pointwise, sample, *given[:3], value)


def _without_ties(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    return sample.without_ties[0].values, sample.without_ties[1]


def _repeats_itself(sample: Sample, given: Arguments) -> bool:
    """Say whether most observations have the same likelihood as an earlier one."""
    is_shared = all(all(argument.type.broadcastable) for argument in given)
    return is_shared and 2 * len(sample.distinct[0]) < len(sample)


def _recorded_sample(value: Any, given: Arguments) -> Sample | None:
    """Return the fixed data behind ``value``, unless they are shifted."""
    known, recording = sample_behind(value), {name: getattr(given, name) for name in RECORDING}
    is_fixed = all(isinstance(v, Constant) for v in recording.values())
    if known is None or not is_fixed or given.uses("location"):
        return None
    sample = Sample.from_recording(known.values, {name: v.data for name, v in recording.items()})
    return known if known.equals(sample) else sample
