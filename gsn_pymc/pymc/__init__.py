"""All that imports PyMC."""
