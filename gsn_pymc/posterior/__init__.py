"""The posterior of (mu, sigma, p): its density, its modes and a mixture that approximates it."""
