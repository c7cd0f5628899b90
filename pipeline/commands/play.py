"""`ttt play`"""

from collections.abc import Sequence

import numpy as np

from pipeline.commands.flags import Parser, start_board
from pipeline.errors import require
from pipeline.game.rules import Game
from pipeline.players.shipped import default_net
from pipeline.players.spec import HUMAN, load_players, moves_first
from pipeline.reading.legality import opening
from pipeline.ui.terminal import Seat, TerminalGame


def main(arguments: Sequence[str]) -> int:
    parser = Parser("play", "Play in the terminal.", players=True, json=False)
    players = "your opponent; or X and then O, where `human` is a person"
    parser.add_argument("players", nargs="*", metavar="PLAYER", help=players)
    parser.add_argument("--start", metavar="BOARD", help="begin from this position")
    parser.add_board_flags(side="--first")
    parser.add_seed(default=None)
    flags = parser.read(arguments)
    require(len(flags.players) <= 2, "A game has two players. Name at most two.")
    names = [HUMAN, *(flags.players or [default_net(flags.game or Game())])][-2:]
    rng = np.random.default_rng(flags.seed)
    machines = load_players([n for n in names if n != HUMAN], flags.game, int(rng.integers(2**31)))
    game = machines[0].policy.game if machines else flags.game or Game()
    seats = [Seat(name, None if name == HUMAN else machines.pop(0)) for name in names]
    first = "O" if moves_first(names[1]) and not moves_first(names[0]) else "X"
    start = start_board(flags, game, flags.first) or opening(game, flags.first or first)
    start.position()  # refuses a finished board
    try:
        TerminalGame(game, dict(zip("XO", seats, strict=True)), start, rng).run()
    except KeyboardInterrupt:
        print()
        raise
    return 0
