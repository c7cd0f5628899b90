"""Each learner's options. The defaults are those of the write-up that it comes from."""

from dataclasses import dataclass

from pipeline.errors import require_choice, require_range

MAX_GAMES = 10_000_000


@dataclass(frozen=True)
class LearnerOptions:
    games: int = 10_000
    alpha: float = 0.2  # the learning rate
    epsilon: float = 0.1  # of epsilon-greedy exploration

    def __post_init__(self) -> None:
        require_range("games", self.games, 0, MAX_GAMES)
        require_range("alpha", self.alpha, 0, 1)
        require_range("epsilon", self.epsilon, 0, 1)


@dataclass(frozen=True)
class TdOptions(LearnerOptions):
    epsilon: float = 0.3  # at the first game; it decays linearly to `final_epsilon`
    final_epsilon: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("final_epsilon", self.final_epsilon, 0, 1)


@dataclass(frozen=True)
class QOptions(LearnerOptions):
    gamma: float = 0.9
    draw: float = 0.5  # the reward for a draw; a win gives 1 and a loss -1
    rule: str = "textbook"
    states: str = "boards"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("gamma", self.gamma, 0, 1)
        require_range("draw", self.draw, -1, 1)
        require_choice("rule", self.rule, ("textbook", "sweep"))
        require_choice("states", self.states, ("boards", "moves"))


@dataclass(frozen=True)
class LogisticOptions(LearnerOptions):
    games: int = 1000
    alpha: float = 1.0
    epsilon: float = 0.3
    steps: int = 20  # of gradient descent after each won game
    memory: int = 500  # the size of the replay buffer of winners' moves

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("steps", self.steps, 1, 100_000)
        require_range("memory", self.memory, 1, 1_000_000)
