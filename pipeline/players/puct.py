"""AlphaZero's PUCT search (Silver et al., 2018) as a policy."""

from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import require
from pipeline.game.boards import Boards, example_positions
from pipeline.game.policy import Policy, Scores, Traits, move_probabilities, predict
from pipeline.game.provenance import Provenance
from pipeline.players.arguments import PlayerArguments
from pipeline.players.files import default_net
from pipeline.runtime.validation import between, build
from pipeline.search.mcts.puct import search
from pipeline.search.oracle import oracle

DEFAULT_NET = "pretrained"
_NO_VALUES = "The net gives no values, so its search learns from finished games alone."


@runtime_checkable
class _Refinable(Protocol):
    def in_float64(self) -> Policy:
        """The same policy, with answers that do not change with the batch even by rounding."""
        ...


@dataclass(frozen=True)
class PuctOptions:
    simulations: Annotated[int, between(1, 100_000)] = 100
    exploration: Annotated[float, between(0, 1000)] = 1.25


class PuctPolicy:
    """Scores are root visits. Of equally visited moves, the best valued gets half a visit more."""

    def __init__(self, net: Policy, options: PuctOptions = PuctOptions()) -> None:
        # Only a proof needs answers that rounding cannot change, and they take twice as long.
        self.net, self.game, self.options = net, net.game, options
        if isinstance(net, _Refinable) and oracle(net.game).has_table:
            self.net = net.in_float64()
        self.has_values = predict(net, example_positions(net.game))[1] is not None

    @property
    def traits(self) -> Traits:
        """A tie goes to the lowest move, so even a symmetric net's search is not symmetric."""
        traits = replace(self.net.traits, symmetric=False, scale="visits", provenance=Provenance())
        lack = () if self.has_values else (_NO_VALUES,)
        return replace(traits, warnings=traits.warnings + lack)

    def for_proof(self) -> "PuctPolicy":
        net = self.net.in_float64() if isinstance(self.net, _Refinable) else self.net
        return PuctPolicy(net, self.options)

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
        scores, values = predict(self.net, boards)
        values = np.zeros(len(boards), dtype=np.float32) if values is None else values
        require(not np.isnan(values).any(), "The net gave a value that is not a number. Repair it.")
        return move_probabilities(self.net, boards, scores), values.clip(-1, 1)


def load_puct(given: PlayerArguments) -> Policy:
    """Options that the search does not take are passed on to its net."""
    of_net = dict(given.options)
    net = of_net.pop("net", default_net(given.game))
    own = {each.name: of_net.pop(each.name) for each in fields(PuctOptions) if each.name in of_net}
    options = build(PuctOptions, own)
    return PuctPolicy(given.load_inner(net, of_net), options)
