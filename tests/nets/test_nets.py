import json
import pickle
from collections import defaultdict

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline import api
from pipeline.api import Game, InputError
from pipeline.game.boards import symmetric_copies
from pipeline.nets.file import load_net, read_net_file, save_net
from pipeline.nets.net import build_net
from pipeline.nets.policy import NetPolicy
from pipeline.nets.torch_state import checksum
from tests.naive import NAIVE, as_boards
from tests.support import ARCHITECTURES, GRAPH, LIVE, Planted, built_in


def random_boards(game, seed=0):
    return np.random.default_rng(seed).integers(-1, 2, (20, game.cells)).astype(np.int8)


@given(st.integers(1, 6), st.integers(3, 6), st.integers(2, 3), st.integers(0, 999), st.booleans())
def test_the_line_net_is_symmetric(rows, columns, k, seed, shared):
    game = Game(rows, columns, k)
    policy = NetPolicy(build_net(game, built_in("line", 6, 2, shared=shared), seed))
    boards = random_boards(game, seed)
    assert np.allclose(
        policy.scores(symmetric_copies(game, boards)),
        symmetric_copies(game, policy.scores(boards)),
        atol=1e-3,
    )


@given(st.integers(1, 6), st.integers(5, 6), st.integers(2, 5), st.integers(0, 999))
def test_the_live_net_is_symmetric(rows, columns, k, seed):
    game = Game(rows, columns, k)
    policy, boards = NetPolicy(build_net(game, LIVE, seed)), random_boards(game, seed)
    assert np.allclose(
        policy.scores(symmetric_copies(game, boards)),
        symmetric_copies(game, policy.scores(boards)),
        atol=1e-3,
    )


def test_the_live_net_tells_positions_apart_by_what_is_left_to_play_for():
    game, texts = Game(), NAIVE.positions()
    boards, alike = as_boards(texts), defaultdict(list)
    for board, scores in zip(boards, NetPolicy(build_net(game, LIVE)).scores(boards), strict=True):
        left = sorted(
            (side, *line[board[line] == 0])
            for line in game.lines
            for side in (1, -1)
            if -side not in board[line]
        )
        alike[tuple(left), tuple(board == 0)].append(scores)
    assert sum(len(each) > 1 for each in alike.values()) > 50
    assert all(np.allclose(group, group[0], atol=1e-5) for group in alike.values())
    # With no live line there is nothing to tell apart.
    live = [group for (left, _), group in alike.items() if left]
    assert len({group[0].round(4).tobytes() for group in live}) > 0.95 * len(live)


@pytest.mark.parametrize("name", ["3x3k3-misere", "4x4k4-gravity"])
@pytest.mark.parametrize("architecture", [LIVE, GRAPH])
def test_nets_of_live_lines_refuse_games_in_which_dead_cells_matter(name, architecture):
    with pytest.raises(InputError, match="model=line"):
        build_net(Game.parse(name), architecture)


@pytest.mark.parametrize("architecture", [*ARCHITECTURES, LIVE, GRAPH])
def test_the_file_alone_gives_the_net_back(architecture, tmp_path):
    game = Game(3, 4, 3)
    net, boards = build_net(game, architecture, 3), random_boards(game)
    for name in "ab":
        save_net(net, tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert np.array_equal(
        NetPolicy(load_net(tmp_path / "a")).scores(boards), NetPolicy(net).scores(boards)
    )


def test_only_a_line_net_loads_on_another_board(tmp_path):
    for architecture in ARCHITECTURES[1:4]:
        save_net(build_net(Game(), architecture), tmp_path / architecture.kind)
    assert load_net(tmp_path / "line", Game(5, 4, 3)).module(torch.zeros(2, 20)).shape == (2, 20)
    with pytest.raises(InputError, match="can change games"):
        load_net(tmp_path / "cnn", Game(5, 4, 3))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": "4"}, "Upgrade"),
        ({"format_version": "x"}, "damaged"),
        ({"format": "other"}, "not one of our nets"),
        ({"architecture": "[]"}, "damaged"),
        ({"game": "4x4k4"}, "do not fit"),
        ({"architecture": json.dumps(built_in("cnn", 8192, 64).keys())}, "do not fit"),
    ],
)
def test_foreign_and_newer_files_are_refused(change, message, tmp_path):
    net, path = build_net(Game(), ARCHITECTURES[1]), tmp_path / "net"
    save_net(net, path)
    metadata, weights = read_net_file(path)
    metadata |= change
    safetensors.torch.save_file(weights, path, metadata | {"checksum": checksum(weights, metadata)})
    with pytest.raises(InputError, match=message):
        load_net(path)


def test_a_truncated_file_is_refused(tmp_path):
    path = tmp_path / "net"
    save_net(build_net(Game(), ARCHITECTURES[1]), path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="truncated"):
        load_net(path)


def test_the_articles_state_dict_plays_as_it_did():
    layers = torch.nn.ModuleDict(
        {
            "fc1": torch.nn.Linear(9, 36),
            "fc2": torch.nn.Linear(36, 36),
            "fc3": torch.nn.Linear(36, 9),
        }
    )
    torch.save(layers.state_dict(), "net.pth")
    policy, boards = api.load("net.pth:activation=relu").policy, random_boards(Game())
    expected = layers.fc3(layers.fc2(layers.fc1(torch.tensor(boards).float()).relu()).relu())
    assert np.allclose(policy.scores(boards), expected.detach(), atol=1e-6)
    assert policy.traits.parameters == 2025


@pytest.mark.parametrize("archive", [True, False])
def test_a_pth_file_runs_no_code(archive, ttt, tmp_path):
    if archive:
        torch.save({"fc1.weight": Planted()}, "net.pth")
    else:
        (tmp_path / "net.pth").write_bytes(pickle.dumps(Planted()))
    assert "could run code" in ttt("certify", "net.pth", status=2).err
    assert not (tmp_path / "planted").exists()
