"""Markov kernels as pure functions of (rng, state): the one copy of each sampler's logic."""
