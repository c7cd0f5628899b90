"""Any `nn.Module` as a policy."""

from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from pipeline.game.batch_policy import BatchOptions, BatchPolicy
from pipeline.game.boards import Boards
from pipeline.game.identity import standard_game
from pipeline.game.policy import Prediction, Traits
from pipeline.game.rules import Game
from pipeline.nets.torch_state import evaluating


class ModulePolicy(BatchPolicy):
    """Scores with the module's current weights, and leaves its mode and device unchanged."""

    def __init__(
        self, module: nn.Module, game: Game, name: str = "", options: BatchOptions = BatchOptions()
    ) -> None:
        traits = Traits(parameters=parameter_count(module) or None, scale="softmax")
        super().__init__(game, self._forward, name or type(module).__name__, traits, options)
        self.module = module

    def predict(self, boards: Boards) -> Prediction:
        with evaluating(self.module):
            return super().predict(boards)

    def expose_module(self) -> nn.Module:
        return self.module

    def _forward(self, boards: Boards) -> Any:
        return self.module(input_for(self.module, boards))


def game_of(module: nn.Module, chosen: Game | None) -> Game:
    """The chosen game, else the module's own `game`, which must have standard rules, else 3x3k3."""
    own = getattr(module, "game", None)
    default = standard_game(own) if isinstance(own, Game) else Game()
    return chosen or default


def input_for(module: nn.Module, boards: Boards) -> Tensor:
    """The boards on the module's device, in its dtype."""
    floats = (t for t in chain(module.parameters(), module.buffers()) if t.is_floating_point())
    like = next(floats, torch.empty(0, dtype=torch.float32))
    return torch.from_numpy(boards.astype("float32")).to(like.device, like.dtype)


def parameter_count(module: nn.Module) -> int:
    return sum(each.numel() for each in module.parameters() if not nn.parameter.is_lazy(each))
