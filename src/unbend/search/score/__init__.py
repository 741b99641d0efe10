"""Fitting a candidate to the sample, and measuring its held-out error."""
