"""Write a net's exports to a folder, and certify the files themselves."""

import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from pipeline.errors import InputError, require, require_extra
from pipeline.evaluation.certify.certificate import Certificate
from pipeline.evaluation.certify.certifier import certify
from pipeline.exporting.javascript import example_page, has_javascript, module_source, under_node
from pipeline.exporting.onnx_file import write_onnx
from pipeline.game.batch_policy import nearly_equal
from pipeline.game.boards import example_boards
from pipeline.game.policy import PolicyPlayer
from pipeline.nets.architecture import Architecture
from pipeline.nets.net import Net, build_net
from pipeline.nets.policy import NetPolicy
from pipeline.players.external.dense_file import DensePolicy
from pipeline.players.external.onnx_model import OnnxPolicy
from pipeline.players.learners.logistic import LinearPolicy
from pipeline.runtime.files import (
    file_digest,
    remove,
    require_writable,
    scratch_beside,
    write_json,
    write_text,
)
from pipeline.runtime.outputs import OTHER_OUT, require_replaceable
from pipeline.search.oracle import oracle

ONNX, MODULE, PAGE, CERTIFICATE = "policy.onnx", "policy.mjs", "example.html", "certificate.json"

_PATTERNS = {
    ONNX: rb"format_version.{1,8}game.{1,40}parameters",
    MODULE: rb"exported by tictactoe-policy",
    PAGE: rb"exported by tictactoe-policy",
    CERTIFICATE: rb'"file": "policy.onnx",\s*"sha256"',
}
_MOST_CELLS_COUNTED_UNDER_NODE = 12
_SAMPLE_PER_LENGTH = 2000
_MOST_WALKED_UNDER_NODE = 500_000  # on a game whose mistakes are counted in a sample


def export_player(player: PolicyPlayer, folder: Path) -> dict[str, Certificate | None]:
    """Write the exports, and return each one's certificate, or None (see `why_uncertified`)."""
    require_extra("onnx", "onnx", "onnxruntime", "onnxscript")
    require(not folder.is_file(), f"{folder} is a file. Give a folder.")
    require_writable(folder)
    require_replaceable({folder / name: each for name, each in _PATTERNS.items()}, [], OTHER_OUT)
    net = _net_of(player)
    with scratch_beside(folder / ONNX) as scratch:
        scratch.mkdir()
        write_onnx(net, scratch / ONNX)
        _require_same_scores(net, scratch / ONNX)
        if has_javascript(net):
            source = module_source(net)
            write_text(scratch / MODULE, source)
            write_text(scratch / PAGE, example_page(source))
        certificates = _certify_files(net, scratch)
        write_json(scratch / CERTIFICATE, _record(certificates, scratch))
        # Neither an older certificate nor another net's module may stand beside newer files.
        remove(folder / CERTIFICATE, folder / MODULE, folder / PAGE)
        for file in (ONNX, MODULE, PAGE, CERTIFICATE):
            if (scratch / file).exists():
                os.replace(scratch / file, folder / file)
    return certificates


def _net_of(player: PolicyPlayer) -> Net:
    require(not player.temperature, "An export plays greedily. Leave out the temperature.")
    policy = player.policy
    if isinstance(policy, NetPolicy):
        return policy.net
    if isinstance(policy, DensePolicy):
        return policy.as_net()
    if isinstance(policy, LinearPolicy):
        net = build_net(policy.game, Architecture("logistic", {"encoding": "signed"}))
        weights = torch.tensor(policy.weights, dtype=torch.float32)
        net.module.load_state_dict({"head.weight": weights[:-1].T, "head.bias": weights[-1]})
        return net
    raise InputError("Only a net can be exported. Give pretrained, logistic, or a net's file.")


def _require_same_scores(net: Net, path: Path) -> None:
    """Compare the export with the net, since tracing can silently freeze a branch or batch size."""
    original, exported = NetPolicy(net), OnnxPolicy(path, net.game, {})
    examples = example_boards(net.game)
    for boards in (examples, examples[::-2], examples[-1:]):
        legal = net.game.legal_moves(boards)
        ours, theirs = (policy.scores(boards)[legal] for policy in (original, exported))
        require(
            nearly_equal(theirs, ours),
            "The exported net scores boards differently, so nothing was written. Its forward must "
            "use no chance, and score each board on its own.",
        )


def _certify_files(net: Net, folder: Path) -> dict[str, Certificate | None]:
    certificates: dict[str, Certificate | None] = dict.fromkeys(
        [ONNX, MODULE] if has_javascript(net) else [ONNX]
    )
    if not oracle(net.game).has_table:
        return certificates
    traits = NetPolicy(net).traits
    exported = OnnxPolicy(folder / ONNX, net.game, {})
    exported.traits = replace(exported.traits, symmetric=traits.symmetric)
    certificates[ONNX] = certify(PolicyPlayer(exported))
    node = shutil.which("node")
    if node and MODULE in certificates and not why_uncertified(certificates[ONNX]):
        sample = None if net.game.cells <= _MOST_CELLS_COUNTED_UNDER_NODE else _SAMPLE_PER_LENGTH
        with under_node(node, folder / MODULE, net.game, traits) as policy:
            certificates[MODULE] = certify(PolicyPlayer(policy), sample)
    return certificates


def why_uncertified(onnx: Certificate | None) -> str | None:
    """Why the JavaScript module gets no certificate, given the ONNX file's; else None."""
    if onnx is None:
        return "the game is past the solver's limit"
    if onnx.sampled_positions and onnx.walked > _MOST_WALKED_UNDER_NODE:
        return "the walk would take too long under Node"
    return None if shutil.which("node") else "Node is not installed"


def _record(certificates: dict[str, Certificate | None], folder: Path) -> dict[str, Any]:
    """The ONNX file's certificate, with the module's under `javascript`."""
    onnx, *modules = (
        {"file": name, "sha256": file_digest(folder / name)}
        | (found.as_json() if found else {"format_version": 1, "unbeatable": None})
        for name, found in certificates.items()
    )
    return onnx | {"javascript": modules[0] if modules else None}
