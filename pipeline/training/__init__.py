"""Fitting a net to labels with Lightning. Start at `fit.py`."""
