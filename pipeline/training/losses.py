"""Losses. Each maps scores, a mask of illegal moves and labels, all (n, cells), to (n,)."""

from collections.abc import Callable
from functools import partial

from torch import Tensor
from torch.nn.functional import softplus

from pipeline.runtime.usercode import Target

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]

# Finite, so that a masked cell times its label of zero is zero rather than NaN.
_MASKED = -1e9
_RANKING_WEIGHT = 0.1
_OUTCOME_WEIGHT = 1.0
_HINGE_WEIGHT = 0.3


def cross_entropy(scores: Tensor, illegal: Tensor, labels: Tensor) -> Tensor:
    """Match the label with a softmax over the legal moves."""
    return -(labels * scores.masked_fill(illegal, _MASKED).log_softmax(1)).sum(1)


def optimal_set(scores: Tensor, illegal: Tensor, labels: Tensor) -> Tensor:
    """Reward the total probability on the label's top moves, however it is shared among them."""
    is_top = labels >= labels.amax(1, keepdim=True)
    log_probabilities = scores.masked_fill(illegal, _MASKED).log_softmax(1)
    return -log_probabilities.masked_fill(~is_top, _MASKED).logsumexp(1)


def ranking(scores: Tensor, illegal: Tensor, labels: Tensor) -> Tensor:
    """`optimal_set`, plus a smaller push for every top move to outscore every other legal move.

    Unlike cross-entropy it does not push the top moves towards equal scores.
    """
    is_top = labels >= labels.amax(1, keepdim=True)
    best_wrong = scores.masked_fill(is_top | illegal, _MASKED).logsumexp(1)
    worst_right = -(-scores).masked_fill(~is_top, _MASKED).logsumexp(1)
    overlap = softplus(best_wrong - worst_right)
    return optimal_set(scores, illegal, labels) + _RANKING_WEIGHT * overlap


def margin(scores: Tensor, illegal: Tensor, labels: Tensor) -> Tensor:
    """Reward the probability on each move, weighted by its label. A label of 1 + m counts as 1, and
    adds a hinge until such a move leads all others by m."""
    log_weights = labels.clamp(max=1).log().clamp(min=_MASKED)
    log_probabilities = scores.masked_fill(illegal, _MASKED).log_softmax(1)
    is_chosen = labels > 1
    chosen = scores.masked_fill(~is_chosen, _MASKED).amax(1)
    others = scores.masked_fill(is_chosen | illegal, _MASKED).amax(1)
    shortfall = (labels.amax(1) - 1 - (chosen - others)).relu() * is_chosen.any(1)
    return _HINGE_WEIGHT * shortfall - (log_probabilities + log_weights).logsumexp(1)


def mse(scores: Tensor, illegal: Tensor, labels: Tensor) -> Tensor:
    """As in SL-TicTacToe-NN: independent sigmoids against the label, with no mask."""
    return (scores.sigmoid() - labels).square().mean(1)


def move_values(scores: Tensor, illegal: Tensor, labels: Tensor) -> Tensor:
    """searchless_chess's target: each legal move's expected points, through its own sigmoid.

    Here the labels are the moves' values, from -1 to 1.
    """
    losses = softplus(scores) - scores * (labels + 1) / 2
    return losses.masked_fill(illegal, 0).sum(1) / (~illegal).sum(1)


def value_loss(values: Tensor, exact: Tensor) -> Tensor:
    """The squared error, unless it overshoots a win or a loss. It is added to any of the others."""
    return (values - exact).square().masked_fill(values * exact > 1, 0)


def outcome_loss(logits: Tensor, illegal: Tensor, exact: Tensor) -> Tensor:
    """Cross-entropy on whether each legal move loses, draws or wins: logits are (n, cells, 3)."""
    outcomes = (exact + 1).clamp(min=0).long().unsqueeze(2)
    losses = logits.logsumexp(2) - logits.gather(2, outcomes).squeeze(2)
    return _OUTCOME_WEIGHT * losses.masked_fill(illegal, 0).sum(1) / (~illegal).sum(1)


def make_loss(chosen: str | Target) -> Loss:
    """A built-in loss; or a user's, where the keys go to a class's constructor or to a function."""
    if isinstance(chosen, str):
        built_in = (cross_entropy, optimal_set, ranking, margin, mse, move_values)
        return next(loss for loss in built_in if loss.__name__ == chosen)
    found = chosen.resolve()
    return found(**chosen.options) if isinstance(found, type) else partial(found, **chosen.options)
