"""Policies score moves and players pick one. Masking and tie-breaking are defined here alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipeline.errors import InputError, require
from pipeline.game.boards import Boards, Mask, checked_positions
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
    knows_lines_only: bool = False  # if symmetric, it is equivariant under `line_symmetries` too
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


@runtime_checkable
class HasInputOptions(Protocol):
    """An external policy, which does not state its layout of a board."""

    def alternatives(self) -> Iterator[tuple[dict[str, Any], Policy]]:
        """Each plausible change of its options, and the policy under that change."""
        ...


@runtime_checkable
class PredictsValues(Protocol):
    """A policy that may also give values."""

    def predict(self, boards: Boards) -> Prediction: ...


@runtime_checkable
class SearchesWithNet(Protocol):
    """A search that another policy guides."""

    net: Policy

    def for_proof(self) -> Policy:
        """The same search, with moves that rounding cannot change."""
        ...


@runtime_checkable
class RunsInAProcess(Protocol):
    def restart(self, hash_seed: int) -> None:
        """Go on in a new process, with this `PYTHONHASHSEED`."""
        ...


@runtime_checkable
class HasModule(Protocol):
    def expose_module(self) -> Any:
        """Its `nn.Module`, for a caller that may change it."""
        ...


class PolicyWrapper:
    """The base of a policy that adds something to another one."""

    def __init__(self, policy: Policy) -> None:
        self.policy, self.game = policy, policy.game

    @property
    def traits(self) -> Traits:
        return self.policy.traits

    def scores(self, boards: Boards) -> Scores:
        return self.policy.scores(boards)


def unwrapped(policy: Policy) -> Policy:
    return unwrapped(policy.policy) if isinstance(policy, PolicyWrapper) else policy


def innermost(policy: Policy) -> Policy:
    """The policy inside any wrappers, or the net inside a search."""
    policy = unwrapped(policy)
    return unwrapped(policy.net) if isinstance(policy, SearchesWithNet) else policy


def provenance_of(policy: Policy) -> Provenance:
    """What its file says, unless a caller has changed its weights since."""
    was_changed = getattr(unwrapped(policy), "was_changed", False)
    return Provenance() if was_changed else policy.traits.provenance


def predict(policy: Policy, boards: Boards) -> Prediction:
    """Scores (n, cells), and values (n,) if the policy has any."""
    if isinstance(policy, PredictsValues):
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


def uniform_over(moves: Mask) -> NDArray[np.float64]:
    return normalised(moves)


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


@dataclass(frozen=True)
class PolicyPlayer:
    """A player, as `api.load` gives it.

    Attributes:
        policy: Maps a batch of boards to move scores.
        temperature: At 0 it picks evenly among its top legal moves; above, it samples from their
            softmax at this temperature, or for a search by visits ** (1 / temperature).
    """

    policy: Policy
    temperature: float = 0.0

    def __post_init__(self) -> None:
        require(
            0 <= self.temperature < np.inf,
            f"temperature is {self.temperature}; give 0 (greedy) or a positive number.",
        )

    def scores(self, boards: ArrayLike) -> Scores:
        """Score every move, before the legal-move mask. Higher is better.

        Args:
            boards: An array, tensor or nested list (n, cells), with +1 for the side to move.

        Returns:
            float32 (n, cells); for a player that outputs probabilities, their logarithms.

        Raises:
            InputError: If a board is finished, impossible or of another shape, or the player fails.
        """
        return self.policy.scores(checked_positions(self.policy.game, boards))

    def values(self, boards: ArrayLike) -> NDArray[np.float32]:
        """Give its value head's output.

        Args:
            boards: As for `scores`.

        Returns:
            float32 (n,), from -1 to 1 for the side to move.

        Raises:
            InputError: As `scores` does, or if the player gives no values.
        """
        values = predict(self.policy, checked_positions(self.policy.game, boards))[1]
        if values is None:
            raise InputError("This player gives no values. Train a net with model.value=true.")
        return values

    @property
    def module(self) -> Any:
        """A net's `nn.Module`, and no copy: the player plays with whatever you make of it.

        It maps float boards (n, cells) to scores (n, cells), or to a tuple that begins with the
        scores and the values.

        Raises:
            InputError: If the player is not a torch net.
        """
        net = unwrapped(self.policy)
        if not isinstance(net, HasModule):
            raise InputError("This player is not a torch net, so it has no module.")
        return net.expose_module()

    def probabilities(self, boards: ArrayLike, scores: Scores | None = None) -> NDArray[np.float64]:
        """Give the probability with which it plays each move.

        Args:
            boards: As for `scores`, which has the errors too.
            scores: The result of `scores(boards)`, to save asking again.

        Returns:
            float64 (n, cells), with 0 for an illegal move. Each row sums to 1.
        """
        return self.chances(checked_positions(self.policy.game, boards), scores)

    def chances(self, boards: Boards, scores: Scores | None = None) -> NDArray[np.float64]:
        """`probabilities`, for boards that are known to be positions."""
        scores = self.policy.scores(boards) if scores is None else scores
        if self.temperature:
            return softmax_over_legal(
                self.policy.game, boards, self._logits(scores), self.temperature
            )
        return uniform_over(top_moves(self.policy.game, boards, scores))

    def possible_moves(self, boards: Boards, scores: Scores | None = None) -> Mask:
        """(n, cells): every move that could be played, however seldom."""
        scores = self.policy.scores(boards) if scores is None else scores
        top = top_moves(self.policy.game, boards, scores)  # which refuses NaN
        if self.temperature:
            return self.policy.game.legal_moves(boards) & (self._logits(scores) > -np.inf)
        return top

    def _logits(self, scores: Scores) -> Scores:
        """A search samples as AlphaZero does, by N^(1/T). Part of a visit only breaks a tie."""
        with np.errstate(divide="ignore"):
            return np.log(np.floor(scores)) if self.policy.traits.scale == "visits" else scores

    def moves(
        self, boards: Boards, rng: np.random.Generator, scores: Scores | None = None
    ) -> NDArray[np.intp]:
        """(n,): one drawn move per board."""
        return draw_moves(self.chances(boards, scores), rng)

    def move(self, board: Boards, rng: np.random.Generator) -> int:
        return int(self.moves(board[None], rng)[0])
