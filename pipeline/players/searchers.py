"""Searches as policies: minimax, MCTS, and AlphaZero's PUCT (Silver et al., 2018)."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import require, require_range
from pipeline.game.boards import Boards, example_positions
from pipeline.game.lines import MAX_CELLS
from pipeline.game.notation import move_range
from pipeline.game.policy import PlainPolicy, Policy, Scores, Traits, move_probabilities, predict
from pipeline.game.provenance import Provenance
from pipeline.game.rules import Game
from pipeline.players.arguments import PlayerArguments
from pipeline.players.baselines import win_or_block
from pipeline.players.shipped import default_net
from pipeline.runtime.validation import between, build, one_of
from pipeline.search.mcts.puct import search
from pipeline.search.mcts.uct import UctConfig, root_visits
from pipeline.search.oracle import look_ahead, oracle

_COST_PER_MOVE = 0.01  # small enough that no distance outweighs a difference in value
_NO_VALUES = "The net gives no values, so its search learns from finished games alone."


@dataclass(frozen=True)
class MinimaxOptions:
    moves: Annotated[str, one_of("fastest", "optimal")] = "fastest"
    depth: Annotated[int, between(1, MAX_CELLS)] | None = None  # in plies


@dataclass(frozen=True)
class MctsOptions(UctConfig):
    greedy: bool = False  # take a win or a block without searching


class MctsPolicy:
    """Scores are root visits. Each call searches anew, from the next seed of its own stream."""

    traits = Traits(uses_chance=True, scale="visits")

    def __init__(
        self, game: Game, options: MctsOptions, start: Mapping[int, float], seed: int | None
    ) -> None:
        """`start` maps moves, from 1, to starting scores: 1 for a win, 0.5 a draw, 0 a loss."""
        for move, score in start.items():
            require(1 <= move <= len(game.stacks), f"start{move}: {move_range(game).lower()}")
            require_range(f"start{move}", score, -1000, 1000)
        self.game, self.options, self.start = game, options, start
        self.rng = np.random.default_rng(seed)

    def scores(self, boards: Boards, rng: Any = None, trace: Scores | None = None) -> Scores:
        """`trace` is as for `root_visits`."""
        scores = np.zeros(boards.shape, dtype=np.float32)
        if self.options.greedy:
            urgency = win_or_block(self.game, boards)
            scores[:] = (urgency > 0) & (urgency == urgency.max(axis=1, keepdims=True))
        free, seed = ~scores.any(axis=1), int((rng or self.rng).integers(2**63))
        start = {move: 2 * score - 1 for move, score in self.start.items()}
        scores[free] = root_visits(self.game, boards[free], self.options, seed, None, start, trace)
        return scores


def load_minimax(given: PlayerArguments) -> Policy:
    game, options = given.game, build(MinimaxOptions, given.options)
    depth, is_fastest = options.depth, options.moves == "fastest"
    if not depth:
        oracle(game).require_answers()

    def scores(boards: Boards) -> Any:
        exact = look_ahead(game, boards, depth) if depth else oracle(game).moves(boards, is_fastest)
        return exact.values * (1 - _COST_PER_MOVE * (exact.distances - 1) if is_fastest else 1)

    return PlainPolicy(game, scores, Traits(symmetric=True))


def load_mcts(given: PlayerArguments) -> Policy:
    options, start = dict(given.options), {}
    for key in [key for key in options if re.fullmatch(r"start\d{1,3}", key)]:
        score = options.pop(key)
        require(type(score) in (int, float), f"{key} must be a number, not {score!r}.")
        start[int(key.removeprefix("start"))] = score
    return MctsPolicy(given.game, build(MctsOptions, options), start, given.seed)


@dataclass(frozen=True)
class PuctOptions:
    simulations: Annotated[int, between(1, 100_000)] = 100
    exploration: Annotated[float, between(0, 1000)] = 1.25


class PuctPolicy:
    """Scores are root visits. Of equally visited moves, the best valued gets half a visit more."""

    def __init__(self, net: Policy, options: PuctOptions = PuctOptions()) -> None:
        # Only a proof needs answers that rounding cannot change, and they take twice as long.
        self.guide = _in_float64(net) if oracle(net.game).has_table else net
        self.game, self.options = net.game, options
        self.has_values = predict(net, example_positions(net.game))[1] is not None

    @property
    def traits(self) -> Traits:
        """A tie goes to the lowest move, so even a symmetric net's search is not symmetric."""
        traits = replace(
            self.guide.traits, symmetric=False, scale="visits", provenance=Provenance()
        )
        lack = () if self.has_values else (_NO_VALUES,)
        return replace(traits, warnings=traits.warnings + lack)

    def for_proof(self) -> "PuctPolicy":
        """The same search, with moves that rounding cannot change."""
        return PuctPolicy(_in_float64(self.guide), self.options)

    def scores(self, boards: Boards) -> Scores:
        options = (self.options.simulations, self.options.exploration)
        visits, means = search(self.game, boards, self._priors_and_values, *options)
        most = visits == visits.max(axis=1, keepdims=True)
        means = np.where(most, means.round(3), -np.inf)
        best = means == means.max(axis=1, keepdims=True)
        scores: Scores = visits + np.float32(0.5) * (best & (best != most).any(1, keepdims=True))
        return scores

    def _priors_and_values(self, boards: Boards) -> tuple[NDArray[Any], NDArray[Any]]:
        """A net without a value head counts as valuing every position at 0."""
        scores, values = predict(self.guide, boards)
        values = np.zeros(len(boards), dtype=np.float32) if values is None else values
        require(not np.isnan(values).any(), "The net gave a value that is not a number. Repair it.")
        return move_probabilities(self.guide, boards, scores), values.clip(-1, 1)


def load_puct(given: PlayerArguments) -> Policy:
    """Options that the search does not take are passed on to its net."""
    of_net = dict(given.options)
    net = of_net.pop("net", default_net(given.game))
    own = {each.name: of_net.pop(each.name) for each in fields(PuctOptions) if each.name in of_net}
    options = build(PuctOptions, own)
    return PuctPolicy(given.load_inner(net, of_net), options)


def _in_float64(net: Policy) -> Policy:
    """Where it can be had: the same net, whose answers do not change with the batch."""
    return net.in_float64() if hasattr(net, "in_float64") else net
