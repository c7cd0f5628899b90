"""MLflow runs: one per trained model, to which its first evaluation is added."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.runtime.process import has_ended, process_name
from pipeline.runtime.signals import on_interruption
from pipeline.runtime.validation import flatten
from pipeline.tracking.store import ONE_SHORT_TRY, Store, TrackingError, open_store

MetricPoint = tuple[str, float, int]  # name, value, step

DVC_EXPERIMENT = "dvc.experiment"

_PROCESS = "process"  # the tag that says who writes a run


@dataclass
class Run:
    """A handle that can cross into DDP's processes. Without a store, it logs nothing."""

    store: Store | None = None
    id: str = ""
    end_time: float | None = None  # if set, what is logged later adds nothing to its duration

    def log_batch(self, **entries: Iterable[tuple[Any, ...]]) -> None:
        """`metrics`, `params` or `tags`, each as the arguments of MLflow's class for them."""
        if self.store:
            with self.store.client() as client:
                from mlflow.entities import Metric, Param, RunTag

                kinds: Any = {"metrics": Metric, "params": Param, "tags": RunTag}
                batch = {kind: [*starmap(kinds[kind], each)] for kind, each in entries.items()}
                client.log_batch(self.id, **batch)

    def log_parameters(self, parameters: Mapping[str, Any]) -> None:
        self.log_batch(params=((key, str(value)) for key, value in flatten(parameters).items()))

    def log_metrics(self, points: Iterable[MetricPoint]) -> None:
        now = int(time.time() * 1000)
        self.log_batch(metrics=((_metric_name(k), float(v), now, step) for k, v, step in points))

    def log_step(self, step: int, metrics: Mapping[str, float]) -> None:
        self.log_metrics((name, value, step) for name, value in metrics.items())

    def log_epoch(self, epoch: int, metrics: Mapping[str, float], earlier: int = 0) -> None:
        """The finished net's verdict keeps the plain names, whichever attempt it came from."""
        names = {name: f"epoch/{name}" for name in ("mistakes", "unbeatable", "exploitability")}
        renamed = {names.get(name, name): v for name, v in metrics.items() if name != "epoch"}
        self.log_step(earlier + epoch, renamed)

    def log_json(self, name: str, value: dict[str, Any]) -> None:
        if self.store:
            with self.store.client() as client:
                client.log_dict(self.id, value, name)

    def log_file(self, path: Path) -> None:
        if self.store:
            with self.store.client() as client:
                client.log_artifact(self.id, str(path))

    def log_net(self, path: Path) -> None:
        if self.store:
            with self.store.client() as client:
                from pipeline.tracking.logged_model import log_model

                log_model(client, self.id, path)

    def set_tags(self, tags: Mapping[str, str]) -> None:
        self.log_batch(tags=tags.items())


class StoredRun(NamedTuple):
    run: Run
    tags: dict[str, str]
    parameters: dict[str, str]


@contextmanager
def open_run(
    root: Path | None, title: str, parameters: dict[str, Any], tags: Mapping[str, str] = {}
) -> Iterator[Run]:
    """A new run that lasts as long as the block. Without a root, tracking is off."""
    if root is None:
        yield Run()
        return
    store, experiment = open_store(root)
    close_runs_on_interruption(root)
    tags = {**_source_tags(root), **tags, _PROCESS: process_name()}
    with store.client() as client:
        created = client.create_run(experiment, tags=tags, run_name=title)
    run = Run(store, created.info.run_id)
    try:
        run.log_parameters(parameters)
        run.log_json("config.json", parameters)
        yield run
    except BaseException as error:
        with suppress(TrackingError), store.client(ONE_SHORT_TRY) as client:
            client.set_terminated(run.id, "FAILED" if isinstance(error, Exception) else "KILLED")
        raise
    with store.client() as client:
        client.set_terminated(run.id, end_time=int(1000 * (run.end_time or time.time())))


def close_abandoned_runs(root: Path, own_too: bool = False) -> None:
    """Mark as KILLED the runs whose process, on this machine, died before it could say so."""
    store, experiment = open_store(root)
    with store.client(ONE_SHORT_TRY) as client:
        for run in client.search_runs([experiment], "attributes.status = 'RUNNING'"):
            owner = run.data.tags.get(_PROCESS, "")
            if has_ended(owner) or (own_too and owner == process_name()):
                with suppress(Exception):  # on a shared server it may be someone else's to end
                    client.set_terminated(run.info.run_id, "KILLED")


@cache
def close_runs_on_interruption(root: Path) -> None:
    """A signal can come between any two requests, and `ttt` kills its workers outright."""
    on_interruption(partial(close_abandoned_runs, root, own_too=True))


def finished_runs(root: Path, tag: str, value: str) -> list[StoredRun]:
    """Those with this tag, the latest first."""
    store, experiment = open_store(root)
    wanted = f"tags.{tag} = '{value}' AND attributes.status = 'FINISHED'"
    with store.client() as client:
        found = client.search_runs([experiment], wanted)
    return [StoredRun(Run(store, r.info.run_id), r.data.tags, r.data.params) for r in found]


def copy_run(root: Path, source: StoredRun, title: str, tags: Mapping[str, str], net: Path) -> None:
    """A new run with the same parameters, metrics, artifacts and net, under other tags."""
    kept = {name: value for name, value in source.tags.items() if name != "mlflow.runName"}
    with open_run(root, title, source.parameters, {**kept, **tags}) as run:
        run.log_net(net)
        assert run.store
        with run.store.client() as client, tempfile.TemporaryDirectory() as folder:
            names = client.get_run(source.run.id).data.metrics
            points = [p for name in names for p in client.get_metric_history(source.run.id, name)]
            for artifact in client.list_artifacts(source.run.id):
                if not artifact.is_dir:  # the only folder is the net's
                    path = client.download_artifacts(source.run.id, artifact.path, folder)
                    client.log_artifact(run.id, path)
        run.log_metrics((point.key, point.value, point.step) for point in points)


def _metric_name(name: str) -> str:
    """MLflow takes only some characters, and only a short name that is a plain relative path."""
    parts = re.sub(r"[^\w./ -]", "_", name)[:240].split("/")
    return "/".join(re.sub(r"^\.*$|^\.\.", "_", part) for part in parts)


def dvc_experiment() -> str | None:
    return os.environ.get("DVC_EXP_NAME")


def _source_tags(root: Path) -> dict[str, str]:
    """The commit is of the checkout that this code runs from, else of the one around the root."""
    # MLflow's pages show a commit only beside a source's name and type.
    tags = {"mlflow.source.name": "ttt", "mlflow.source.type": "LOCAL"}
    if experiment := dvc_experiment():
        tags[DVC_EXPERIMENT] = experiment
    checkout = Path(__file__).resolve().parents[2]
    folder = checkout if (checkout / ".git").exists() else root
    with suppress(OSError, subprocess.CalledProcessError):
        tags["mlflow.source.git.commit"] = subprocess.check_output(
            ["git", "rev-parse", "HEAD"], cwd=folder, text=True, stderr=subprocess.DEVNULL
        ).strip()
    return tags
