import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from pipeline.evaluation.certificate import certify
from pipeline.files import file_digest
from pipeline.game.policy import top_moves
from pipeline.game.rules import Game
from pipeline.nets.file import save_net
from pipeline.nets.models import build_net
from pipeline.players.spec import load_player
from tests.naive import NAIVE, Naive, as_boards
from tests.support import ARCHITECTURES, REPO

SCRIPT = """
import { readFileSync } from "node:fs";
import { move } from "./out/policy.mjs";
console.log(JSON.stringify(JSON.parse(readFileSync(0)).map((board) => move(board))));
"""


@pytest.mark.parametrize(
    ("source", "game"),
    [
        *((a, Game()) for a in ARCHITECTURES),
        (ARCHITECTURES[2], Game(2, 4, 3)),
        ("logistic:games=50", Game()),
    ],
)
def test_both_exports_choose_the_originals_move_everywhere(source, game, ttt):
    if not isinstance(source, str):
        save_net(build_net(game, source, 5), Path("net.safetensors"))
        source = "net.safetensors"
    assert ttt("export", source, "--out", "out").err == ""
    assert sorted(p.name for p in Path("out").iterdir()) == [
        "certificate.json",
        "example.html",
        "policy.mjs",
        "policy.onnx",
    ]
    texts = (NAIVE if game == Game() else Naive(2, 4, 3)).positions()
    boards, player = as_boards(texts), load_player(source)
    top, rows = top_moves(boards, player.policy.scores(boards)), np.arange(len(texts))

    model = Path("out/policy.onnx").read_bytes()
    assert str(REPO).encode() not in model
    session = onnxruntime.InferenceSession(model)
    for count in (1, len(boards)):
        scores, moves = session.run(None, {"board": boards[:count].astype(np.float32)})
        assert top[rows[:count], moves - 1].all() and np.array_equal(
            scores.argmax(axis=1) + 1, moves
        )
    written, original = json.loads(Path("out/certificate.json").read_text()), certify(player)
    assert written["sha256"] == file_digest(Path("out/policy.onnx"))
    assert written["mistakes"] == pytest.approx(original.mistakes, abs=8)
    assert ttt("certify", "out/policy.onnx", "--json").json["unbeatable"] == original.unbeatable

    if not shutil.which("node"):
        pytest.skip("Node is not installed, so the JavaScript module was not run")
    output = subprocess.check_output(
        ["node", "--input-type=module", "-e", SCRIPT], input=json.dumps(texts), text=True
    )
    assert top[rows, np.array(json.loads(output)) - 1].all()
    assert written["javascript"]["mistakes"] == pytest.approx(original.mistakes, abs=8)
