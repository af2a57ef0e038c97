"""Warnings that users may want to filter."""


class ConvergenceWarning(UserWarning):
    """A sampler or an optimiser has not converged."""
