"""The likelihood of the builders' models: ``Laws``, recorded as a ``Sample`` was."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import Continuous, SymbolicRandomVariable
from pymc.distributions.shape_utils import implicit_size_from_params, rv_size_is_none
from pymc.pytensorf import normalize_rng_param
from pytensor.graph.basic import Constant, Variable
from pytensor.tensor.random.utils import normalize_size_param
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.data.recording import RECORDING, Recording
from gsn_pymc.data.sample import Sample
from gsn_pymc.model.laws import Component, Laws
from gsn_pymc.pymc.distributions.gsn import log_likelihood, with_total
from gsn_pymc.pymc.ops.observations import sample_behind, summary
from gsn_pymc.pymc.ops.runtime import at_runtime, name_shared
from gsn_pymc.pymc.ops.series import Quantile

_DEFAULTS = {name: getattr(Recording, name) for name in RECORDING} | {
    # A recordable value.
    "origin": 0.0,
    # If positive, forward draws use this number of terms.
    "count": 0.0,
    "zero_probability": 0.0,
    "log": 0.0,
}


class SymbolicRecording(Recording):
    """A recording whose fields are tensors, but for those at their default."""

    xp = pt


class SymbolicLaws(Laws):
    """Laws whose parameters are tensors."""

    xp = pt
    log_mass = staticmethod(log_likelihood)

    @staticmethod
    def quantile(*arguments: Any) -> Any:
        return Quantile().broadcast(*arguments)[0]

    @staticmethod
    def by_row(value: Any) -> Any:
        return value


class Arguments(NamedTuple):
    """The inputs of ``RecordedGSN``, which a random variable takes by position."""

    named: Mapping[str, Any]
    components: Sequence[Component]

    @classmethod
    def of(cls, inputs: Sequence[Any]) -> Self:
        """Invert ``flat``."""
        parts = itertools.batched(inputs[len(_DEFAULTS) :], len(Component._fields), strict=True)
        return cls(dict(zip(_DEFAULTS, inputs, strict=False)), [Component(*part) for part in parts])

    def flat(self) -> list[Any]:
        return [*(_DEFAULTS | dict(self.named)).values(), *itertools.chain(*self.components)]

    def uses(self, name: str) -> bool:
        """Say whether an argument differs from its default, so that graphs can leave it out."""
        value = self.named[name]
        return not (isinstance(value, Constant) and np.all(value.data == _DEFAULTS[name]))

    def recording(self, stand_ins: Arguments | None = None) -> Recording:
        """Return the recording, made of ``stand_ins`` or else of shared variables."""
        used = filter(self.uses, RECORDING)
        if stand_ins is None:
            return SymbolicRecording(**{name: at_runtime(self.named[name]) for name in used})
        return SymbolicRecording(**{name: stand_ins.named[name] for name in used})

    def laws(self, stand_ins: Arguments | None = None) -> Laws:
        """Return the laws, made of ``stand_ins`` or else of the arguments themselves."""
        named, components = stand_ins or self
        zero = named["zero_probability"] if self.uses("zero_probability") else None
        return SymbolicLaws(components, zero, self.uses("log"))


class RecordedGSNRV(SymbolicRandomVariable):
    """The random variable behind ``RecordedGSN``. Its draws are not censored."""

    name = "recorded_gsn"
    _print_name = ("RecordedGSN", "\\operatorname{RecordedGSN}")

    @classmethod
    def rv_op(cls, *arguments: Any, size: Any = None, rng: Any = None) -> Any:
        tensors = [
            v if isinstance(v, Variable) else pt.constant(v, dtype="float64") for v in arguments
        ]
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        if rv_size_is_none(size):
            size = implicit_size_from_params(*tensors, ndims_params=[0] * len(tensors))
        inputs, options = [tensor.type() for tensor in tensors], {"return_next_rng": True}
        next_rng, uniforms = pt.random.uniform(size=(3, *size), rng=rng, dtype="float64", **options)
        next_rng, normal = pt.random.normal(size=size, rng=next_rng, dtype="float64", **options)
        given, at = Arguments.of(tensors), Arguments.of(inputs)
        # New rows take the fitted rows' recording in turn.
        by_row = {name: v for name, v in at.named.items() if v.ndim == 1 and name != "count"}
        rows = {name: v[pt.arange(normal.shape[-1]) % v.shape[0]] for name, v in by_row.items()}
        at = at._replace(named={**at.named, **rows})
        noise = uniforms[0], uniforms[1], uniforms[2], normal
        draws = given.laws(at).drawn(
            given.recording(at), at.named["origin"], noise, at.named["count"]
        )
        signature = f"[rng],[size]{',()' * len(inputs)}->[rng],()"
        op = cls(
            inputs=[rng, size, *inputs], outputs=[next_rng, draws], extended_signature=signature
        )
        return op(rng, size, *tensors)


class RecordedGSN(Continuous):
    """The distribution of a builder's observations."""

    rv_type = RecordedGSNRV
    rv_op = RecordedGSNRV.rv_op

    @classmethod
    def dist(cls, arguments: Arguments, **kwargs: Any) -> TensorVariable:
        return super().dist(arguments.flat(), **kwargs)

    # The number of inputs varies, so PyMC passes the generator and the size along with them.
    def support_point(rv: Any, rng: Any, size: Any, *arguments: Any) -> TensorVariable:
        given = Arguments.of(arguments)
        centre = given.components[0].location + given.components[0].mu
        limits = given.named["truncated_below"], given.named["truncated_above"]
        return pt.full_like(rv, pt.exp(centre) if given.uses("log") else centre).clip(*limits)

    def logp(value: Any, rng: Any, size: Any, *arguments: Any) -> TensorVariable:
        given = Arguments.of(arguments)
        sample, recording, laws = _recorded_sample(value, given), given.recording(), given.laws()
        is_shared = all(all(argument.type.broadcastable) for argument in arguments)
        if sample is not None and is_shared and 2 * len(sample.distinct[0]) < len(sample):
            distinct, positions = summary(value, sample, _without_ties)
            pointwise = laws.log_likelihood(recording, distinct)[positions]
        else:
            pointwise = laws.log_likelihood(recording, value)
        if laws.log or laws.zero_probability is not None or len(laws.components) > 1:
            name_shared(pointwise)
            return pointwise
        return with_total(pointwise, sample, laws.components[0][:4], value)


def _without_ties(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    return sample.without_ties[0].values, sample.without_ties[1]


def _recorded_sample(value: Any, given: Arguments) -> Sample | None:
    """Return the fixed data behind ``value``."""
    known, recording = sample_behind(value), {name: given.named[name] for name in RECORDING}
    if known is None or not all(isinstance(v, Constant) for v in recording.values()):
        return None
    sample = Sample.from_recording(known.values, {name: v.data for name, v in recording.items()})
    return known if known.equals(sample) else sample
