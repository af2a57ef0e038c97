"""``fit`` and what works on its results."""
