"""Exact values of single positions by alpha-beta search, where no table fits."""
