"""Functions that return a plain ``pm.Model``."""

# Importing the step methods registers them with pm.sample.
import gsn_pymc.steps.automatic  # noqa: F401
