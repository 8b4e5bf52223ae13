"""Turns ordinary NumPy, PyTorch and JAX functions into formulas that the judge can bound."""
