"""Least squares and penalties: small matrices in, coefficients out."""
