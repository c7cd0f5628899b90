"""`ttt certify`"""

from argparse import Namespace
from collections.abc import Sequence

from pipeline.commands.flags import Parser, at_least, board_reader, print_result
from pipeline.errors import require
from pipeline.evaluation.certify.certifier import certify
from pipeline.evaluation.certify.checkpoint import WalkCheckpoint
from pipeline.evaluation.certify.plan import BUDGET, Plan, make_plan
from pipeline.game.rules import Game
from pipeline.players.spec import load_player
from pipeline.reporting.text import certificate_text
from pipeline.runtime.progress import note
from pipeline.search.oracle import oracle


def main(arguments: Sequence[str]) -> int:
    parser = Parser(
        "certify",
        "Prove a player unbeatable, or show the shortest game that beats it.",
        players=True,
    )
    parser.add_argument("player", metavar="PLAYER")
    parser.add_argument(
        "--require", choices=["unbeatable", "perfect"], help="exit with 1 unless this is proved"
    )
    parser.add_counting_flags()
    parser.add_argument(
        "--budget",
        type=at_least(1),
        metavar="N",
        help=f"on a game too large for memory, the positions per seat (default: {BUDGET})",
    )
    parser.add_argument(
        "--prove", action="store_true", help="on such a game, walk on to a proof or a lost game"
    )
    parser.add_argument(
        "--start", metavar="BOARD", help="prove it from this position, with the player to move"
    )
    parser.add_argument("--resume", action="store_true", help="also resume a proof of your code")
    parser.add_board_flags()
    parser.add_seed()
    flags = parser.read(arguments)
    require(
        flags.start is None or flags.require != "perfect",
        "Perfect is a claim about the whole game. With --start, give --require unbeatable.",
    )
    if flags.game:
        oracle(flags.game).require_answers()
    player = load_player(flags.player, flags.game, flags.seed)
    plan = _plan(flags, player.policy.game)
    checkpoint = WalkCheckpoint(flags.player, {}, plan, flags.resume)
    certificate = certify(player, plan, checkpoint=checkpoint).certificate
    start = f", from {certificate.start}" if certificate.start else ""
    size = f", {certificate.parameters:,} parameters" if certificate.parameters else ""
    text = f"{flags.player} on {certificate.game}{size}{start}\n{certificate_text(certificate)}"
    print_result(flags, certificate.as_json(), text)
    if flags.require and not getattr(certificate, flags.require):
        note(f"ttt: {flags.player} was not proved {flags.require}.")
        return 1
    return 0


def _plan(flags: Namespace, game: Game) -> Plan:
    start = None
    if flags.start is not None:
        start = board_reader(flags, game).read(flags.start, flags.to_move)
    names = ("sample", "exhaustive", "budget", "prove", "seed")
    return make_plan(game, start=start, **{name: getattr(flags, name) for name in names})
