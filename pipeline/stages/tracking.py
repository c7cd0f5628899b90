"""MLflow runs: an embedded SQLite store under the root, or `MLFLOW_TRACKING_URI`."""

import os
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock

from pipeline.errors import InputError, RunError
from pipeline.files import file_digest, value_digest
from pipeline.options import flatten
from pipeline.process import NO_CALLS_HOME, environment, quiet

Metric = tuple[str, float, int]  # name, value, step

EXPERIMENT = "tictactoe-policy"

_METRICS_PER_REQUEST = 1000
_ENVIRONMENT = {
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",  # the default waits minutes for a server that is down
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "GIT_PYTHON_REFRESH": "quiet",
}


@contextmanager
def _mlflow() -> Iterator[Any]:
    """The library, imported late: it takes seconds, and reads its environment as it loads."""
    with environment(NO_CALLS_HOME | _ENVIRONMENT), quiet():
        import mlflow

        yield mlflow


@dataclass(frozen=True)
class Run:
    """A handle that can cross into DDP's processes. Without an id, it logs nothing."""

    uri: str = ""
    id: str = ""
    is_new: bool = False

    def log_metrics(self, metrics: Iterable[Metric]) -> None:
        if not self.id:
            return
        with _mlflow() as mlflow:
            now, kind = int(time.time() * 1000), mlflow.entities.Metric
            entries = [kind(name, float(value), now, step) for name, value, step in metrics]
            for start in range(0, len(entries), _METRICS_PER_REQUEST):
                batch = entries[start : start + _METRICS_PER_REQUEST]
                mlflow.MlflowClient(self.uri).log_batch(self.id, batch)

    def log_epoch(self, epoch: int, figures: Mapping[str, float]) -> None:
        # The finished net's verdict keeps the plain names, whichever attempt it came from.
        names = {name: f"epoch/{name}" for name in ("mistakes", "unbeatable")}
        self.log_metrics((names.get(name, name), value, epoch) for name, value in figures.items())

    def log_json(self, name: str, value: dict[str, Any]) -> None:
        if self.id:
            with _mlflow() as mlflow:
                mlflow.MlflowClient(self.uri).log_dict(self.id, value, name)

    def log_file(self, path: Path) -> None:
        if self.id:
            with _mlflow() as mlflow:
                mlflow.MlflowClient(self.uri).log_artifact(self.id, str(path))

    def log_net(self, path: Path) -> None:
        """Store the net as the run's model, and let `evaluate` find this run by it."""
        if self.id:
            with _mlflow() as mlflow:
                from pipeline.stages.mlflow_model import log_model

                client = mlflow.MlflowClient(self.uri)
                log_model(client, self.id, path)
                client.set_tag(self.id, "net", _net_tag(path))


@contextmanager
def open_run(
    root: Path | None, title: str, parameters: dict[str, Any], continuing: Path | None = None
) -> Iterator[Run]:
    """A new run, or the one that trained the net at `continuing` if the store has it.

    Without a root, tracking is off.
    """
    if root is None:
        yield Run()
        return
    with _mlflow() as mlflow:
        uri, experiment = _open_store(mlflow, root)
        client = mlflow.MlflowClient(uri)
        found = continuing and client.search_runs(
            [experiment], f"tags.net = '{_net_tag(continuing)}'", max_results=1
        )
        if found:
            run = Run(uri, found[0].info.run_id)
        else:
            created = client.create_run(experiment, tags=_git_tags(root), run_name=title)
            run = Run(uri, created.info.run_id, is_new=True)
            entries = [mlflow.entities.Param(k, str(v)) for k, v in flatten(parameters).items()]
            client.log_batch(run.id, params=entries)
            run.log_json("config.json", parameters)
    try:
        yield run
    except BaseException as error:
        with _mlflow(), suppress(mlflow.MlflowException):
            client.set_terminated(run.id, "FAILED" if isinstance(error, Exception) else "KILLED")
        if isinstance(error, mlflow.MlflowException):
            raise RunError(f"MLflow failed: {_first_line(error)} Run the command again.") from None
        raise
    with _mlflow():
        client.set_terminated(run.id)


def store_uri(root: Path) -> str:
    embedded = f"sqlite:///{quote(str(root.absolute() / 'mlflow.db'), safe='/:')}"
    return os.environ.get("MLFLOW_TRACKING_URI") or embedded


def _open_store(mlflow: Any, root: Path) -> tuple[str, str]:
    """The store's address and our experiment's id, making either if need be."""
    uri, name = store_uri(root), os.environ.get("MLFLOW_EXPERIMENT_NAME") or EXPERIMENT
    artifacts = (root / "mlartifacts").as_uri() if uri.startswith("sqlite") else None
    root.mkdir(parents=True, exist_ok=True)
    # Jobs that create a SQLite store at the same time crash each other.
    with FileLock(root / ".mlflow.lock"):
        try:
            return uri, _experiment_id(mlflow, mlflow.MlflowClient(uri), name, artifacts)
        except Exception as error:  # each kind of store fails in its own way
            raise InputError(
                f"The MLflow store cannot be opened: {_first_line(error)} Check "
                "MLFLOW_TRACKING_URI or mlflow.db under the root, or pass tracking=false."
            ) from None


def _experiment_id(mlflow: Any, client: Any, name: str, artifacts: str | None) -> str:
    if client.get_experiment_by_name(name) is None:
        try:
            client.create_experiment(name, artifacts)
        except mlflow.MlflowException:
            if client.get_experiment_by_name(name) is None:  # else another machine was first
                raise
    experiment = client.get_experiment_by_name(name)
    if experiment.lifecycle_stage == "deleted":
        raise InputError(f"its experiment {name!r} was deleted; restore it")
    return str(experiment.experiment_id)


def _net_tag(path: Path) -> str:
    return value_digest([path.absolute(), file_digest(path)])


def _git_tags(root: Path) -> dict[str, str]:
    """The commit of the checkout that this code runs from, else of the one around the root."""
    checkout = Path(__file__).resolve().parents[2]
    folder = checkout if (checkout / ".git").exists() else root
    try:
        commit = subprocess.check_output(
            ["git", "rev-parse", "HEAD"], cwd=folder, text=True, stderr=subprocess.DEVNULL
        )
    except (OSError, subprocess.CalledProcessError):
        return {}
    return {"mlflow.source.git.commit": commit.strip()}


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200].rstrip(".") + "."
