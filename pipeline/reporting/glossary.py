"""The name and the meaning of each metric, for text and pages alike."""

from collections.abc import Iterable

_MEANINGS = {
    "positions": "legal boards that are not finished",
    "optimal": "how often the top move keeps the position's exact value: win, draw or loss",
    "regret": "the position's value less that of the top move, on average, where a win is 1, a "
    "draw 0 and a loss -1",
    "mistakes": "positions in which a top move gives away a win or a draw",
    "expected_mistakes": "how many it can expect to make if it is asked once in each position. "
    "Ties and noise put that below mistakes",
    "decisive_positions": "positions in which some legal move is a mistake",
    "optimal_decisive": "optimal, counted only where some legal move is a mistake",
    "agreement_decisive": "top-move accuracy within the last tolerance, counted only where some "
    "legal move falls outside it",
    "agreement": "how often the top move is the move of one of your rows. A board counts as often "
    "as it occurs",
    "best_agreement": "the most agreement that any player of one move per board could have",
    "fastest": "how often the top move also wins soonest, or loses latest. A net is not trained "
    "for this unless labels.moves=fastest",
    "immediate_wins": "positions in which one move wins at once",
    "missed_wins": "positions in which it passes up a win in one. That is no mistake if its move "
    "still wins by force",
    "strict": "how often the top move is the first of the label's top cells. Equally good moves "
    "count as wrong, so even a perfect net scores low",
    "illegal_top": "how often the highest raw score is on a cell that cannot be played. That is "
    "harmless, since such cells are masked in play and in every other metric",
    "value_accuracy": "how often its value, rounded to a win, a draw or a loss, is the exact one",
    "wrong_values": "positions in which it is not",
    "failure_chance": "how often an opponent that knows how it plays gets a better result than "
    "best play allows, when the player moves first and when it moves second",
    "exploitability": "what an opponent that knows how it plays gains per game over best play, "
    "where a win is 1, a draw 0 and a loss -1. It is 0 for an unbeatable player",
    "certificate": "a proof that it always gets the game's value, which is the result of best play "
    "by both sides, or else a game in which it does not",
    "logged": "the moves of your own rows, graded as a player's are",
    "game": "over the whole game, and not over your data alone",
    "wrong_top": "positions in which a top move of the label is a mistake",
    "pile": "where several moves are optimal, the largest one's fraction of their probability",
    "even_pile": "what that fraction would be if they were treated alike",
}
_BY_TOLERANCE = {
    "accuracy_": "top-move accuracy: how often the top move's label is above zero and {} of the "
    "top label",
    "rejects_optimal_": "positions with an optimal move whose label is zero or not {} of the top",
    "accepts_mistake_": "positions with a mistake whose label is above zero and {} of the top",
}
_TITLES = {
    "failure_chance": "fails first, fails second",
    "optimal_decisive": "optimal if decisive",
    "agreement_decisive": "agreement if decisive",
    "missed_wins": "wins in one passed up",
}

# Per kind of mistake: its name, and what it means.
MISTAKES = {
    "threw_away_win": ("threw away a win in one", "It could win at once, and gave the win up."),
    "failed_to_block": ("failed to block", "The opponent can now win at once."),
    "opened_win": ("opened a winning cell", "The opponent now wins at once, in the cell above."),
    "completed_line": ("completed a line", "It lost at once, with a better move to make."),
    "ran_out_of_moves": ("ran out of safe moves", "After the right reply, every move loses."),
    "allowed_fork": ("allowed a fork", "The opponent can now make two threats with one move."),
    "missed_fork": ("missed a fork", "It could make two threats at once, and gave the win up."),
    "deeper": ("deeper", "The win that it gave away, or the loss that it allowed, takes longer."),
    "disagreement": ("disagreed with the label", "Its top move is not within the tolerance."),
}


def title(name: str) -> str:
    for prefix in _BY_TOLERANCE:
        if name.startswith(prefix):
            tolerance = name.removeprefix(prefix).replace("by_length", "each length's tolerance")
            return f"{prefix.replace('_', ' ')}within {tolerance}"
    return _TITLES.get(name, name.replace("_", " "))


def meaning(name: str) -> str:
    for prefix, text in _BY_TOLERANCE.items():
        if name.startswith(prefix):
            return text.format(f"within {title(name).partition('within ')[2]}")
    return _MEANINGS.get(name, "")


def terms(names: Iterable[str]) -> list[tuple[str, str]]:
    return [(title(name), meaning(name)) for name in names]
