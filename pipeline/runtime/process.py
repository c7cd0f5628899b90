"""This process: its name, its memory and its global settings. Library code changes a setting for
one block alone, and so leaves a caller's process as it found it."""

import gc
import logging
import os
import socket
import warnings
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import psutil

from pipeline.errors import InputError

# These libraries call home unless they find their switches off.
NO_CALLS_HOME = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SKIP_PIP_REQUIREMENTS_CHECK": "true",
    "ORT_DISABLE_TELEMETRY": "1",
}


def process_name() -> str:
    """HOST-PID, with a hash for the host, so that `has_ended` can be asked about it later."""
    return f"{zlib.crc32(socket.gethostname().encode()):08x}-{os.getpid()}"


def is_on_this_host(name: str) -> bool:
    return name.partition("-")[0] == process_name().partition("-")[0]


def has_ended(name: str) -> bool:
    """Whether that process is known to be gone. Another machine's cannot be asked."""

    pid = name.partition("-")[2]
    if not (is_on_this_host(name) and pid.isdecimal()):
        return False
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def collect_seldom() -> None:
    """Importing torch and its kin makes millions of lasting objects, which Python would otherwise
    search for garbage again and again. This saves `ttt run` a second."""
    gc.set_threshold(50_000)


@contextmanager
def environment(defaults: Mapping[str, str]) -> Iterator[None]:
    """Set the variables that are unset. Afterwards undo that, and whatever the block set."""
    before = dict(os.environ)
    os.environ.update({name: value for name, value in defaults.items() if name not in before})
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
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def memory_limit() -> int:
    """What a command may plan on: half of the machine's. Other work gets the rest."""
    return int(psutil.virtual_memory().total) // 2


def gigabytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size < 1e15 else f"{size / 1e9:.1e} GB"


def require_memory(needed: int, work: str, remedy: str) -> None:
    limit = f"the limit here is {gigabytes(memory_limit())}, half of this machine's"
    if needed > memory_limit():
        raise InputError(f"{work} needs about {gigabytes(needed)} of memory; {limit}. {remedy}")
