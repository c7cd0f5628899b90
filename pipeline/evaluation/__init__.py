"""Metrics, certificates and matches. Nothing here draws."""
