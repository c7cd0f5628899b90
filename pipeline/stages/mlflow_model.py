"""A net file as an MLflow `pyfunc` model, without pickle. Logged models name this module."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from mlflow.models import ModelSignature
from mlflow.types import Schema, TensorSpec
from numpy.typing import NDArray

from pipeline.game.policy import readable
from pipeline.game.rules import Game
from pipeline.nets.file import load_net, read_metadata
from pipeline.nets.policy import NetPolicy


def model_arguments(path: Path) -> dict[str, Any]:
    shape = (-1, Game.parse(read_metadata(path)["game"]).cells)
    boards, outputs = (Schema([TensorSpec(np.dtype(kind), shape)]) for kind in ("int8", "float32"))
    return {
        "loader_module": __name__,
        "data_path": str(path),
        "signature": ModelSignature(boards, outputs),
        # Named, since inferring them takes many seconds.
        "pip_requirements": [
            f"{name}=={version(name).partition('+')[0]}" for name in ("torch", "safetensors")
        ],
    }


class _Model:
    def __init__(self, path: Path) -> None:
        self.policy = NetPolicy(load_net(path))

    def predict(self, boards: NDArray[np.int8]) -> NDArray[np.float32]:
        boards = np.asarray(boards, dtype=np.int8)
        return readable(self.policy.traits, boards, self.policy.scores(boards)).astype(np.float32)


def _load_pyfunc(path: str) -> _Model:
    return _Model(Path(path))
