"""Judging: accuracy, mistakes, the certificate and the arena. Nothing here draws."""
