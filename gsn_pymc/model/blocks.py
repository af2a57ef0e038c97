"""A model's free variables, grouped as PyMC samples them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gsn_pymc.model.base import Model
from gsn_pymc.model.terms import Coefficients, Variable


class Block(NamedTuple):
    """One free variable or, end to end, all those of a term's coefficients."""

    variables: list[Variable]
    shape: tuple[int, ...]

    @property
    def name(self) -> str:
        return self.variables[0].name

    @property
    def spans(self) -> list[slice]:
        """Where each variable lies in the flattened block."""
        stops = np.cumsum([variable.size for variable in self.variables]).tolist()
        return list(map(slice, [0, *stops[:-1]], stops, strict=True))

    def positions(self, entries: Mapping[str, slice]) -> np.ndarray:
        """Return where its values lie among a model's entries."""
        return np.r_[*(entries[v.name] for v in self.variables)].reshape(self.shape)

    def split(self, value: Any) -> dict[str, Any]:
        """Name the variables in its value, which may have leading axes."""
        if self.shape == self.variables[0].shape:
            return {self.name: value}
        pairs = zip(self.variables, self.spans, strict=True)
        return {v.name: value[..., span if v.shape else span.start] for v, span in pairs}


def block_of(term: Coefficients) -> Block:
    """Return the block of a term's coefficients, which is empty if all are fixed."""
    free = [variable for variable in term.variables if variable.is_free]
    return Block(free, (sum(variable.size for variable in free),))


def blocks_of(model: Model) -> dict[str, Block]:
    """Return the blocks by name, in the order of a point's coordinates."""
    joined = map(block_of, getattr(model, "coefficients", ()))
    owners = {variable.name: block for block in joined for variable in block.variables}
    blocks = [owners.get(v.name, Block([v], v.shape)) for v in model.variables if v.is_free]
    return {block.name: block for block in blocks}
