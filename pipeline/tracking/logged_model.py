"""A net file as an MLflow `pyfunc` model, without pickle."""

import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import numpy as np
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput
from mlflow.models import Model, ModelSignature
from mlflow.types import Schema, TensorSpec
from numpy.typing import NDArray

from pipeline import __version__
from pipeline.errors import require
from pipeline.game.identity import stored_game
from pipeline.game.policy import display_scores
from pipeline.nets.file import load_net, read_metadata, stored_architecture
from pipeline.nets.policy import NetPolicy


def log_model(client: MlflowClient, run_id: str, path: Path) -> None:
    """Through the client, since `mlflow.pyfunc.log_model` uses the caller's store and run."""
    run = client.get_run(run_id)
    experiment, name = run.info.experiment_id, path.stem.replace(".", "_")
    logged = client.create_logged_model(experiment, name, run_id, params=run.data.params)
    identity = logged.model_id
    described = Model(logged.artifact_location, run_id, model_uuid=identity, model_id=identity)
    with tempfile.TemporaryDirectory() as folder:
        mlflow.pyfunc.save_model(folder, mlflow_model=described, **_arguments(path))
        client.log_model_artifacts(identity, folder)
        client.log_artifacts(run_id, folder, "model")  # for `runs:/RUN_ID/model`
    client.log_outputs(run_id, [LoggedModelOutput(identity, step=0)])
    client.finalize_logged_model(identity, "READY")


def _arguments(path: Path) -> dict[str, Any]:
    metadata = read_metadata(path)
    shape = (-1, stored_game(metadata["game"]).cells)
    boards, outputs = (Schema([TensorSpec(np.dtype(kind), shape)]) for kind in ("int8", "float32"))
    return {
        "loader_module": "pipeline.stages.mlflow_model",
        "data_path": str(path),
        "signature": ModelSignature(boards, outputs),
        # A blank, since MLflow passes on only the keys that a model was logged with.
        "model_config": {"target": ""} if stored_architecture(path).target else None,
        # Named, since inferring them takes many seconds.
        "pip_requirements": [
            f"tictactoe-policy=={__version__}",
            *(f"{name}=={version(name).partition('+')[0]}" for name in ("torch", "safetensors")),
        ],
    }


class _Model:
    def __init__(self, policy: NetPolicy) -> None:
        self.policy = policy

    def predict(self, boards: NDArray[np.int8]) -> NDArray[np.float32]:
        boards = np.asarray(boards, dtype=np.int8)
        return display_scores(self.policy, boards, self.policy.scores(boards)).astype(np.float32)


def load_pyfunc(path: str, model_config: dict[str, Any] | None = None) -> _Model:
    target = (model_config or {}).get("target") or None
    require(
        bool(target) or not stored_architecture(Path(path)).target,
        "This net is of a user's class, and a model cannot have code imported. Name the class: "
        'load_model(URI, model_config={"target": "MODULE.CLASS"}). The run\'s parameter '
        "model._target_ has it.",
    )
    return _Model(NetPolicy(load_net(Path(path), target=target)))
