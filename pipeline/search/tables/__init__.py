"""Retrograde analysis: a table with the exact value of every position."""
