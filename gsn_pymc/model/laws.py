"""The law of each observation, given a model's variables and its constants.

The code works on arrays, whose leading axes run over draws, and on tensors if ``xp`` is
``pytensor.tensor``. So a PyMC model and a stored result have one likelihood between them.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from gsn_pymc.data.recording import Cells, Recording
from gsn_pymc.series import elementwise

MODELLED = ("location", "scale", "mu", "sigma", "p")
"""The parameters that can have a formula."""

LOG_FORM, GROUP_INDEX = "log_form", "group_index"
"""The constants that mark the log form, and that give each row's group its own parameters."""


def qualified(parameter: str, name: str) -> str:
    """Name a part of one parameter's formula. Those of the location go without a prefix."""
    return name if parameter == "location" else f"{parameter}_{name}"


def to_link(parameter: str, value: Any, xp: Any = np) -> Any:
    """Map a parameter to the scale on which its formula is linear."""
    if parameter in ("location", "mu"):
        return value
    return xp.log(value) - xp.log1p(-value) if parameter == "p" else xp.log(value)


def from_link(parameter: str, linked: Any, xp: Any = np) -> Any:
    """Invert ``to_link``."""
    if parameter in ("location", "mu"):
        return linked
    return 1 / (1 + xp.exp(-linked)) if parameter == "p" else xp.exp(linked)


def moved(parameter: str, value: Any, change: Any, xp: Any = np) -> Any:
    """Add to a parameter on the scale on which its formula is linear."""
    if parameter in ("location", "mu"):
        return value + change
    if parameter == "p":
        return value / (value + (1 - value) * xp.exp(-change))
    return value * xp.exp(change)


class Component(NamedTuple):
    """The law location + GSN(mu, sigma, p), and its weight in a mixture."""

    mu: Any
    sigma: Any
    p: Any
    location: Any = 0.0
    weight: Any = 1.0


@dataclass(frozen=True, eq=False)
class Laws:
    """A mixture for y or for log y, and perhaps an atom at zero."""

    components: Sequence[Component]
    zero_probability: Any = None
    log: bool = False

    xp: ClassVar[Any] = np

    @staticmethod
    def log_mass(*arguments: Any) -> Any:
        """Map (lower, upper, mu, sigma, p) to GSN's log density, or to its log probability."""
        return elementwise.log_likelihood(*arguments)[0]

    @staticmethod
    def quantile(*arguments: Any) -> Any:
        """Map (probability below, probability above, mu, sigma, p) to GSN's quantile."""
        return elementwise.quantiles(*arguments)[0]

    @staticmethod
    def by_row(value: Any) -> Any:
        """Let what all rows share broadcast against them."""
        return np.expand_dims(value, -1)

    @classmethod
    def of(cls, variables: Mapping[str, Any], constants: Mapping[str, Any], size: int = 1) -> Self:
        """Combine the variables that a result reports. ``size`` is the number of components."""
        changes: dict[str, list[Any]] = {parameter: [] for parameter in MODELLED}
        for parameter in MODELLED:
            if (name := qualified(parameter, "beta")) in variables:
                changes[parameter].append(variables[name] @ constants[qualified(parameter, "X")].T)
        for name, effects in variables.items():
            if f"{name}_index" in constants:
                own = effects[..., constants[f"{name}_index"]] * constants[f"{name}_covariate"]
                changes[name.split("~")[0] if "~" in name else "location"].append(own)

        def value(name: str, k: int, default: float = 0.0) -> Any:
            base = variables.get(name, default)
            if name in variables and GROUP_INDEX in constants:
                base = base[..., constants[GROUP_INDEX]]
            elif name in variables:
                base = cls.by_row(base[..., k] if size > 1 else base)
            return moved(name, base, sum(changes[name]), cls.xp) if changes.get(name) else base

        components = []
        for k in range(size):
            mu, sigma, p, location = (value(name, k) for name in Component._fields[:4])
            if changes["scale"]:
                scale = value("scale", k, 1.0)
                mu, sigma = mu * scale, sigma * scale
            components.append(Component(mu, sigma, p, location, value("weights", k, 1.0)))
        zero = variables.get("zero_probability")
        return cls(components, None if zero is None else cls.by_row(zero), LOG_FORM in constants)

    def part_mass(self, part: Component, lower: Any, upper: Any) -> Any:
        """Return one component's weighted log density or log probability, on y's own scale."""
        xp, jacobian = self.xp, 0.0
        if self.log:
            is_point = (xp.maximum(lower, upper) <= lower) & (xp.minimum(lower, upper) > 0)
            lower, upper = (xp.log(xp.maximum(bound, 0.0)) for bound in (lower, upper))
            jacobian = xp.where(is_point, lower, 0.0)
        logs = self.log_mass(lower - part.location, upper - part.location, *part[:3]) - jacobian
        return logs + xp.log(part.weight) if len(self.components) > 1 else logs

    @np.errstate(all="ignore")
    def mass(self, lower: Any, upper: Any) -> Any:
        """Return the log density at a point, or an interval's log probability, but for the atom."""
        return self._sum([self.part_mass(part, lower, upper) for part in self.components])

    def cells(self, recording: Recording, values: Any, part: Component) -> Cells:
        """Return the interval that each value stands for under one component."""
        if not self.log and self.zero_probability is None:
            return recording.cells(values, part.sigma)
        # A zero always stands for its cell, which the atom's probability is spread over too.
        return recording.cells(values, self.xp.where(recording.is_zero(values), 0.0, part.sigma))

    @np.errstate(all="ignore")
    def joint(self, recording: Recording, values: Any) -> list[Any]:
        """Return each observation's log-likelihood together with each component, then the atom."""
        xp, zero, parts = self.xp, self.zero_probability, []
        for part in self.components:
            lower, upper, log_width = self.cells(recording, values, part)
            parts.append(self.part_mass(part, lower, upper) - log_width)
        if recording.is_truncated:
            in_sight = self.mass(recording.truncated_below, recording.truncated_above)
            parts = [logs - in_sight for logs in parts]
        if zero is None:
            return parts
        rest = xp.where(recording.admits_zero, xp.log1p(-zero), 0.0)
        is_atom = recording.is_zero(values) & (lower >= upper)
        parts = [xp.where(is_atom, -math.inf, logs) + rest for logs in parts]
        atom = xp.where(recording.may_be_zero(values), xp.log(zero) - log_width, -math.inf)
        return [*parts, atom]

    @np.errstate(all="ignore")
    def log_likelihood(self, recording: Recording, values: Any) -> Any:
        """Return each observation's log-likelihood. Over its width, a cell's is like a density."""
        return self._sum(self.joint(recording, values))

    @np.errstate(all="ignore")
    def drawn(self, recording: Recording, origin: Any, noise: Sequence[Any], count: Any = 0) -> Any:
        """Turn three uniforms and a standard Normal into a truncated and rounded draw.

        A positive ``count`` is the number of terms.
        """
        xp, (choice, chance, share, normal) = self.xp, noise
        low, high = recording.truncated_below, recording.truncated_above
        part = self.components[-1]
        if len(self.components) > 1:
            left = choice * xp.exp(self.mass(low, high))
            for other in self.components[:-1]:
                weight = xp.exp(self.part_mass(other, low, high))
                is_chosen, left = (left >= 0) & (left < weight), left - weight
                part = Component(*(xp.where(is_chosen, *v) for v in zip(other, part, strict=True)))
        if recording.is_truncated:
            alone = type(self)([part], log=self.log)
            inside = xp.exp(alone.mass(low, high))
            below = xp.exp(alone.mass(-math.inf, low)) + inside * share
            above = xp.exp(alone.mass(high, math.inf)) + inside * (1 - share)
            draws = self.quantile(xp.minimum(below, 1.0), xp.minimum(above, 1.0), *part[:3])
        else:
            count = xp.where(count > 0, count, 1 + xp.floor(xp.log1p(-share) / xp.log1p(-part.p)))
            draws = count * part.mu + xp.sqrt(count) * part.sigma * normal
        draws = draws + part.location
        draws = recording.rounded(xp.exp(draws) if self.log else draws, part.sigma, origin)
        if self.zero_probability is None:
            return draws
        return xp.where((chance < self.zero_probability) & recording.admits_zero, 0.0, draws)

    def replicate(
        self, rng: np.random.Generator, recording: Recording, origin: Any, rows: int
    ) -> Any:
        """Draw new observations along the last axis: truncated and rounded, but not censored."""
        shape = np.broadcast_shapes(rows, *(np.shape(v) for part in self.components for v in part))
        return self.drawn(recording, origin, [*rng.random((3, *shape)), rng.standard_normal(shape)])

    def _sum(self, logs: list[Any]) -> Any:
        if len(logs) == 1:
            return logs[0]
        top = functools.reduce(self.xp.maximum, logs, -1e300)
        return top + self.xp.log(sum(self.xp.exp(log - top) for log in logs))
