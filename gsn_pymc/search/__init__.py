"""One search for the modes of every model, and the point estimates that follow."""
