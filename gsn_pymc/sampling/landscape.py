"""What samplers see of a posterior: a log density in round coordinates, its modes, and moves."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gsn_pymc.model.base import Model
from gsn_pymc.model.charts import charted, to_points
from gsn_pymc.model.description import Description
from gsn_pymc.model.target import Target, log_densities, pruned, sketch_of, to_values, unfolded
from gsn_pymc.sampling.adaptation import MOST_MOVES, fit_proposal
from gsn_pymc.sampling.jumps import Jumps, ModeSet, make_maps
from gsn_pymc.sampling.metric import Metric
from gsn_pymc.sampling.proposal import Proposal, blend, make_proposal
from gsn_pymc.search.climbing import (
    is_comb,
    is_smooth,
    points_of,
    restated,
    scales,
    with_location_chart,
)
from gsn_pymc.search.groups import WORTH_A_JUMP
from gsn_pymc.search.guesses import guesses_out_of_sight
from gsn_pymc.search.locations import with_laws
from gsn_pymc.search.newton import Mode, mode_shares, modes_above
from gsn_pymc.search.pooling import following_ridge
from gsn_pymc.search.posterior import Posterior
from gsn_pymc.search.terms import RIDGE_POWERS

_MOST_FOR_A_PROPOSAL = 16
"""In more dimensions, importance sampling can no longer fit one."""

_MANY_GROUPS = 100
"""From here on the spreads are so well determined that no funnel is left."""

_OFF_THE_RIDGE = 0.2
"""With a smaller p, even a large group determines little but its mean."""

_TRIAL_POINTS = 60
_TAIL_ALLOWANCE = 0.3
"""The moments also straighten the ridge's far end, which a trial near the mode does not see."""

_MOST_FOR_A_MAP = 200
"""In more dimensions, a map between modes moves only the shared coordinates."""


@dataclass(eq=False)
class Landscape[M: Model]:
    """Each part is worked out when first needed."""

    posterior: Posterior[M]

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in vars(self).items() if name not in ("target", "sketch")
        }

    @cached_property
    def target(self) -> Target:
        """The log posterior, in the chart in which the dominant mode is roundest."""
        posterior, model = self.posterior, self.posterior.model
        if not isinstance(model, Description):
            return charted(posterior.target, units=posterior.units)
        plain = pruned(posterior.target, posterior.modes[0].point)
        plain = following_ridge(model, plain, posterior.values)
        if not model.location.can_shift:
            return charted(plain, units=posterior.units)
        smooth, charts = is_smooth(model, posterior.values[None])[0], []
        for kind in np.unique([smooth, smooth | True, smooth & False], axis=0):
            target = with_location_chart(model, plain, posterior.values, kind)
            units = posterior.units.copy()
            units[: model.components] *= ~target.space.by_moments
            charts.append(charted(target, units=units))
        return min(
            charts,
            key=lambda own: self._roughness(own) - _TAIL_ALLOWANCE * own.space.by_moments.sum(),
        )

    @cached_property
    def sketch(self) -> Target | None:
        """A much quicker likeness of the target, if many rows share each law."""
        model = self.posterior.model
        if not isinstance(model, Description):
            return None
        # A sketch has no teeth, and warm-up may never visit the mode that has them.
        if (
            self.has_proposal
            and is_comb(model, to_values(self.target, points_of(self.modes))).any()
        ):
            return None
        return sketch_of(self.target)

    def _roughness(self, target: Target) -> float:
        """Return by how much the density typically departs from the dominant mode's Normal law."""
        posterior = self.posterior
        mode = restated(posterior.model, posterior.target, target, posterior.modes[0])
        noise = np.zeros((_TRIAL_POINTS, len(mode.point)))
        noise[:, : len(mode.covariance)] = np.random.default_rng(0).normal(
            0, 1.5, (_TRIAL_POINTS, len(mode.covariance))
        )
        heights = log_densities(target, mode.point + Metric.at(mode).coloured(noise))
        misses = np.abs(heights - mode.log_density + np.square(noise).sum(axis=1) / 2)
        return float(np.log1p(np.nan_to_num(misses, nan=1e6, posinf=1e6)).mean())

    @cached_property
    def modes(self) -> list[Mode]:
        """The modes that hold any mass to speak of, the dominant one first."""
        model, source = self.posterior.model, self.posterior.target
        return [
            restated(model, source, self.target, m) for m in modes_above(self.posterior.modes, 1e-7)
        ]

    @cached_property
    def metric(self) -> Metric:
        return Metric.at(self.modes[0])

    @property
    def has_proposal(self) -> bool:
        mode = self.modes[0]
        return len(mode.point) <= _MOST_FOR_A_PROPOSAL and not mode.blocks.size

    @property
    def target_accept(self) -> float:
        """NUTS's default. Round posteriors allow long steps, as do many groups, or large ones."""
        if self.has_proposal and self.jumps.moves > 1 and self._has_funnel:
            return 0.99
        if self.has_proposal:
            return 0.8 if self.jumps.moves == 1 else 0.9
        if self.posterior.model.local_shape[1] > _MANY_GROUPS:
            return 0.8
        return 0.9 if self.sketch and self.posterior.values[2] > _OFF_THE_RIDGE else 0.95

    @property
    def _has_funnel(self) -> bool:
        """Whether mu may be zero, without a location: its range then narrows as p falls."""
        model, mode = self.posterior.model, self.modes[0]
        is_plain = isinstance(model, Description) and model.is_plain
        is_near_zero = mode.point[0] ** 2 < 9 * mode.covariance[0, 0]
        return bool(is_plain and model.variables[0].is_free and is_near_zero)

    @cached_property
    def jumps(self) -> Jumps:
        """The moves between modes, as many as one draw needs."""
        model = self.posterior.model
        if self.has_proposal:
            proposal, log_evidence, moves = fit_proposal(self.target, self.modes, self._guard())
            has_ridge = (
                isinstance(model, Description)
                and model.components == 1
                and not (model.has_rows or len(model.location.free))
            )
            return Jumps(proposal, log_evidence, make_maps([]), moves, has_ridge)
        maps = make_maps(self._mode_sets())
        no_parts = make_proposal(np.empty(0), np.empty((0, 1)), np.empty((0, 1, 1)))
        # One more than there are maps, so that the jumps cannot just undo each other.
        moves = min(len(maps.starts), MOST_MOVES) * (len(maps.starts) > 1)
        return Jumps(no_parts, 0.0, maps, moves, False)

    @property
    def jumps_beside_another_sampler(self) -> Jumps:
        """The same moves, but enough to refresh a slow sampler, and few enough not to slow it."""
        moves = self.jumps.moves
        return self.jumps._replace(moves=min(2 + moves, 12) if self.has_proposal else moves)

    def dispersed_start(self, rng: np.random.Generator) -> np.ndarray:
        """Draw a chain's first point: in a mode picked by its mass, at twice that mode's width."""
        mode = self.modes[rng.choice(len(self.modes), p=mode_shares(self.modes))]
        size = len(mode.point)
        noise = rng.standard_normal((9, size)) * np.c_[[2, 2, 2, 2, 1.5, 1, 0.5, 0.25, 0]]
        points = mode.point + Metric.at(mode).coloured(noise)
        return points[
            np.argmax(log_densities(self.target, points) > mode.log_density - 20 - 2 * size)
        ]

    def _guard(self) -> Proposal:
        """Return wide parts at the modes, and where mass can lie without a mode."""
        model, target, values = self.posterior.model, self.target, self.posterior.values
        means, covariances = (np.array([mode[i] for mode in self.modes]) for i in (0, 2))
        along = means[:0]
        if isinstance(model, Description) and model.components == 1:
            # Parts of the ridge are broad and low. With a location, the skew can have either sign.
            thetas = values[:3] * np.c_[[0.25, 0.5, 0.8, 1.25, 2.0, 4.0]] ** RIDGE_POWERS
            if target.space.by_moments[0]:
                thetas = np.vstack([thetas, values[:3] * [-1, 1, 1]])
            thetas[:, 2] = thetas[:, 2].clip(max=0.999)
            shifts = values[0] / values[2] - thetas[:, 0] / thetas[:, 2]
            along = to_points(target, with_laws(model, values, thetas, shifts))
        outward = along - means[0]
        elongated = 4 * covariances[0] + 0.3 * outward[:, :, None] * outward[:, None]
        weights = np.r_[np.sqrt(mode_shares(self.modes)) + 0.05, np.full(len(along), 0.1)]
        guard = make_proposal(
            weights, np.vstack([means, along]), np.concatenate([6 * covariances, elongated])
        )
        if not (isinstance(model, Description) and model.is_plain and model.sample.is_truncated):
            return guard
        leads = guesses_out_of_sight(model, target)
        if not len(leads := leads[log_densities(target, leads) > self.modes[0].log_density - 20]):
            return guard
        widths = (
            scales(model, target, leads)
            * len(model) ** 0.5
            * np.array([0.7, 0.25, 0.6])[target.space.free]
        )
        around = make_proposal(np.ones(len(leads)), leads, np.array(list(map(np.diag, widths**2))))
        return blend([guard, around], (1, 2))

    def _mode_sets(self) -> list[ModeSet]:
        """Return the model's modes that are worth a jump, and those of single groups."""
        modes, sets = modes_above(self.modes, WORTH_A_JUMP), []
        if len(modes) > 1:
            size = len(modes[0].point)
            size = size if size <= _MOST_FOR_A_MAP else len(modes[0].covariance)
            roots = [
                Metric.at(mode).coloured(np.eye(size, len(mode.point)))[:, :size] for mode in modes
            ]
            sets.append(
                (np.arange(size), [m.point[:size] for m in modes], [r.T @ r for r in roots])
            )
        slopes = unfolded(self.target, self.modes[0].point[None]).slopes[0]
        for entries, own in self.posterior.found.levels:
            units = slopes[entries]
            covariances = [mode.covariance / np.outer(units, units) for mode in own]
            coordinates = np.searchsorted(self.target.space.free, entries)
            origin = self.modes[0].point[coordinates] - self.posterior.values[entries] / units
            sets.append((coordinates, [origin + mode.point / units for mode in own], covariances))
        return sets
