"""`ttt certify`"""

from collections.abc import Sequence

from pipeline.commands.flags import Parser, at_least, print_result, start_board
from pipeline.errors import require
from pipeline.evaluation.certify.certifier import certify
from pipeline.evaluation.certify.checkpoint import WalkCheckpoint
from pipeline.evaluation.certify.plan import BUDGET, make_plan
from pipeline.players.spec import load_player
from pipeline.reporting.text import certificate_text
from pipeline.runtime.progress import note
from pipeline.search.oracle import oracle


def main(arguments: Sequence[str]) -> int:
    summary = "Prove a player unbeatable, or show the shortest game that beats it."
    parser = Parser("certify", summary, players=True)
    add = parser.add_argument
    add("player", metavar="PLAYER")
    add("--require", choices=["unbeatable", "perfect"], help="exit with 1 unless this is proved")
    parser.add_counting_flags()
    budget = f"on a game too large for memory, the positions per seat (default: {BUDGET})"
    add("--budget", type=at_least(1), metavar="N", help=budget)
    add("--prove", action="store_true", help="on such a game, walk on to a proof or a lost game")
    add("--start", metavar="BOARD", help="prove it from this position, with the player to move")
    add("--resume", action="store_true", help="also resume a proof of your code")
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
    game, names = player.policy.game, ("sample", "exhaustive", "budget", "prove", "seed")
    options = {name: getattr(flags, name) for name in names}
    plan = make_plan(game, start=start_board(flags, game, flags.to_move), **options)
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
