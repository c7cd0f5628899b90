"""Hydra multiruns: their jobs, and the summary over seeds and folds."""
