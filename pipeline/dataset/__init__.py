"""Positions, labels and splits, and their files."""
