"""The MLflow store: an embedded SQLite file under the root, or `MLFLOW_TRACKING_URI`."""

import os
import re
import sqlite3
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

import numpy as np

from pipeline.errors import InputError, RunError, require
from pipeline.runtime.caches import cache_folder, load_arrays, store_arrays
from pipeline.runtime.files import locked, write_bytes, writing
from pipeline.runtime.process import NO_CALLS_HOME, environment, quiet
from pipeline.runtime.progress import note
from pipeline.runtime.usercode import describe

EXPERIMENT = "tictactoe-policy"

_FILE, _ARTIFACTS = "mlflow.db", "mlartifacts"
_ENVIRONMENT = NO_CALLS_HOME | {
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "GIT_PYTHON_REFRESH": "quiet",
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",  # so that a fork inherits no open database
    # MLflow's own defaults wait many minutes for a server that is down.
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_ARTIFACT_UPLOAD_DOWNLOAD_TIMEOUT": "20",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
}
ONE_SHORT_TRY = {"MLFLOW_HTTP_REQUEST_TIMEOUT": "10", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
_OPENS_ON_ITS_RUNS = {"mlflow.experimentKind": "custom_model_development"}
_SILENT_SECONDS = 4
# Tables with a column that holds an absolute artifact location.
_EXPERIMENTS = ("experiments", "artifact_location")
_LOCATIONS = {
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


class TrackingError(RunError):
    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause


@dataclass(frozen=True)
class Store:
    """A handle that can cross into other processes."""

    uri: str

    def __str__(self) -> str:
        return re.sub(r"//[^/]*@", "//", self.uri) if self.file is None else str(self.file)

    @property
    def file(self) -> Path | None:
        if not self.uri.startswith("sqlite"):
            return None
        from sqlalchemy import make_url

        return Path(make_url(self.uri).database or "").absolute()

    @contextmanager
    def client(self, settings: dict[str, str] | None = None) -> Iterator[Any]:
        """An `MlflowClient`. Whatever goes wrong with it in the block is one TrackingError."""
        waiting = threading.Timer(_SILENT_SECONDS, note, [f"Waiting for MLflow at {self}."])
        waiting.daemon = True
        with environment(_ENVIRONMENT | (settings or {})), quiet(errors_too=True):
            import mlflow  # late, since it takes seconds, and reads its environment as it loads

            if self.file is None:
                waiting.start()
            try:
                yield mlflow.MlflowClient(self.uri)
            except (InputError, RunError, MemoryError):
                raise
            except Exception as error:  # each kind of store fails in its own way
                cause = _cause(error).replace(self.uri, str(self))
                raise TrackingError(
                    f"Logging to the MLflow store {self} failed: {cause} Mend that and run the "
                    "command again, or pass tracking=false.",
                    cause,
                ) from None
            finally:
                waiting.cancel()


def open_store(root: Path, create: bool = True) -> tuple[Store, str | None]:
    """The store and our experiment's id. With `create`, either is made if need be."""
    root, project = root.absolute(), Path(os.environ.get("DVC_ROOT") or root)
    if root.resolve().is_relative_to(project.resolve() / ".dvc" / "tmp"):
        root = project  # `dvc exp run --temp` and `--queue` work in a copy that is then deleted
    store = Store(os.environ.get("MLFLOW_TRACKING_URI") or _sqlite_uri(root / _FILE))
    try:
        if (file := store.file) is None:
            return store, _experiment_id(store, None, create)
        # Under SQLAlchemy 2.0, release 0.1 put the store of `my project` in `my%20project`.
        if (stray := Path(quote(str(file), safe="/:"))).is_file() and not file.exists():
            write_bytes(file, stray.read_bytes())
        require(
            create or file.is_file(),
            f"There is no MLflow store at {file}. Name its root, or set MLFLOW_TRACKING_URI.",
        )
        # Jobs that create a SQLite store at the same time crash each other.
        with locked(file.with_name(".mlflow.lock")):
            if not file.exists() or not file.stat().st_size:
                _create(file)
            _follow_a_move(file)
            return store, _experiment_id(store, file.with_name(_ARTIFACTS).as_uri(), create)
    except (TrackingError, sqlite3.Error) as error:
        cause = error.cause if isinstance(error, TrackingError) else _cause(error)
        raise InputError(
            f"The MLflow store {store} cannot be opened: {cause} {_remedy(store)}"
        ) from None


def _sqlite_uri(file: Path) -> str:
    """SQLAlchemy decodes escapes only from version 2.1 on, so a path is escaped only if need be."""
    escaped = file.as_posix().replace("%", "%25").replace("?", "%3F")
    for uri in (f"sqlite:///{file.as_posix()}", f"sqlite:///{escaped}"):
        if Store(uri).file == file:
            return uri
    raise InputError(f"SQLAlchemy cannot open {file}. Upgrade it, or use a root without `?`.")


def _create(file: Path) -> None:
    """Moved in whole, since MLflow cannot finish a store that it began. Its migrations take
    seconds, so an empty store is cached."""
    cached = cache_folder() / f"mlflow-{version('mlflow')}.npz"
    if (empty := load_arrays(cached).get("store")) is None:
        with writing(file), tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            made, packed = Path(folder, _FILE), Path(folder, "packed.db")
            with Store(_sqlite_uri(made)).client() as client:
                client.search_experiments(max_results=1)
            with closing(sqlite3.connect(made)) as database:
                database.execute("VACUUM INTO ?", [str(packed)])
            empty = np.fromfile(packed, np.uint8)
        store_arrays(cached, {"store": empty})
    write_bytes(file, empty.tobytes())


def _follow_a_move(file: Path) -> None:
    """MLflow stores absolute locations, which a moved or copied root leaves pointing elsewhere."""
    here = file.with_name(_ARTIFACTS).as_uri()
    select, move = "SELECT DISTINCT {1} FROM {0}", "UPDATE {0} SET {1} = ? WHERE {1} = ?"
    with closing(sqlite3.connect(file, timeout=30)) as database, database:
        for (old,) in database.execute(select.format(*_EXPERIMENTS)).fetchall():
            if old == here or not re.fullmatch(rf"file:.*/{_ARTIFACTS}", old or ""):
                continue
            database.execute(move.format(*_EXPERIMENTS), (here, old))
            for column in _LOCATIONS.items():
                for (place,) in database.execute(select.format(*column)).fetchall():
                    moved = here + (place or "").removeprefix(old)
                    # Artifacts that stayed behind, when the file alone was copied, are still found.
                    if str(place).startswith(f"{old}/") and (_exists(moved) or not _exists(place)):
                        database.execute(move.format(*column), (moved, place))


def _exists(uri: str) -> bool:
    return os.path.exists(url2pathname(urlsplit(uri).path))


def _experiment_id(store: Store, artifacts: str | None, create: bool) -> str | None:
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or EXPERIMENT
    with store.client(ONE_SHORT_TRY) as client:
        experiment = client.get_experiment_by_name(name)
        if experiment is None and create:
            try:
                client.create_experiment(name, artifacts, _OPENS_ON_ITS_RUNS)
            except Exception:
                if client.get_experiment_by_name(name) is None:  # else another machine was first
                    raise
            experiment = client.get_experiment_by_name(name)
    require(
        not create or experiment.lifecycle_stage != "deleted",
        f"The MLflow experiment {name!r} was deleted. Restore it, or set MLFLOW_EXPERIMENT_NAME.",
    )
    return None if experiment is None else str(experiment.experiment_id)


def _remedy(store: Store) -> str:
    if store.file is None:
        return "Check MLFLOW_TRACKING_URI and the server's --allowed-hosts, or pass tracking=false."
    return (
        f"If an older MLflow made it, run `mlflow db upgrade {store.uri}`. If it is damaged, "
        "move it away and a new one is made. Or pass tracking=false."
    )


def _cause(error: BaseException) -> str:
    """The first error of the chain. MLflow's own text can be a page of them, or of HTML."""
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return f"{describe(error)}."
