"""The arguments that every player's loader receives."""

from collections.abc import Callable
from dataclasses import dataclass
from os.path import expanduser
from pathlib import Path
from typing import Any

from pipeline.errors import require
from pipeline.game.policy import Policy
from pipeline.game.rules import Game


@dataclass(frozen=True)
class PlayerArguments:
    name: str  # the spec without its options
    options: dict[str, Any]  # those of this kind of player
    chosen_game: Game | None  # a file plays its own game if none was chosen
    seed: int
    load_inner: Callable[[Any, dict[str, Any]], Policy]  # loads a player that this wraps

    @property
    def game(self) -> Game:
        return self.chosen_game or Game()

    @property
    def path(self) -> Path:
        return Path(expanduser(self.name))

    def require_no_options(self) -> None:
        unknown = ", ".join(self.options)
        require(not unknown, f"{self.name} has no option {unknown}. It takes temperature.")
