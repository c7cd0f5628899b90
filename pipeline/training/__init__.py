"""Fitting a net to labels, and teaching by counterexample."""
