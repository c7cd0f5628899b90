"""A player's value estimates: from -1 to 1, for the side to move."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from pipeline.game.boards import Boards, lengths
from pipeline.game.policy import Policy, PolicyWrapper, Prediction, Values, predict
from pipeline.runtime.validation import between, one_of


def is_right(values: Values, exact: NDArray[np.int8]) -> NDArray[np.bool_]:
    """A value is right if the exact one is the nearest of -1, 0 and 1."""
    right: NDArray[np.bool_] = np.abs(values.clip(-1, 1) - exact) < 0.5
    return right


@dataclass(frozen=True)
class ValueConvention:
    """Whose side an external player's values are for, and their range."""

    value_for: Annotated[str, one_of("mover", "x")] = "mover"
    value_of_loss: Annotated[int, between(-1, 0)] = -1  # a win is 1

    def read(self, boards: Boards, values: Values) -> Values:
        signed = values if self.value_of_loss else 2 * values - 1
        is_negated = (lengths(boards) % 2 == 1) & (self.value_for == "x")
        return np.where(is_negated, -signed, signed)


class RescaledValues(PolicyWrapper):
    """Wraps a policy, and converts its values to -1 to 1 for the side to move."""

    def __init__(self, policy: Policy, convention: ValueConvention) -> None:
        super().__init__(policy)
        self.convention = convention

    def predict(self, boards: Boards) -> Prediction:
        scores, values = predict(self.policy, boards)
        return scores, None if values is None else self.convention.read(boards, values)
