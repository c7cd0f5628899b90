"""A net: a torch module, with the game and the architecture that it was built from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Any, cast

import torch
from torch import Tensor, nn

from pipeline.errors import require
from pipeline.game.batch_policy import are_probabilities
from pipeline.game.boards import example_boards
from pipeline.game.rules import Game
from pipeline.nets.architecture import NEED_A_GRID, Architecture
from pipeline.nets.modules import ModulePolicy, parameter_count
from pipeline.nets.parts import BuiltInNet
from pipeline.nets.torch_state import evaluating, torch_defaults
from pipeline.runtime.rng import seeded
from pipeline.runtime.usercode import Target, calling
from pipeline.runtime.validation import checked_arguments

OUTPUTS = ("softmax", "sigmoid", "move_values")


@dataclass(frozen=True)
class Net:
    module: nn.Module
    game: Game
    architecture: Architecture
    seed: int = 0  # also rebuilds any random state that a user's class does not save
    output: str = "softmax"  # what its scores are the logits of; one of OUTPUTS
    has_value_head: bool = False

    @property
    def gives_values(self) -> bool:
        """A net of move values needs no head: a position is worth its best move."""
        return self.has_value_head or self.output == "move_values"

    @property
    def built_in(self) -> BuiltInNet | None:
        """The module, if built in. A user's is not trusted: a wrong `symmetric` voids a proof."""
        return None if self.architecture.target else cast(BuiltInNet, self.module)

    @property
    def symmetric(self) -> bool:
        return self.built_in is not None and self.built_in.symmetric

    @property
    def parameter_count(self) -> int:
        return parameter_count(self.module)


def scores_and_values(output: Any, count: int) -> tuple[Tensor, Tensor | None]:
    """Scores (n, cells) and any values (n,), even if the module has squeezed them."""
    scores, values = output[:2] if isinstance(output, tuple | list) else (output, None)
    has_values = isinstance(values, Tensor) and values.numel() == count
    scores = scores if scores.ndim == 2 else scores.unsqueeze(0)
    return scores.float(), values.float().reshape(-1) if has_values else None


def build_net(game: Game, architecture: Architecture, seed: int = 0) -> Net:
    """A net with fresh weights that depend on the seed alone."""
    with seeded(seed), torch_defaults():
        if target := architecture.target:
            module, has_value_head = _users_module(game, target)
            return Net(module, game, architecture, seed, has_value_head=has_value_head)
        require(
            game.has_grid or architecture.kind not in NEED_A_GRID,
            f"model={architecture.kind} needs a grid of rows and columns, which {game} lacks. Use "
            "model=mlp or model=line, and take it out of `models`.",
        )
        kind = import_module(f"{__package__}.kinds.{architecture.kind}").Model
        arguments = checked_arguments(kind, architecture.options, "model.", given=["game"])
        module = kind(game, **arguments)
        return Net(module, game, architecture, seed, has_value_head=bool(arguments.get("value")))


def with_weights(net: Net, weights: Mapping[str, Tensor]) -> Net:
    """A new net like this one. Weights that it has no place for are left out."""
    copy = replace(build_net(net.game, net.architecture, net.seed), output=net.output)
    copy.module.load_state_dict(weights, strict=False)
    return copy


def meta_net(game: Game, architecture: Architecture) -> Net:
    """Build a built-in net on the meta device, for its shapes alone."""
    with torch.device("meta"):
        return build_net(game, architecture)


def _users_module(game: Game, target: Target) -> tuple[nn.Module, bool]:
    """Instantiate and check a user's module. Also returns whether it outputs values."""
    make: Callable[..., Any] = target.resolve()
    call = ", ".join(["game=GAME", *(f"{key}={value!r}" for key, value in target.options.items())])
    with calling(f"{target.path}({call})", "It must take game= and the model's other keys."):
        module: nn.Module = make(game=game, **target.options)
    require(
        isinstance(module, nn.Module),
        f"{target.path} gives {type(module).__name__}. Name a subclass of torch.nn.Module.",
    )
    # This refuses a wrong shape, and gives lazy layers their weights.
    policy = ModulePolicy(module, game, target.path)
    with evaluating(module):
        scores, values = policy.ask(example_boards(game))
    if are_probabilities(scores):
        module.register_forward_hook(partial(_with_scores, _as_logits))
    if scores.shape[1] != game.cells:
        columns = [name - 1 for name in game.move_names]
        module.register_forward_hook(partial(_with_scores, lambda each: each[..., columns]))
    return module, values is not None


def _with_scores(change: Callable[[Tensor], Tensor], module: Any, boards: Any, output: Any) -> Any:
    """A forward hook that changes the scores, and passes on whatever follows them."""
    return change(output) if isinstance(output, Tensor) else (change(output[0]), *output[1:])


def _as_logits(probabilities: Tensor) -> Tensor:
    """Undo a net's final softmax, since each loss applies its own."""
    return probabilities.clamp_min(1e-30).log()
