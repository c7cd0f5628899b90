"""Teach a neural net an m,n,k game and know exactly how well it learned."""

__version__ = "0.3.0"
