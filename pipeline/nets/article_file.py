"""Read the article's nets: torch state dicts with the layers `fc1`, `fc2` and `fc3`."""

import warnings
from dataclasses import replace
from pathlib import Path

import torch

from pipeline.errors import InputError, require
from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture
from pipeline.nets.file import net_with_weights
from pipeline.nets.net import Net

_LAYERS = {"fc1": "hidden.0", "fc2": "hidden.1", "fc3": "head"}
_MAX_BYTES = 1 << 30
_REMEDY = "Save its state_dict() with the layers fc1, fc2 and fc3, or export it to ONNX."


def load_article_net(path: Path, game: Game) -> Net:
    require(path.stat().st_size <= _MAX_BYTES, f"{path} is larger than 1 GB. {_REMEDY}")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            stored = torch.load(path, map_location="cpu", weights_only=True)
    except Exception:  # a damaged archive or pickle can fail in any way
        raise InputError(
            f"{path} is damaged, or holds more than tensors and could run code. {_REMEDY}"
        ) from None
    names = {f"{a}.{p}": f"{b}.{p}" for a, b in _LAYERS.items() for p in ("weight", "bias")}
    require(
        isinstance(stored, dict)
        and set(stored) == set(names)
        and all(isinstance(value, torch.Tensor) and value.ndim for value in stored.values()),
        f"{path} is not a net like the article's. {_REMEDY}",
    )
    first, second = len(stored["fc1.bias"]), len(stored["fc2.bias"])
    width = max(first, second)
    architecture = Architecture("mlp", {"width": width, "depth": 2, "encoding": "signed"})
    weights = {names[name]: value for name, value in stored.items()}
    require(
        first == second and stored["fc1.weight"].shape == (width, game.cells),
        f"{path} does not have {game.cells} inputs and two hidden layers of one width. "
        "Set the game, or export the net to ONNX.",
    )
    return replace(net_with_weights(game, architecture, weights, path), output="sigmoid")
