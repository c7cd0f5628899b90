"""A game as OpenSpiel plays it, with every board that it reaches and that board's exact value."""

from dataclasses import dataclass
from functools import cache

import pyspiel


@dataclass
class Node:
    moves: list  # one way of getting here, as people name moves
    children: dict  # by move: the board's text
    winner: str | None
    outcomes: dict  # by move: (value, moves to the end), with best play
    random_value: float  # for the side to move, if both play at random

    @property
    def outcome(self):
        if not self.children:
            return round(self.random_value), 0
        return max(self.outcomes.values(), key=lambda each: (each[0], -each[0] * each[1]))


def load_peer(game):
    if game.gravity:
        name = f"connect_four(rows={game.rows},columns={game.columns},x_in_row={game.k})"
    else:
        name = f"mnk(m={game.columns},n={game.rows},k={game.k})"
    return pyspiel.load_game(f"misere(game={name})" if game.misere else name)


def text_of(state):
    return "".join(str(state).upper().split())


def state_after(peer, moves):
    state = peer.new_initial_state()
    for move in moves:
        assert move - 1 in state.legal_actions()
        state.apply_action(move - 1)
    return state


def winner_of(state):
    return {1: "X", -1: "O", 0: None}[state.returns()[0]]


@cache
def tree(game):
    nodes = {}

    def visit(state):
        if (text := text_of(state)) not in nodes:
            children = {a + 1: visit(state.child(a)) for a in state.legal_actions()}
            after = {move: nodes[child] for move, child in children.items()}
            outcomes = {move: (-n.outcome[0], n.outcome[1] + 1) for move, n in after.items()}
            ended = state.returns()[len(state.history()) % 2]
            chance = -sum(n.random_value for n in after.values()) / len(after) if after else ended
            moves = [action + 1 for action in state.history()]
            nodes[text] = Node(moves, children, winner_of(state), outcomes, chance)
        return text

    visit(load_peer(game).new_initial_state())
    return nodes


def open_nodes(game):
    return {text: node for text, node in tree(game).items() if node.children}
