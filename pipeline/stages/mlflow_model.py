"""Every logged MLflow model names this module as its loader, so its path is a stored format."""

from pipeline.tracking.logged_model import load_pyfunc as _load_pyfunc

__all__ = ["_load_pyfunc"]
