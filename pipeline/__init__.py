"""Teach a neural net an m,n,k game and know exactly how well it learned."""

import os

__version__ = "0.1.0"

# These libraries call home by default, and read their switches when they are imported.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("MLFLOW_SKIP_PIP_REQUIREMENTS_CHECK", "true")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
