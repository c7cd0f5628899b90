"""Accuracy by length, the certificate, the arena and reports."""
