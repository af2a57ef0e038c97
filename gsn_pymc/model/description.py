"""A model as plain data: g(y) = location + scale * GSN(mu, sigma, p), and how y was recorded.

From a description follow the compiled ``Target``, the variables that a result reports and, in
``pymc/export.py``, the ``pm.Model``.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gsn_pymc.data.sample import OBSERVATION, Sample
from gsn_pymc.data.tallying import tally_of
from gsn_pymc.model.base import Model
from gsn_pymc.model.laws import LOG_FORM, Laws, from_link, moved, to_link
from gsn_pymc.model.likelihood import Predictors, linked_likelihood
from gsn_pymc.model.location import Location
from gsn_pymc.model.mixtures import COMPONENT, stick_weights, sticks_variable
from gsn_pymc.model.priors import PARAMETERS, Family, Marginal, Priors
from gsn_pymc.model.strata import predictors_of
from gsn_pymc.model.target import Target
from gsn_pymc.model.terms import Coefficients, GroupTerm, Labelled, Lift, Variable
from gsn_pymc.series.tally import Tally, reweighted, thinned

_SCALARS = (*PARAMETERS, "location")


@dataclass(frozen=True, eq=False)
class Description(Model):
    """The one model. It has a location, or an atom at zero, if ``priors`` has a prior for that."""

    sample: Sample
    priors: Priors
    log: bool = False
    components: int = 1
    concentration: float = 2.0
    coefficients: tuple[Coefficients, ...] = ()
    # The terms of the factor with most levels come last.
    groups: tuple[GroupTerm, ...] = ()
    name: str = "x"
    is_flat: bool = False

    def __len__(self) -> int:
        return len(self.sample)

    @property
    def has_atom(self) -> bool:
        return self.priors.zero_probability is not None

    @property
    def has_rows(self) -> bool:
        """Whether the law differs from row to row."""
        return bool(self.coefficients or self.groups)

    @property
    def is_plain(self) -> bool:
        """Whether this is Kundu's model of three parameters, however it was recorded."""
        extras = self.has_rows, self.log, self.has_atom, self.priors.location is not None
        return self.components == 1 and not any(extras)

    @property
    def terms(self) -> list[Coefficients | GroupTerm]:
        return [*self.coefficients, *self.groups]

    def terms_of(self, parameter: str) -> list[Coefficients | GroupTerm]:
        """Return the coefficients, then the group terms, of one parameter."""
        return [term for term in self.terms if term.parameter == parameter]

    def scalar_name(self, parameter: str) -> str:
        """Name the sampled form of mu, sigma, p or the location."""
        if any(term.is_whole for term in self.groups):
            return f"{parameter}_population"
        return f"{parameter}_centred" if self.centring(parameter) else parameter

    def centring(self, parameter: str) -> list[Coefficients]:
        """Return the terms at whose mean covariates a scalar is sampled."""
        movers = (parameter, "scale") if parameter in ("mu", "sigma") else (parameter,)
        return [t for t in self.coefficients if t.parameter in movers and t.origin.any()]

    @cached_property
    def variables(self) -> list[Variable]:
        size = self.components
        shape, dims = ((size,), (COMPONENT,)) if size > 1 else ((), ())
        variables = [
            Variable(self.scalar_name(n), self._marginal(n), shape, dims, n) for n in _SCALARS
        ]
        variables += [sticks_variable(size, self.concentration)] * (size > 1)
        variables += [Variable("zero_probability", self._marginal("zero_probability"), reach=2.0)]
        variables += [variable for term in self.coefficients for variable in term.variables]
        variables += [variable for term in self.groups for variable in term.shared]
        return variables + [variable for term in self.groups for variable in term.effects]

    def _marginal(self, name: str) -> Marginal:
        is_absent = name not in PARAMETERS and getattr(self.priors, name) is None
        return Marginal(name, Family.FIXED) if is_absent else self.priors.marginal(name)

    @property
    def local_terms(self) -> list[GroupTerm]:
        """The terms of the factor with most levels."""
        return [term for term in self.groups if term.dim == self.groups[-1].dim]

    @property
    def local_shape(self) -> tuple[int, int]:
        terms = self.local_terms
        return sum(len(term.names) for term in terms), terms[0].levels if terms else 0

    @property
    def coords(self) -> dict[str, Any]:
        coords: dict[str, Any] = {v.dims[0]: range(v.size) for v in self.variables if v.dims}
        return coords | {dim: labels for term in self.terms for dim, labels in term.coords.items()}

    @property
    def observed(self) -> tuple[tuple[str, ...], np.ndarray]:
        return (OBSERVATION,), self.sample.values

    def describe_grid(self) -> str:
        return self.sample.describe_grid()

    def recording(self) -> dict[str, Any]:
        return self.sample.recording()

    def equation(self) -> str:
        def shown(parameter: str) -> str:
            labels = [label for term in self.terms_of(parameter) for label in term.labels]
            return f"{parameter}[{', '.join(labels)}]" if labels else parameter

        law = f"GSN({', '.join(map(shown, PARAMETERS))})"
        if self.terms_of("scale"):
            law = f"{shown('scale')} * {law}"
        if self.priors.location is not None or self.terms_of("location"):
            law = f"{shown('location')} + {law}"
        law += f", in {self.components} components" * (self.components > 1)
        law += ", or exactly 0 with zero_probability" * self.has_atom
        return f"{'log ' * self.log}{self.name} = {law}"

    def constants(self) -> Labelled:
        constants: Labelled = {LOG_FORM: ((), 1.0)} if self.log else {}
        for term in self.terms:
            constants |= term.constants()
        return constants

    def maps(self) -> dict[str, np.ndarray]:
        return {name: array for term in self.coefficients for name, array in term.maps.items()}

    def split(self, values: np.ndarray) -> dict[str, np.ndarray]:
        free = super().split(values)
        for term in self.groups:
            if term.is_whole:
                centre = to_link(term.parameter, free[self.scalar_name(term.parameter)])
                free[term.names[0]] = free[term.names[0]] + centre[..., None]
        return free

    def reported(self, free: Mapping[str, Any], xp: Any = np, lift: Lift = np.asarray) -> Labelled:
        scalars = {name: free[self.scalar_name(name)] for name in _SCALARS}
        result: Labelled = {}
        for term in self.coefficients:
            beta = term.beta(free, free[self.scalar_name("mu")], xp, lift)
            result[term.name] = (term.dim,), beta
            if term.origin.any():  # report the scalars where the covariates are zero
                change = -(beta * lift(term.origin)).sum(axis=-1, keepdims=self.components > 1)
                for name in ("mu", "sigma") if term.parameter == "scale" else (term.parameter,):
                    scalars[name] = moved(term.parameter, scalars[name], change, xp)
        dims: tuple[str, ...] = ()
        if self.components > 1:
            dims, scalars = (COMPONENT,), {"weights": stick_weights(free["sticks"], xp)} | scalars
        if self.priors.location is None:
            del scalars["location"]
        if wholes := {term.parameter: term for term in self.groups if term.is_whole}:
            result |= {self.scalar_name(name): ((), scalars[name]) for name in wholes}
            dims, ones = (self.groups[0].dim,), np.ones(self.groups[0].levels)
            scalars = {name: value[..., None] * ones for name, value in scalars.items()}
            scalars |= {name: from_link(name, free[t.names[0]], xp) for name, t in wholes.items()}
        result |= {name: (dims, value) for name, value in scalars.items()}
        result |= {"zero_probability": ((), free["zero_probability"])} if self.has_atom else {}
        for group in self.groups:
            result |= group.reported(free, xp)
        return result

    def laws(self, values: np.ndarray) -> Laws:
        """Return each observation's law, given an array whose last axis runs over the entries."""
        parts = self.reported(self.split(values)), self.constants()
        variables, constants = ({name: v for name, (_, v) in part.items()} for part in parts)
        return Laws.of(variables, constants, self.components)

    def thetas(self, values: np.ndarray) -> np.ndarray:
        return values[:, : 3 * self.components].reshape(len(values), 3, -1).transpose(1, 0, 2)

    @cached_property
    def location(self) -> Location:
        term = next((term for term in self.coefficients if term.parameter == "location"), None)
        return Location(self, self.components, term)

    def location_at(self, values: np.ndarray) -> Any:
        """Return each row's location, averaged over the components, given one row of values."""
        if not self.has_rows:
            return values[3 * self.components : 4 * self.components].mean()
        parts = self.laws(values).components
        return np.squeeze(sum(part.location for part in parts)) / len(parts)

    def with_values(self, values: np.ndarray) -> Self:
        """Return the same model, priors included, of other observations."""
        return replace(self, sample=replace(self.sample, values=values))

    def with_priors(self, **priors: Any) -> Self:
        """Return the model with some priors replaced."""
        return replace(self, priors=replace(self.priors, **priors))

    def target(self, jacobian: bool, rough: bool = False) -> Target:
        groups = []
        for term in self.groups:
            first, spreads = (self.entries[v.name].start for v in (term.effects[0], term.shared[0]))
            whole = PARAMETERS.index(term.parameter) if term.is_whole else -1
            groups.append((first, term.levels, len(term.names), spreads, whole, 0, 0, 0))
        space = self._space(jacobian, self.components, groups)
        return Target(space, *self._rough if rough else self._whole, linked_likelihood.load())

    def _tallied(self, sample: Sample, rows: np.ndarray) -> tuple[Predictors, Tally]:
        predictors, strata = predictors_of(self.terms, self.entries, self.components, rows)
        return predictors, tally_of(sample, strata, self.log, self.has_atom)

    @cached_property
    def _whole(self) -> tuple[Predictors, Tally]:
        return self._tallied(self.sample, np.arange(len(self) * self.has_rows))

    @cached_property
    def _rough(self) -> tuple[Predictors, Tally]:
        predictors, tally = self._whole
        if not self.has_rows:
            return predictors, thinned(tally)
        if self.groups or len(rows := self.some_rows) == len(self):
            return predictors, tally
        return self.stand_in(rows)

    def stand_in(self, rows: np.ndarray) -> tuple[Predictors, Tally]:
        """Let some of the rows count for all."""
        predictors, tally = self._tallied(self.sample.select(rows), rows)
        return predictors, reweighted(tally, len(self) / len(rows))
