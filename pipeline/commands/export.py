"""`ttt export`"""

from collections.abc import Sequence
from pathlib import Path

from pipeline.commands.flags import Parser
from pipeline.exporting.export import (
    CERTIFICATE,
    MODULE,
    ONNX,
    PAGE,
    export_player,
    why_uncertified,
)
from pipeline.players.spec import load_player
from pipeline.reporting.text import explain


def main(arguments: Sequence[str]) -> int:
    parser = Parser(
        "export", "Write a net as ONNX and as JavaScript, and certify both.", json=False
    )
    parser.add_argument("player", metavar="PLAYER", help="pretrained, logistic, or a net's file")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    flags = parser.read(arguments)
    certificates = export_player(load_player(flags.player, flags.game), flags.out)
    lacking = why_uncertified(certificates[ONNX])
    for name, certificate in certificates.items():
        verdict = " ".join(explain(certificate)) if certificate else f"Not certified: {lacking}."
        print(f"{name}: {verdict}")
    written = [ONNX, MODULE, PAGE, CERTIFICATE] if MODULE in certificates else [ONNX, CERTIFICATE]
    if MODULE not in certificates:
        print(
            "No JavaScript: only logistic, mlp, cnn, line, live and graph nets have it. "
            f"In a browser, run {ONNX} with onnxruntime-web."
        )
    print(f"Wrote {', '.join(written)} to {flags.out}")
    return 0
