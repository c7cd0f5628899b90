"""Files that a release wrote must open in every later one. Never regenerate these fixtures."""

import shutil

import pytest

from tests.support import FIXTURES, QUIET, read


def test_version_1_data_and_its_net_still_evaluate(ttt):
    shutil.copytree(FIXTURES / "v1", "root")
    ttt("evaluate", "root=root", "game=2x3k3", "model=mlp", *QUIET)
    released = (FIXTURES / "v1/summary.txt").read_text().splitlines()[3].split()
    net = read("root/reports/evaluation.json")["nets"]["mlp"]
    shares = [net["test"]["optimal"], net["all"]["optimal"], net["all"]["optimal_decisive"]]
    counts = [net["all"]["mistakes"], net["all"]["missed_wins"]]
    assert released[2:7] == [*(f"{share:.2%}" for share in shares), *map(str, counts)]


@pytest.mark.parametrize(
    ("name", "optimal"),
    [
        ("logistic.safetensors", 0.69159),
        ("cnn.safetensors", 0.73440),
        ("line.safetensors", 0.70221),
        ("td.json", 0.81232),
        ("q.json", 0.58073),
        ("q-moves.json", 0.58088),
        ("logistic.json", 0.60243),
    ],
)
def test_version_1_players_still_play_the_same(name, optimal, ttt):
    found = ttt("certify", FIXTURES / "v1" / name, "--json").json
    assert found["optimal"] == pytest.approx(optimal, abs=1e-4)


@pytest.mark.parametrize(
    ("spec", "optimal"),
    [
        ("resnet.safetensors", 0.92946),
        ("transformer.safetensors", 0.91286),
        ("custom.safetensors:target=mine.Plain", 0.92531),
    ],
)
def test_version_2_nets_still_play_the_same(spec, optimal, ttt, mine):
    found = ttt("certify", FIXTURES / "v2" / spec, "--json").json
    assert found["optimal"] == pytest.approx(optimal, abs=1e-4)


def test_a_version_2_net_for_gravity_with_values_is_still_graded_the_same(ttt):
    (found,) = ttt("grade", FIXTURES / "v2/gravity-line.safetensors", "--json").lines
    assert (found["optimal"], found["value_accuracy"]) == pytest.approx((0.899, 0.7703), abs=1e-3)


def test_files_that_hold_a_game_of_ones_own_still_open(ttt):
    """Nets 3, data 2 and learners 2. The game's own file was never kept."""
    shutil.copytree(FIXTURES / "v3", "root")
    ttt("evaluate", "root=root", "game=root/data/positions.parquet", "model=line", *QUIET)
    found, stored = read("root/reports/metrics.json")["line"], read(FIXTURES / "v3/expected.json")
    assert found["all_optimal"] == pytest.approx(stored["line"], abs=1e-4)
    learner = ttt("certify", "root/td.json", "--json").json
    assert (learner["game"], learner["optimal"]) == ("sided", pytest.approx(stored["td"]))
