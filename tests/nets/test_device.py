"""`--device`. The tests that need a GPU skip without one."""

import numpy as np
import pytest
import torch

from pipeline import api
from pipeline.game.boards import random_positions
from pipeline.nets.policy import NetPolicy
from tests.support import QUIET, TOY, read

HAS_GPU = torch.cuda.device_count() > 0
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="there is no GPU")


@pytest.mark.skipif(HAS_GPU, reason="there is a GPU")
def test_a_missing_gpu_is_refused_before_any_work(ttt):
    for command in (["certify", "random", "--device", "cuda"], ["run", "device=cuda"]):
        assert "no GPU" in ttt(*command, status=2).err
    with pytest.raises(api.InputError, match="no GPU"):
        api.load("pretrained", device="cuda")
    ttt("certify", "pretrained", "--device", "cpu", "--require", "perfect")


def test_near_ties_are_settled_on_the_cpu(dataset):
    """A noisy copy on the CPU stands in for a GPU's rounding."""
    usual = api.load("pretrained")
    policy, noisy = NetPolicy(usual.policy.net), api.load("pretrained").module
    noisy.register_forward_hook(lambda *call: call[2] + 4e-4 * torch.rand_like(call[2]))
    policy.device, policy.copy = "cuda", noisy
    boards = dataset.boards
    assert not np.array_equal(policy.scores(boards), usual.scores(boards))
    assert np.array_equal(
        api.PolicyPlayer(policy).probabilities(boards), usual.probabilities(boards)
    )


@needs_gpu
@pytest.mark.parametrize("spec", ["pretrained", "puct:simulations=5"])
@pytest.mark.parametrize("game", ["3x3k3", "4x4k4", "5x5k4-gravity"])
def test_a_gpu_plays_the_cpus_moves(spec, game):
    cpu, gpu = (api.load(spec, game=game, device=name) for name in ("cpu", "cuda"))
    boards = random_positions(cpu.policy.game, 100)
    assert np.array_equal(cpu.probabilities(boards), gpu.probabilities(boards))
    assert torch.cuda.max_memory_allocated()


@needs_gpu
def test_the_pipeline_and_a_proof_give_the_same_verdicts_on_a_gpu(ttt):
    ttt("run", "model=cnn", "device=cuda", *TOY, *QUIET)
    on_gpu = read("reports/evaluation.json")["nets"]["cnn"]["certificate"]
    on_cpu = ttt("certify", "checkpoints/cnn.safetensors", "--json").json
    command = (
        "certify",
        "pretrained",
        "--game",
        "connect4",
        "--start",
        "3246117513515211",
        "--json",
    )
    for one, other in (
        (on_gpu, on_cpu),
        (ttt(*command).json, ttt(*command, "--device", "cuda").json),
    ):
        for key in ("unbeatable", "mistakes", "losing_line", "walked"):
            assert one[key] == other[key]


@needs_gpu
def test_a_callers_tf32_does_not_reach_a_net_on_the_gpu(dataset):
    net = torch.nn.Sequential(torch.nn.Linear(9, 512), torch.nn.Linear(512, 9)).cuda()
    exact = api.load(net).scores(dataset.boards)
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast("cuda"):
            assert np.array_equal(api.load(net).scores(dataset.boards), exact)
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")
