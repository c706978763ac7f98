"""The stroke, drift, convergence and divergence tests, and their report."""
