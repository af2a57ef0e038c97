"""The density, tails, quantiles and counts of the GSN distribution, in numba."""
