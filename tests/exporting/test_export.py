import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from pipeline import api
from pipeline.api import Game
from pipeline.game.policy import top_moves
from pipeline.nets.architecture import Architecture
from pipeline.nets.file import save_net
from pipeline.nets.net import build_net
from pipeline.runtime.files import file_digest
from tests.naive import NAIVE, Naive, as_boards
from tests.support import ARCHITECTURES, GRAPH, LIVE, REPO, WITH_JAVASCRIPT, read, without_tables

SCRIPT = """
import { readFileSync } from "node:fs";
import { move } from "./out/policy.mjs";
console.log(JSON.stringify(JSON.parse(readFileSync(0)).map((board) => move(board))));
"""


@pytest.mark.parametrize(
    ("source", "game"),
    [
        *((a, Game()) for a in WITH_JAVASCRIPT[:3]),
        *(
            pytest.param(a, Game(), marks=pytest.mark.slow)
            for a in (*WITH_JAVASCRIPT[3:], LIVE, GRAPH)
        ),
        (ARCHITECTURES[2], Game(2, 4, 3)),
        ("logistic:games=50", Game()),
    ],
)
def test_both_exports_choose_the_originals_move_everywhere(source, game, ttt):
    if not isinstance(source, str):
        net = build_net(game, source, 5)
        if source is GRAPH:  # its positional embeddings start equal, and `room` at zero
            net.module.room.data += net.module.embed.weight.data[:, 0]
            net.module.embed.weight.data += net.module.embed.weight.data.flip(1)
        save_net(net, Path("net.safetensors"))
        source = "net.safetensors"
    assert ttt("export", source, "--out", "out").err == ""
    assert sorted(p.name for p in Path("out").iterdir()) == [
        "certificate.json",
        "example.html",
        "policy.mjs",
        "policy.onnx",
    ]
    texts = (NAIVE if game == Game() else Naive(2, 4, 3)).positions()
    boards, player = as_boards(texts), api.load(source)
    top, rows = (
        top_moves(player.policy.game, boards, player.policy.scores(boards)),
        np.arange(len(texts)),
    )

    model = Path("out/policy.onnx").read_bytes()
    assert str(REPO).encode() not in model
    session = onnxruntime.InferenceSession(model)
    for count in (1, len(boards)):
        scores, moves = session.run(None, {"board": boards[:count].astype(np.float32)})
        assert top[rows[:count], moves - 1].all() and np.array_equal(
            scores.argmax(axis=1) + 1, moves
        )
    written, original = json.loads(Path("out/certificate.json").read_text()), api.certify(player)
    assert written["sha256"] == file_digest(Path("out/policy.onnx"))
    assert written["mistakes"] == pytest.approx(original.mistakes, abs=8)
    assert written["walked"] >= original.walked and written["positions"] == len(texts)
    assert ttt("certify", "out/policy.onnx", "--json").json["unbeatable"] == original.unbeatable

    if not shutil.which("node"):
        pytest.skip("Node is not installed, so the JavaScript module was not run")
    output = subprocess.check_output(
        ["node", "--input-type=module", "-e", SCRIPT], input=json.dumps(texts), text=True
    )
    assert top[rows, np.array(json.loads(output)) - 1].all()
    assert written["javascript"]["mistakes"] == pytest.approx(original.mistakes, abs=8)


@pytest.mark.slow
def test_too_long_a_walk_is_not_repeated_under_node(ttt, monkeypatch):
    monkeypatch.setattr("pipeline.exporting.export._MOST_WALKED_UNDER_NODE", 10)
    monkeypatch.setattr("pipeline.evaluation.certify.plan.sample_size", lambda *_, **__: 20)
    assert "Node" in ttt("export", "pretrained", "--out", "out").out
    written = read("out/certificate.json")
    assert written["unbeatable"] and written["javascript"]["unbeatable"] is None


@pytest.mark.parametrize("architecture", ARCHITECTURES[-2:], ids=lambda each: each.kind)
@pytest.mark.slow
def test_a_net_without_javascript_exports_to_onnx_alone(architecture, ttt, dataset):
    save_net(build_net(Game(), architecture, 5), Path("net.safetensors"))
    Path("out").mkdir()
    Path("out/policy.mjs").write_text("// An earlier net, exported by tictactoe-policy")
    assert "no JavaScript" in ttt("export", "net.safetensors", "--out", "out").out
    assert sorted(p.name for p in Path("out").iterdir()) == ["certificate.json", "policy.onnx"]
    assert read("out/certificate.json")["javascript"] is None
    boards = dataset.boards
    ours, theirs = (api.load(p).scores(boards) for p in ("net.safetensors", "out/policy.onnx"))
    assert np.allclose(ours[boards == 0], theirs[boards == 0], atol=1e-4)


def test_a_net_that_cannot_be_traced_is_refused(ttt, mine):
    save_net(build_net(Game(), Architecture("custom", {}, "mine.Branching")), Path("n.safetensors"))
    ran = ttt("export", "n.safetensors:target=mine.Branching", "--out", "out", status=2)
    assert "not branch" in ran.err and len(ran.err.splitlines()) == 1
    assert not list(Path("out").iterdir())


def test_a_written_file_is_not_assumed_to_be_symmetric(ttt):
    ttt("export", "pretrained", "--out", "out")
    alone = api.certify("out/policy.onnx").walked
    assert read("out/certificate.json")["walked"] == alone > 3 * api.certify("pretrained").walked
    assert '"name": "pretrained"' in Path("out/example.html").read_text()


@pytest.mark.slow
def test_without_a_table_the_written_file_is_walked_when_asked(ttt):
    save_net(build_net(Game.parse("3x4k3-gravity"), ARCHITECTURES[1], 5), Path("n.safetensors"))
    for flags, verdict in (((), None), (("--prove",), False)):
        with without_tables():
            ttt("export", "n.safetensors", "--out", "out", *flags)
        assert read("out/certificate.json")["unbeatable"] is verdict
