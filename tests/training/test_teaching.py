import json
import os
from pathlib import Path

import pandas

from pipeline.game.boards import class_keys
from pipeline.game.rules import Game
from pipeline.stages.compose import Request
from tests.naive import as_boards
from tests.support import tracked_runs

SMALL = ["game=2x4k3", "train.steps_per_epoch=40", "train.lr=0.03", "teach.growth=0.5"]


def outcome():
    return json.loads(Path("reports/teaching.json").read_text())


def test_the_set_alone_gives_the_same_perfect_net_again(ttt, tmp_path):
    ttt("teach", *SMALL, "teach.start=12", "teach.prune_rounds=12")
    net, found = Path("checkpoints/taught-line.safetensors"), outcome()
    ttt("certify", net, "--require", "perfect")
    boards = pandas.read_csv("reports/teaching_set.csv").board
    assert len(set(class_keys(Game(2, 4, 3), as_boards(boards)))) == len(boards) == found["classes"]
    rounds = pandas.read_csv("reports/teaching_rounds.csv")
    assert found["classes"] < rounds[rounds.phase == "grow"].classes.max()
    assert Path("reports/teaching_set.png").read_bytes().startswith(b"\x89PNG")
    assert "MLFLOW_TRACKING_URI" not in os.environ  # or the next root would log to this one
    client, (run,) = tracked_runs()
    assert len(client.get_metric_history(run.info.run_id, "round/wrong_classes")) == len(rounds)

    # Mirrored and in another order, the rows are still the same classes.
    Path("set.csv").write_text("board\n" + "\n".join(board[::-1] for board in boards[::-1]))
    ttt("teach", *SMALL, "teach.set=set.csv", "root=again", "tracking=false")
    assert ("again" / net).read_bytes() == net.read_bytes()


def test_a_net_without_symmetry_is_taught_too(ttt):
    ttt(
        "teach",
        *SMALL,
        "model=mlp",
        "train.steps_per_epoch=150",
        "train.lr=0.01",
        "teach.add=30",
        "teach.prune_rounds=0",
        "tracking=false",
    )
    ttt("certify", "checkpoints/taught-mlp.safetensors", "--require", "perfect")


def test_an_exhausted_budget_gives_a_clear_result(ttt):
    ran = ttt(
        "teach", "model=logistic", "teach.rounds=3", "train.steps_per_epoch=5", "tracking=false"
    )
    assert "The budget ran out after 3 rounds" in ran.out
    assert outcome()["wrong_classes"] > 0 and outcome()["certificate"]["mistakes"] > 0


def test_an_experiment_chooses_the_model_to_teach():
    (default,), (large,) = (
        Request(o, "teaching").settings() for o in ([], ["experiment=4x4_teach"])
    )
    assert (default.model.kind, *(s.model.options["width"] for s in (default, large))) == (
        "line",
        16,
        32,
    )
