"""Hydra: from a command's overrides to checked settings."""
