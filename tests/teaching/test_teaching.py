import json
import os
from pathlib import Path

import numpy as np
import pandas
import pytest

from pipeline import api
from pipeline.api import Game
from pipeline.config.compose import Request
from pipeline.game.boards import class_keys
from pipeline.teaching.teaching_set import Candidate, TeachingSetSearch
from pipeline.training.fit import Recipe
from tests.naive import as_boards
from tests.peer import tree
from tests.support import read, tracked_runs

SMALL = ["game=2x4k3", "train.steps_per_epoch=40", "train.lr=0.03", "teach.growth=0.5"]


def outcome():
    return json.loads(Path("reports/teaching.json").read_text())


@pytest.mark.slow
def test_the_set_alone_gives_the_same_perfect_net_again(ttt, tmp_path):
    ttt("teach", *SMALL, "teach.start=12", "teach.prune_rounds=30")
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
    assert len(pandas.read_csv("reports/teaching_set.csv")) == outcome()["classes"]


@pytest.mark.slow
def test_an_exhausted_budget_gives_a_clear_result(ttt):
    ran = ttt(
        "teach", "model=logistic", "teach.rounds=3", "train.steps_per_epoch=5", "tracking=false"
    )
    assert "after 3 rounds" in ran.out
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


WALKING = ["teach.goal=unbeatable", "teach.games=8", "teach.steps=60", "tracking=false"]


@pytest.mark.parametrize("name", ["3x4k3-gravity", "3x3k3-misere"])
@pytest.mark.slow
def test_teaching_from_the_walk_mends_a_beatable_net(ttt, name):
    ttt("teach", f"game={name}", *WALKING, "train.steps_per_epoch=20", "train.lr=0.03")
    outcome, game = read("reports/teaching.json"), Game.parse(name)
    assert outcome["rounds"] > 1 and outcome["certificate"]["unbeatable"]
    player, nodes = api.load("checkpoints/taught-line.safetensors"), tree(game)

    def worst(text, is_its_turn):
        """Its result against the best replies, by OpenSpiel's rules."""
        if not (moves := nodes[text].children):
            return nodes[text].outcome[0] * (1 if is_its_turn else -1)
        if is_its_turn:
            cells = np.flatnonzero(player.probabilities(as_boards([text])))
            moves = [game.move_names[cell] for cell in cells]
        return min(worst(nodes[text].children[move], not is_its_turn) for move in moves)

    value = nodes["." * game.cells].outcome[0]
    assert worst("." * game.cells, True) >= value and worst("." * game.cells, False) >= -value


@pytest.mark.slow
def test_more_rounds_go_on_where_the_budget_ran_out(ttt):
    weak = ["teach", "game=3x4k3-gravity", *WALKING, "train.steps_per_epoch=2", "teach.steps=2"]
    assert "budget ran out" in ttt(*weak, "teach.rounds=2").out
    said = ttt(*weak, "teach.rounds=3").err
    assert "Resuming after round 2" in said and said.count("Round") == 1
    ttt(*weak, "teach.rounds=3", "name=whole")
    resumed, whole = (Path(f"checkpoints/{n}taught-line.safetensors") for n in ("", "whole/"))
    assert resumed.read_bytes() == whole.read_bytes()


class WithoutANet(TeachingSetSearch):
    """A perfect set needs all of classes 0 to 7, and `is_perfect` to hold."""

    def __init__(self, is_perfect, *keys):
        (settings,) = Request(list(keys), "teaching").settings()
        recipe = Recipe(Game(), settings.model, settings.train)
        super().__init__(recipe, settings.teach, settings.labels, lambda row: None)
        self.is_perfect, self.decisive = is_perfect, np.arange(200)

    def train_on(self, classes, phase):
        classes = np.unique(classes)
        wrong = np.setdiff1d(np.arange(8), classes)
        if not len(wrong) and not self.is_perfect(classes):
            wrong = np.setdiff1d(self.decisive, classes)[:1]
        margins = np.where(np.isin(self.decisive, wrong), -1, 1 + self.decisive)
        self.rounds.append({"phase": phase, "classes": len(classes)})
        return Candidate(classes, None, wrong, margins.astype(np.float32))


def test_the_search_gets_past_sizes_at_which_no_set_is_perfect():
    keys = ("teach.start=30", "teach.growth=0")
    search = WithoutANet(lambda classes: not 24 <= len(classes) < 30, *keys)
    best = search.search()
    grown = [each for each in search.rounds if each["phase"] == "grow"]
    assert grown[-1]["classes"] >= 30 and len(search.rounds) == len(grown) + 400
    assert len(best.classes) < 15 and not len(best.wrong)


def test_a_full_set_lets_go_of_its_easiest_classes():
    keys = ("teach.start=10", "teach.max_classes=10", "teach.prune_rounds=0")
    search = WithoutANet(lambda classes: True, *keys)
    assert not len(search.search().wrong)
    assert {each["classes"] for each in search.rounds} == {10}
