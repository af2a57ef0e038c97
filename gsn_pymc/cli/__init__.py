"""The ``gsn-pymc`` command."""
