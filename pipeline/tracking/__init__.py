"""MLflow: the store, runs and logged models."""
