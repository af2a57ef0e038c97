"""Which samplers ``fit`` tries, in turn, until one converges."""

import math
from collections.abc import Iterator
from typing import Any, Literal

from gsn_pymc.results.convergence import Diagnosis
from gsn_pymc.sampling.adaptation import MOST_MOVES
from gsn_pymc.sampling.chains import GibbsChain, JumpChain, MetropolisChain, NutsChain, NutsOptions
from gsn_pymc.sampling.landscape import Landscape

type Method = Literal["auto", "nuts", "mh", "gibbs"]
type Plan = Iterator[tuple[Any, dict[str, Any]]]
"""Kinds of chain, each with its options."""

METHODS: tuple[Method, ...] = ("auto", "nuts", "mh", "gibbs")
_CHAINS = {"nuts": NutsChain, "mh": MetropolisChain, "gibbs": GibbsChain}

_FEW_PARAMETERS, _MOST_FIRST_MOVES = 5, 10
"""With so few, a proposal that has a thin spot still beats NUTS by far."""
_SHORT_DEPTH = 6
"""And a longer path of NUTS is only lost among narrow teeth."""
_NEARLY_MIXED = 1.03
"""Above this R-hat, a second doubling of NUTS's work would not be enough either."""
_CAREFUL_ACCEPT = 0.995


def plan(landscape: Landscape, method: Method, runs: list[Diagnosis]) -> Plan:
    """Yield the samplers. The caller appends each one's diagnosis to ``runs``."""
    if method != "auto":
        yield _CHAINS[method], {}
        return
    options = NutsOptions(landscape.target_accept)
    if landscape.has_proposal:
        is_small = len(landscape.modes[0].point) <= _FEW_PARAMETERS
        yield from _jumps(landscape, is_small)
        options = options._replace(max_treedepth=_SHORT_DEPTH) if is_small else options
    yield NutsChain, options._asdict()
    yield NutsChain, (options := _more_careful(options, runs[-1], 3))._asdict()
    if runs[-1].r_hat < _NEARLY_MIXED:
        yield NutsChain, (options := _more_careful(options, runs[-1], 2))._asdict()
    # Only a long run may reach the place that needs shorter steps.
    if runs[-1].has_diverged and runs[-1].has_mixed and options.target_accept < _CAREFUL_ACCEPT:
        yield NutsChain, _more_careful(options, runs[-1], 2)._asdict()


def _jumps(landscape: Landscape, is_small: bool) -> Plan:
    jumps = landscape.jumps
    first = min(jumps.moves, _MOST_FIRST_MOVES) if is_small else jumps.moves
    if landscape.target.tally.rounded_below == math.inf and first == 2:
        first = 1  # rounding cells make a move dear, and so good a proposal seldom needs a second
    # Among several modes, even a poor proposal does better than NUTS.
    has_modes = len(landscape.posterior.notable) > 1
    if first < MOST_MOVES or has_modes:
        yield JumpChain, {"jumps": jumps._replace(moves=first)}
    if jumps.moves < MOST_MOVES or has_modes:
        yield JumpChain, {"jumps": jumps._replace(moves=min(5 * first, 2 * MOST_MOVES))}


def _more_careful(options: NutsOptions, run: Diagnosis, factor: int) -> NutsOptions:
    """Take shorter steps against divergences, and more transitions for each draw otherwise."""
    if run.has_diverged:
        accept = 1 - (1 - options.target_accept) / 10
        options = options._replace(target_accept=max(accept, _CAREFUL_ACCEPT))
    return options._replace(thin=options.thin * (factor - run.has_diverged * run.has_mixed))
