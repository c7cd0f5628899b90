"""Compiled search: the exact solver and Monte Carlo tree search."""
