"""Is GSN the right model? Evidence, Bayes factors, outliers and goodness of fit."""
