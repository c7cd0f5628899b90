"""The net of an MLflow run as a player. Its net file is read, and the model's loader is not run."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pipeline.errors import InputError, require
from pipeline.game.policy import Policy
from pipeline.players.arguments import PlayerArguments
from pipeline.players.files import NetOptions, net_policy
from pipeline.runtime.validation import build
from pipeline.tracking.store import Store, TrackingError, open_store


@dataclass(frozen=True)
class RunOptions(NetOptions):
    root: str = "."  # holds the store, unless MLFLOW_TRACKING_URI is set


def load_run(given: PlayerArguments) -> Policy:
    options = build(RunOptions, given.options)
    named = re.fullmatch(r"runs:/([0-9a-zA-Z]+)(/model)?/?", given.name)
    if named is None:
        raise InputError(f"Write runs:/RUN_ID, not {given.name}.")
    store = open_store(Path(options.root).expanduser(), create=False)[0]
    with tempfile.TemporaryDirectory() as folder:
        path = _download(store, named[1], Path(folder))
        try:
            return net_policy(path, given.chosen_game, options.target)
        except InputError as error:
            raise InputError(str(error).replace(str(path), given.name)) from None


def _download(store: Store, run_id: str, folder: Path) -> Path:
    try:
        with store.client() as client:
            from mlflow.artifacts import download_artifacts

            outputs = client.get_run(run_id).outputs
            for output in outputs.model_outputs[-1:] if outputs else []:
                place = client.get_logged_model(output.model_id).artifact_location
                download_artifacts(place, dst_path=str(folder), tracking_uri=store.uri)
    except TrackingError as error:
        raise InputError(
            f"The run {run_id} cannot be read from {store}: {error.cause} Check its id, and name "
            f"another root as in runs:/{run_id}:root=DIR."
        ) from None
    nets = list(folder.rglob("*.safetensors"))
    require(len(nets) == 1, f"The run {run_id} holds no net. Give a finished run that trained one.")
    return nets[0]
