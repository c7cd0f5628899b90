"""A policy scores moves. Masking and ties are defined here alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import InputError
from pipeline.game.boards import Boards, Mask
from pipeline.game.provenance import Provenance
from pipeline.game.rules import Game

Scores = NDArray[np.float32]
Values = NDArray[np.float32]
Prediction = tuple[Scores, Values | None]

# Scores this close, relative to the best, are tied: rounding could put either on top.
TIE = 1e-4


class NotFiniteError(InputError):
    """A policy's best score on some board is NaN or infinite."""


@dataclass(frozen=True)
class Traits:
    """What evaluation and certification may assume about a policy."""

    symmetric: bool = False  # equivariant, so one position per symmetry class suffices
    knows_lines_only: bool = False  # if symmetric, it is equivariant under `Game.line_group` too
    knows_live_lines_only: bool = False  # if symmetric, it is the same for equal `live_keys`
    uses_chance: bool = False  # stochastic: the same board may get other scores
    parameters: int | None = None
    # What a score is: a `value`, `visits`, 1 for a bot's `move`, or the logit of a `softmax`, of a
    # `sigmoid`, or of a move's expected points (`move_values`).
    scale: str = "value"
    provenance: Provenance = Provenance()  # of a net of the pipeline
    is_external: bool = False  # a user's code, whose scores may depend on more than the board
    is_sequential: bool = False  # it is asked one board at a time, whatever the batch
    assumptions: tuple[str, ...] = ()  # the conventions assumed for an external file or function
    warnings: tuple[str, ...] = ()  # for the user, wherever it is graded

    @property
    def shows_values(self) -> bool:
        """Whether its scores are displayed as values, and not as probabilities."""
        return self.scale in ("value", "move_values")


class Policy(Protocol):
    """A batch of positions in, a batch of move scores out. Higher is better."""

    @property
    def game(self) -> Game: ...

    @property
    def traits(self) -> Traits: ...

    def scores(self, boards: Boards) -> Scores:
        """(n, cells). Minus infinity rules a move out, and illegal moves are never played."""
        ...


class PlainPolicy(NamedTuple):
    game: Game
    function: Callable[[Boards], Any]
    traits: Traits = Traits()

    def scores(self, boards: Boards) -> Scores:
        return np.asarray(self.function(boards), dtype=np.float32).reshape(boards.shape)


class Predictor(ABC):
    """The base of a policy that may also give values."""

    @abstractmethod
    def predict(self, boards: Boards) -> Prediction: ...

    def scores(self, boards: Boards) -> Scores:
        return self.predict(boards)[0]


class PolicyWrapper:
    """The base of a policy that changes what another one gives."""

    def __init__(self, policy: Policy) -> None:
        self.policy, self.game = policy, policy.game

    @property
    def traits(self) -> Traits:
        return self.policy.traits


def unwrapped(policy: Policy) -> Policy:
    return unwrapped(policy.policy) if isinstance(policy, PolicyWrapper) else policy


def innermost(policy: Policy) -> Policy:
    """The policy inside any wrappers, or the net that is the `guide` of a search."""
    policy = unwrapped(policy)
    return unwrapped(getattr(policy, "guide", policy))


def provenance_of(policy: Policy) -> Provenance:
    """What its file says, unless a caller has changed its weights since."""
    was_changed = getattr(unwrapped(policy), "was_changed", False)
    return Provenance() if was_changed else policy.traits.provenance


def predict(policy: Policy, boards: Boards) -> Prediction:
    """Scores (n, cells), and values (n,) if the policy has any."""
    if isinstance(policy, Predictor):
        return policy.predict(boards)
    return policy.scores(boards), None


def mask_scores(game: Game, boards: Boards, scores: Scores) -> Scores:
    return np.where(game.legal_moves(boards), scores, np.float32(-np.inf))


def top_moves(game: Game, boards: Boards, scores: Scores, tie: float = TIE) -> Mask:
    """(n, cells): the legal moves whose score is the best or tied with it."""
    legal = mask_scores(game, boards, scores)
    best = _best(legal)
    top: Mask = legal >= best - tie * np.maximum(1, np.abs(best))
    return top


def margins(game: Game, boards: Boards, scores: Scores, right: Mask) -> Scores:
    """(n,): the best score of a `right` move, less the best of any other legal move."""
    legal = mask_scores(game, boards, scores)
    best_right, best_wrong = (np.where(m, legal, -np.inf).max(axis=1) for m in (right, ~right))
    margin: Scores = best_right - best_wrong
    return margin


def _best(legal: NDArray[Any]) -> NDArray[Any]:
    best: NDArray[Any] = legal.max(axis=1, keepdims=True)
    if not np.isfinite(best).all():
        raise NotFiniteError(
            "The player gave a move a score that is not a finite number. Retrain or repair it."
        )
    return best


def normalised(weights: NDArray[Any]) -> NDArray[np.float64]:
    """Scale each row to sum to 1."""
    return np.asarray(weights / weights.sum(axis=1, keepdims=True, dtype=np.float64))


def draw_moves(weights: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.intp]:
    cumulative = weights.cumsum(axis=1)
    drawn = rng.random((len(weights), 1)) * cumulative[:, -1:]
    moves: NDArray[np.intp] = (cumulative > drawn).argmax(axis=1)
    return moves


def softmax_over_legal(
    game: Game, boards: Boards, scores: Scores, temperature: float
) -> NDArray[np.float64]:
    legal = mask_scores(game, boards, scores).astype(np.float64)
    return normalised(np.exp((legal - _best(legal)) / temperature))


def move_probabilities(policy: Policy, boards: Boards, scores: Scores) -> NDArray[np.float64]:
    """(n, cells): any policy's scores as probabilities over the legal moves."""
    if policy.traits.scale in ("visits", "move"):
        return normalised(np.floor(scores))
    logits = -np.logaddexp(0, -scores) if policy.traits.scale == "sigmoid" else scores
    return softmax_over_legal(policy.game, boards, logits, 1.0)


def display_scores(policy: Policy, boards: Boards, scores: Scores) -> NDArray[np.float64]:
    """Scores for display: values, or probabilities over the legal moves."""
    if not policy.traits.shows_values:
        return move_probabilities(policy, boards, scores)
    return (np.tanh(scores / 2) if policy.traits.scale == "move_values" else scores).astype(float)


def is_right(values: Values, exact: NDArray[np.int8]) -> NDArray[np.bool_]:
    """A value is right if the exact one is the nearest of -1, 0 and 1."""
    right: NDArray[np.bool_] = np.abs(values.clip(-1, 1) - exact) < 0.5
    return right
