"""`ttt certify`"""

from collections.abc import Sequence

from pipeline.commands.flags import Parser, at_least, print_result
from pipeline.evaluation.certify.certificate import BUDGET, certify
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
        default=BUDGET,
        metavar="N",
        help="on a game too large for memory, the positions per seat (default: %(default)s)",
    )
    parser.add_seed()
    flags = parser.read(arguments)
    if flags.game:
        oracle(flags.game).require_answers()
    player = load_player(flags.player, flags.game, flags.seed)
    certificate = certify(
        player, flags.sample, seed=flags.seed, exhaustive=flags.exhaustive, budget=flags.budget
    )
    size = f", {certificate.parameters:,} parameters" if certificate.parameters else ""
    text = f"{flags.player} on {certificate.game}{size}\n{certificate_text(certificate)}"
    print_result(flags, certificate.as_json(), text)
    if flags.require and not getattr(certificate, flags.require):
        note(f"ttt: {flags.player} was not proved {flags.require}.")
        return 1
    return 0
