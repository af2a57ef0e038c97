"""What the random variables' ``rv_op`` methods share."""

from typing import Any

from pymc.distributions.shape_utils import implicit_size_from_params, rv_size_is_none
from pymc.pytensorf import normalize_rng_param
from pytensor.tensor.random.utils import normalize_size_param


def rng_and_size(rv_type: Any, rng: Any, size: Any, parameters: Any) -> tuple[Any, Any]:
    """Make both symbolic. A size that was left out is the parameters' own."""
    size = normalize_size_param(size)
    if rv_size_is_none(size):
        size = implicit_size_from_params(*parameters, ndims_params=rv_type.ndims_params)
    return normalize_rng_param(rng), size
