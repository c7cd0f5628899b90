"""`ttt certify`"""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

from pipeline.commands.flags import Parser, at_least, board_reader, print_result
from pipeline.evaluation.certify.certifier import BUDGET, Scope, certify_with_metrics
from pipeline.evaluation.certify.checkpoint import WalkCheckpoint
from pipeline.game.rules import Game
from pipeline.players.spec import load_player
from pipeline.reporting.text import certificate_text
from pipeline.runtime.inputs import Reuse, code_digest, files_digest, files_of, fingerprint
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
    if flags.game:
        oracle(flags.game).require_answers()
    player = load_player(flags.player, flags.game, flags.seed)
    certificate = certify_with_metrics(player, _scope(flags, player.policy.game)).certificate
    start = f", from {certificate.start}" if certificate.start else ""
    size = f", {certificate.parameters:,} parameters" if certificate.parameters else ""
    text = f"{flags.player} on {certificate.game}{size}{start}\n{certificate_text(certificate)}"
    print_result(flags, certificate.as_json(), text)
    if flags.require and not getattr(certificate, flags.require):
        note(f"ttt: {flags.player} was not proved {flags.require}.")
        return 1
    return 0


def _scope(flags: Namespace, game: Game) -> Scope:
    start = (
        None if flags.start is None else board_reader(flags, game).read(flags.start, flags.to_move)
    )
    scope = Scope(flags.sample, flags.exhaustive, flags.seed)
    scope = scope.with_options(flags.budget, flags.prove, start)
    if not scope.prove:
        return scope
    player = [flags.player, files_digest(files_of(flags.player)), flags.seed]
    identity = fingerprint(*player, str(game), start, code_digest())
    checkpoint, reuse = WalkCheckpoint(identity), Reuse(resume=flags.resume)
    if not reuse.allows(flags.player):
        checkpoint.remove()
    return replace(scope, checkpoint=checkpoint)
