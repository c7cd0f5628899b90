"""Each learner's options. The defaults are those of the write-up that it comes from."""

from dataclasses import dataclass
from typing import Annotated

from pipeline.runtime.validation import Count, Fraction, between, one_of

MAX_GAMES = 10_000_000


@dataclass(frozen=True)
class LearnerOptions:
    games: Annotated[int, between(0, MAX_GAMES)] = 10_000
    alpha: Fraction = 0.2  # the learning rate
    epsilon: Fraction = 0.1  # of epsilon-greedy exploration


@dataclass(frozen=True)
class TdOptions(LearnerOptions):
    epsilon: Fraction = 0.3  # at the first game; it decays linearly to `final_epsilon`
    final_epsilon: Fraction = 0.0


@dataclass(frozen=True)
class QOptions(LearnerOptions):
    gamma: Fraction = 0.9
    draw: Annotated[float, between(-1, 1)] = (
        0.5  # the reward for a draw; a win gives 1 and a loss -1
    )
    rule: Annotated[str, one_of("textbook", "sweep")] = "textbook"
    states: Annotated[str, one_of("boards", "moves")] = "boards"


@dataclass(frozen=True)
class LogisticOptions(LearnerOptions):
    games: Annotated[int, between(0, MAX_GAMES)] = 1000
    alpha: Fraction = 1.0
    epsilon: Fraction = 0.3
    steps: Annotated[int, between(1, 100_000)] = 20  # of gradient descent after each won game
    memory: Count = 500  # the size of the replay buffer of winners' moves
