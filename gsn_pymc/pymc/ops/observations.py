"""Observed values that keep their summaries up to date."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pytensor.graph.basic import Constant
from pytensor.tensor.sharedvar import TensorSharedVariable
from pytensor.tensor.type import TensorType
from pytensor.tensor.variable import TensorVariable

from gsn_pymc.data.checks import as_vector
from gsn_pymc.data.sample import Sample
from gsn_pymc.pymc.ops.runtime import shared

type Summarise = Callable[[Sample], Sequence[np.ndarray]]

_FEWEST_VALUES = 16
"""Fewer constant observations gain nothing from a summary."""


@dataclass(eq=False)
class _Summary:
    sample: Sample
    summarise: Summarise
    variables: list[TensorSharedVariable]


class _Summaries(weakref.WeakSet[_Summary]):
    def __reduce__(self) -> Any:
        return type(self), (list(self),)  # WeakSet's own would pickle weak references


class Observations(TensorSharedVariable):
    """A shared variable whose ``set_value`` also reaches the graphs that hold only summaries."""

    def set_value(self, new_value: Any, borrow: bool = False) -> None:
        values = as_vector(new_value, "The observed value")
        # All are computed before any is set, so that a refusal changes nothing.
        updates = [
            update
            for known in self.tag.gsn_summaries
            for update in zip(
                known.variables, known.summarise(replace(known.sample, values=values)), strict=True
            )
        ]
        for variable, array in updates:
            variable.set_value(array)
        super().set_value(values)


def fixed_data(sample: Sample) -> TensorVariable:
    """Hold a builder's observations: shared, so that compiled graphs are reused."""
    data = Observations(TensorType("float64", (None,)), sample.values.copy(), strict=False)
    # Copies of a model share these, as they do the values.
    data.tag.gsn_sample, data.tag.gsn_summaries = sample, _Summaries()
    return data


def sample_behind(value: Any) -> Sample | None:
    """Return the observations in ``value``, unless they can change behind a summary's back."""
    if isinstance(value, Observations):
        sample, values = value.tag.gsn_sample, value.get_value()
        return sample if np.array_equal(values, sample.values) else replace(sample, values=values)
    if isinstance(value, Constant) and value.ndim == 1 and len(value.data) >= _FEWEST_VALUES:
        return Sample(value.data.astype(float)) if np.isfinite(value.data).all() else None
    return None


def summary(value: Any, sample: Sample, summarise: Summarise) -> list[TensorSharedVariable]:
    """Return ``summarise(sample)`` as shared variables, which follow the sample's ``value``."""
    variables = [shared(array) for array in summarise(sample)]
    if isinstance(value, Observations):
        known = _Summary(sample, summarise, variables)
        value.tag.gsn_summaries.add(known)
        for variable in variables:
            variable.tag.gsn_summary = known  # it lives as long as a graph uses it
    return variables
