"""Markov kernels as pure functions of (rng, state), and ``fit``, which runs them."""
