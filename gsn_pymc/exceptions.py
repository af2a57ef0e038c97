"""Warnings that users may want to filter."""


class ConvergenceWarning(UserWarning):
    """A sampler or an optimiser has not converged."""


class RecordingWarning(UserWarning):
    """The data leave open whether their pattern is a comb or comes from how they were recorded."""


class MisfitWarning(UserWarning):
    """A fit does not describe its data."""
