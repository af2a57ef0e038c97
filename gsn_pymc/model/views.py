"""Reported variables that determine a working one, and so can take its place in a result.

The code works on arrays and on tensors. ``known`` maps the names in ``parents`` to their values.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gsn_pymc.data.sample import OBSERVATION
from gsn_pymc.model.base import Model
from gsn_pymc.model.blocks import block_of, blocks_of
from gsn_pymc.model.description import Description
from gsn_pymc.model.laws import from_link, moved, to_link
from gsn_pymc.model.mixtures import COMPONENT, stick_weights, sticks_of
from gsn_pymc.model.terms import Coefficients, Lift, pair_places, pairs_of, vine_of, vine_root
from gsn_pymc.model.vectors import COLUMN_PAIR, ROUNDED_COLUMN

type Known = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class View(ABC):
    """A one-to-one map between a block of working variables and the reported one with this name."""

    name: str
    dims: tuple[str, ...]

    @property
    def parents(self) -> list[str]:
        """The variables and arrays that the map depends on."""
        return []

    @abstractmethod
    def shown(self, working: Any, known: Known, xp: Any) -> Any:
        """Return the reported value."""

    @abstractmethod
    def working(self, shown: Any, known: Known, xp: Any) -> Any:
        """Invert ``shown``."""


@dataclass(frozen=True, eq=False)
class _Uncentred(View):
    """A scalar where the covariates are zero, for that at their mean. The terms share one link."""

    terms: list[Coefficients]

    @property
    def parents(self) -> list[str]:
        named = ([t.name] if block_of(t).variables else _fixed(t) for t in self.terms)
        return [*itertools.chain(*named, *(term.maps for term in self.terms))]

    def shown(self, working: Any, known: Known, xp: Any) -> Any:
        return moved(self.terms[0].parameter, working, -self._change(known, xp), xp)

    def working(self, shown: Any, known: Known, xp: Any) -> Any:
        return moved(self.terms[0].parameter, shown, self._change(known, xp), xp)

    def _change(self, known: Known, xp: Any) -> Any:
        change = 0.0
        for term in self.terms:
            lift = _among(known, term)
            beta = known[term.name] if block_of(term).variables else term.beta(known, 0.0, xp, lift)
            change = change + (beta * lift(term.origin)).sum(axis=-1, keepdims=bool(self.dims))
        return change


@dataclass(frozen=True, eq=False)
class _Coefficients(View):
    """``beta``, for a term's block. The location's depends on mu, which may have a view too."""

    term: Coefficients
    mu: View | str

    @property
    def parents(self) -> list[str]:
        mu = [self.mu] if isinstance(self.mu, str) else [self.mu.name, *self.mu.parents]
        return _fixed(self.term) + list(self.term.maps) + mu * bool(self.term.constant.any())

    def shown(self, working: Any, known: Known, xp: Any) -> Any:
        free = {**known, **block_of(self.term).split(working)}
        return self.term.beta(free, self._mu(known, xp), xp, _among(known, self.term))

    def working(self, shown: Any, known: Known, xp: Any) -> Any:
        return self.term.free_entries(shown, self._mu(known, xp), _among(known, self.term))

    def _mu(self, known: Known, xp: Any) -> Any:
        if not self.term.constant.any():
            return 0.0
        if isinstance(self.mu, str):
            return known[self.mu]
        return self.mu.working(known[self.mu.name], known, xp)


@dataclass(frozen=True, eq=False)
class _Unlinked(View):
    """Each group's sigma or p, for its log or logit."""

    def shown(self, working: Any, known: Known, xp: Any) -> Any:
        return from_link(self.name, working, xp)

    def working(self, shown: Any, known: Known, xp: Any) -> Any:
        return to_link(self.name, shown, xp)


@dataclass(frozen=True, eq=False)
class _Weights(View):
    """A mixture's weights, for the shares that are broken off a stick."""

    def shown(self, working: Any, known: Known, xp: Any) -> Any:
        return stick_weights(working, xp)

    def working(self, shown: Any, known: Known, xp: Any) -> Any:
        return sticks_of(shown, xp)


@dataclass(frozen=True, eq=False)
class _Correlations(View):
    """The entries under a correlation matrix's diagonal, for a vine."""

    size: int

    def shown(self, working: Any, known: Known, xp: Any) -> Any:
        return pairs_of(vine_root(working, self.size, xp), self.size)

    def working(self, shown: Any, known: Known, xp: Any) -> Any:
        places, eye = pair_places(self.size), np.eye(self.size)
        return vine_of(shown[..., places + places.T] * (1 - eye) + eye, self.size, xp)


@dataclass(frozen=True, eq=False)
class _Transposed(View):
    def shown(self, working: Any, known: Known, xp: Any) -> Any:
        return working.mT

    def working(self, shown: Any, known: Known, xp: Any) -> Any:
        return shown.mT


def _fixed(term: Coefficients) -> list[str]:
    return [variable.name for variable in term.variables if not variable.is_free]


def _among(known: Known, term: Coefficients) -> Lift:
    """Take a term's arrays from the parents, as a PyMC transform may use nothing else."""
    return lambda array: next(known[name] for name, own in term.maps.items() if own is array)


def views_of(model: Model) -> dict[str, View]:
    """Return the views by their block's name, each after its parents."""
    views = _of_terms(model) if isinstance(model, Description) else _of_vectors(model)
    blocks = blocks_of(model)
    return {name: view for name, view in views.items() if name in blocks}


def _of_vectors(model: Any) -> dict[str, View]:
    return {
        "vine": _Correlations("correlation", (COLUMN_PAIR,), len(model.columns)),
        "unrounding": _Transposed("rounding_error", (OBSERVATION, ROUNDED_COLUMN)),
    }


def _of_terms(model: Description) -> dict[str, View]:
    scalars: dict[str, View] = {
        v.name: _Uncentred(v.parameter, v.dims, model.centring(v.parameter))
        for v in model.variables[:4]  # mu, sigma, p and the location
        if v.is_free and model.centring(v.parameter)
    }
    mu = scalars.get(model.scalar_name("mu"), model.scalar_name("mu"))
    betas: dict[str, _Coefficients] = {
        block.name: _Coefficients(term.name, (term.dim,), term, mu)
        for term in model.coefficients
        if (block := block_of(term)).variables
    }
    # Coefficients with an intercept depend on mu, and the scalars on the other coefficients.
    views: dict[str, View] = {n: view for n, view in betas.items() if not view.term.constant.any()}
    views |= scalars | betas | {"sticks": _Weights("weights", (COMPONENT,))}
    for group in model.groups:
        if group.is_whole and group.names != [group.parameter]:
            views[group.names[0]] = _Unlinked(group.parameter, (group.dim,))
        elif group.is_correlated:
            dims, size = (f"{group.stem}_pair",), len(group.names)
            views[f"{group.stem}_vine"] = _Correlations(f"{group.stem}_corr", dims, size)
    return views
