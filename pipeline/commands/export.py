"""`ttt export`"""

from collections.abc import Sequence
from pathlib import Path

from pipeline.commands.flags import Parser
from pipeline.exporting.export import CERTIFICATE, MODULE, ONNX, PAGE, export_player
from pipeline.players.spec import load_player


def main(arguments: Sequence[str]) -> int:
    parser = Parser("export", "Write a net as ONNX and JavaScript, and certify both.", json=False)
    add = parser.add_argument
    add("player", metavar="PLAYER", help="pretrained, logistic, or a net's file")
    add("--out", type=Path, required=True, metavar="DIR")
    add("--prove", action="store_true", help="on a game without a table, walk the written files")
    flags = parser.read(arguments)
    player, name = load_player(flags.player, flags.game), Path(flags.player).name
    verdicts = export_player(player, name, flags.out, flags.prove)
    for subject, verdict in verdicts.items():
        print(f"{subject}: {verdict}")
    written = [ONNX, MODULE, PAGE, CERTIFICATE] if MODULE in verdicts else [ONNX, CERTIFICATE]
    if MODULE not in verdicts:
        print(f"This kind of net has no JavaScript. In a browser, run {ONNX} with onnxruntime-web.")
    print(f"Wrote {', '.join(written)} to {flags.out}")
    return 0
