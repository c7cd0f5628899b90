"""A torch state dict of dense layers as a policy. Their order is inferred from their shapes."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pipeline.errors import InputError, require
from pipeline.game.board_layout import BoardLayout, Options, default_encoding
from pipeline.game.boards import Boards, example_boards, per_cell
from pipeline.game.policy import Policy, Scores, Traits
from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture
from pipeline.nets.file import net_with_weights
from pipeline.nets.net import Net
from pipeline.nets.torch_state import torch_threads
from pipeline.players.external.trial import trial_score
from pipeline.runtime.process import quiet
from pipeline.runtime.progress import chunks
from pipeline.runtime.validation import one_of

Layer = tuple[Tensor, Tensor]  # weights and biases

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "leaky_relu": functional.leaky_relu,
    "elu": functional.elu,
    "gelu": functional.gelu,
    "silu": functional.silu,
    "none": lambda state: state,
}
_SIGMOID_LAYERS = ["fc1", "fc2", "fc3"]  # as in the article, whose net ends in a sigmoid
_MAX_BYTES = 1 << 29
_REMEDY = "Save the state_dict() of dense layers, export the net to ONNX, or call it by py:."


@dataclass(frozen=True)
class DenseOptions(BoardLayout):
    activation: Annotated[str, one_of(*_ACTIVATIONS)] = "none"  # hidden layers must be given one
    weights: str | None = None  # their key in a checkpoint that holds several nets


class DensePolicy:
    def __init__(
        self, path: Path, game: Game, layers: dict[str, Layer], given: dict[str, Any]
    ) -> None:
        self.path, self.game, self.layers, self.given = path, game, layers, given
        inputs = next(iter(layers.values()))[0].shape[1]
        default = {} if "marks" in given else default_encoding(inputs // game.cells)
        self.options = DenseOptions.from_options(game, default | given)
        require(
            self.options.depth * game.cells == inputs,
            f"{path} takes {inputs // game.cells} numbers per cell. Give its encoding= or planes=.",
        )
        assumption = (
            f"{path} is read as the dense layers {', '.join(layers)} in that order, with "
            f"activation={self.options.activation} between them, on {self.options.describe(game)}."
        )
        self.traits = Traits(
            parameters=sum(w.numel() + len(b) * bool(b.any()) for w, b in layers.values()),
            scale="sigmoid" if list(layers) == _SIGMOID_LAYERS else "softmax",
            assumptions=(assumption,),
        )

    def scores(self, boards: Boards) -> Scores:
        scores = np.empty(boards.shape, dtype=np.float32)
        for rows in chunks(len(boards), 1024):
            state = torch.tensor(self.options.encode(self.game, boards[rows])).float().flatten(1)
            with torch_threads(1):
                for index, layer in enumerate(self.layers.values()):
                    state = _ACTIVATIONS[self.options.activation](state) if index else state
                    state = functional.linear(state, *layer)
            outputs = state.numpy()[:, :-1] if self.options.passing else state.numpy()
            scores[rows] = per_cell(self.game, self.options.decode(self.game, outputs))
        return scores

    def alternatives(self) -> Iterator[tuple[Options, Policy]]:
        for changes in self.options.net_alternatives(self.game):
            yield changes, DensePolicy(self.path, self.game, self.layers, self.given | changes)

    def as_net(self) -> Net:
        """The same weights as the built-in MLP, which can be exported."""
        *hidden, (last, bias) = self.layers.values()
        encoding, boards = "planes" if self.options.planes else "signed", example_boards(self.game)
        ours = BoardLayout.from_options(self.game, {"encoding": encoding})
        usual, own = (each.encode(self.game, boards).ravel() for each in (ours, self.options))
        is_usual = np.array_equal(usual, own)
        require(
            is_usual
            and self.options.activation == "relu"
            and len({len(w) for w, _ in hidden}) == 1,
            "Only dense layers of one width, with relu and the encoding signed or planes, can be "
            "exported. Use torch.onnx.export on your own class.",
        )
        (rows,) = per_cell(self.game, np.arange(len(last) - bool(self.options.passing))[None])
        weights = {"head.weight": last[rows], "head.bias": bias[rows]}
        for index, layer in enumerate(hidden):
            weights[f"hidden.{index}.weight"], weights[f"hidden.{index}.bias"] = layer
        keys = {"width": len(hidden[0][0]), "depth": len(hidden), "encoding": encoding}
        net = net_with_weights(self.game, Architecture("mlp", keys), weights, self.path)
        return replace(net, output=self.traits.scale)


def load_dense(path: Path, game: Game, given: dict[str, Any]) -> DensePolicy:
    options = DenseOptions.from_options(game, given)
    outputs = {size + bool(options.passing) for size in (game.cells, len(game.stacks))}
    nets = {
        f"{key}.{prefix}".strip("."): layers
        for key, stored in _state_dicts(_load(path), "")
        for prefix, layers in _nets_in(_layers(path, stored), game, outputs).items()
    }
    require(
        bool(nets),
        f"No dense layers in {path} lead in one line from a board of {game} to its moves. Set the "
        "game, add pass=last for an output that passes, export the net to ONNX, or call it by py:.",
    )
    require(
        options.weights in nets if options.weights else len(nets) == 1,
        "\n  weights=".join([f"{path} holds {len(nets)} nets. Choose one by its option:", *nets]),
    )
    policy = partial(DensePolicy, path, game, layers := nets[options.weights or next(iter(nets))])
    if len(layers) > 1 and "activation" not in given:
        scores = {a: trial_score(policy(given | {"activation": a})) for a in _ACTIVATIONS}
        raise InputError(
            f"{path} does not say what stands between its layers. Add the option that it was "
            "trained with; beside each is how often it is then right in some trial positions:"
            + "".join(f"\n  activation={name}  ({score:.0%})" for name, score in scores.items())
        )
    return policy(given)


def _load(path: Path) -> Any:
    """A zip is stable-baselines3's, whose `policy.pth` has the weights."""
    try:
        source = zipfile.Path(path, "policy.pth") if path.suffix.lower() == ".zip" else path
        with source.open("rb") as stream, quiet():
            if len(content := stream.read(_MAX_BYTES + 1)) <= _MAX_BYTES:
                return torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    except Exception:  # a damaged archive or pickle can fail in any way
        what = "holds no policy.pth" if path.suffix == ".zip" else "could run code"
        raise InputError(f"{path} is damaged, or {what}. {_REMEDY}") from None
    raise InputError(f"{path} is larger than {_MAX_BYTES >> 20} MB. {_REMEDY}")


def _state_dicts(stored: Any, key: str) -> Iterator[tuple[str, Mapping[Any, Any]]]:
    if not isinstance(stored, Mapping) or key.count(".") > 3:
        return
    weights = (value for name, value in stored.items() if str(name).endswith("weight"))
    if any(isinstance(value, Tensor) and value.ndim > 1 for value in weights):
        yield key, stored
    else:
        for name, value in stored.items():
            yield from _state_dicts(value, f"{key}.{name}".lstrip("."))


def _layers(path: Path, stored: Mapping[Any, Any]) -> dict[str, Layer]:
    tensors = {str(name): value for name, value in stored.items() if isinstance(value, Tensor)}
    layers: dict[str, Layer] = {}
    for key in [k for k, value in tensors.items() if k.endswith("weight") and value.ndim == 2]:
        weights = tensors.pop(key)
        biases = tensors.pop(f"{key[:-6]}bias", torch.zeros(len(weights)))
        require(
            all(t.layout == torch.strided and t.float().isfinite().all() for t in (weights, biases))
            and biases.shape == weights.shape[:1],
            f"The layer {key} in {path} is damaged or not finite. Save it again.",
        )
        layers[key[:-6].rstrip(".") or key] = (weights.detach().float(), biases.detach().float())
    require(
        not tensors, f"{path} has {next(iter(tensors), '')}, which is of no dense layer. {_REMEDY}"
    )
    return layers


def _nets_in(
    layers: dict[str, Layer], game: Game, outputs: set[int]
) -> dict[str, dict[str, Layer]]:
    """By the prefix of their names: each net of several layers, if there are two; else the one."""
    for depth in (1, 2, 3):
        groups: dict[str, dict[str, Layer]] = {}
        for name, layer in layers.items():
            groups.setdefault(".".join(name.split(".")[:depth]), {})[name] = layer
        chains = {prefix: _chain(group, game, outputs) for prefix, group in groups.items()}
        if len(nets := {prefix: chain for prefix, chain in chains.items() if len(chain) > 1}) > 1:
            return nets
    return {"": chain} if (chain := _chain(layers, game, outputs)) else {}


def _chain(layers: dict[str, Layer], game: Game, outputs: set[int]) -> dict[str, Layer]:
    """All but a value head, from the board to the moves; none if they do not lead there."""
    left = {name: layer for name, layer in layers.items() if len(layer[0]) > 1}
    if len(left) < len(layers):  # it has a value head, which may have hidden layers of its own
        critic = re.compile("value|critic", re.IGNORECASE)
        left = {n: t for n, t in left.items() if not critic.search(n) or len(t[0]) in outputs}
    chain, fitting = dict[str, Layer](), {planes * game.cells for planes in (1, 2, 3)}
    while name := next((name for name, (w, _) in left.items() if w.shape[1] in fitting), None):
        chain[name] = left.pop(name)
        fitting = {len(chain[name][0])}
    return chain if not left and fitting <= outputs else {}
