"""Process-wide settings that last for one block, so that a caller's process is left as found."""

import logging
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

# These libraries call home unless they find their switches off.
NO_CALLS_HOME = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SKIP_PIP_REQUIREMENTS_CHECK": "true",
    "ORT_DISABLE_TELEMETRY": "1",
}


def set_defaults(variables: Mapping[str, str]) -> None:
    for name, value in variables.items():
        os.environ.setdefault(name, value)


@contextmanager
def environment(defaults: Mapping[str, str]) -> Iterator[None]:
    """Set the variables that are unset. Afterwards undo that, and whatever the block set."""
    before = dict(os.environ)
    set_defaults(defaults)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before.items() - os.environ.items())


@contextmanager
def quiet(errors_too: bool = False) -> Iterator[None]:
    """Hide libraries' warnings, and their log messages short of errors."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.ERROR if errors_too else logging.WARNING))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(before)
