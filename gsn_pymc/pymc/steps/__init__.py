"""PyMC step methods: thin adapters around the kernels."""
