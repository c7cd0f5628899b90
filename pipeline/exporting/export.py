"""Write a net's exports to a folder, and certify the files themselves."""

import os
import shutil
from pathlib import Path
from typing import Any

import torch

from pipeline.errors import InputError, require, require_extra
from pipeline.evaluation.certify.certificate import Certificate, stored_certificate
from pipeline.evaluation.certify.certifier import certify
from pipeline.evaluation.certify.plan import make_plan
from pipeline.exporting.javascript import example_page, has_javascript, module_source, under_node
from pipeline.exporting.onnx_file import write_onnx
from pipeline.game.batch_policy import nearly_equal
from pipeline.game.boards import example_boards
from pipeline.game.player import PolicyPlayer
from pipeline.nets.architecture import Architecture
from pipeline.nets.net import Net, build_net
from pipeline.nets.policy import NetPolicy
from pipeline.players.external.dense_file import DensePolicy
from pipeline.players.external.onnx_model import OnnxPolicy
from pipeline.players.learners.logistic import LinearPolicy
from pipeline.reporting.text import explain
from pipeline.runtime.files import file_digest, remove, scratch_beside, write_json, write_text
from pipeline.runtime.outputs import claim_folder
from pipeline.search.oracle import oracle

ONNX, MODULE, PAGE, CERTIFICATE = "policy.onnx", "policy.mjs", "example.html", "certificate.json"

_PATTERNS = {
    ONNX: rb"format_version.{1,8}game.{1,40}parameters|parameters.{1,20}format_version.{1,12}game",
    MODULE: rb"exported by tictactoe-policy",
    PAGE: rb"exported by tictactoe-policy",
    CERTIFICATE: rb'"file": "policy.onnx",\s*"sha256"',
}
_MOST_CELLS_COUNTED_UNDER_NODE = 12
_SAMPLE_PER_LENGTH = 2000
_MOST_WALKED_UNDER_NODE = 500_000  # on a game whose mistakes are counted in a sample


def export_player(player: PolicyPlayer, name: str, folder: Path, prove: bool) -> dict[str, str]:
    """Write the exports, and give the verdict on each, and on the net if one is stored."""
    require_extra("onnx", "onnx", "onnxruntime", "onnxscript")
    claim_folder(folder, _PATTERNS, [])
    net = _net_of(player)
    with scratch_beside(folder / ONNX) as scratch:
        scratch.mkdir()
        write_onnx(net, scratch / ONNX)
        _require_same_scores(net, scratch / ONNX)
        if has_javascript(net):
            write_text(scratch / MODULE, module_source(net))
        certificates, stored = _certify_files(net, scratch, prove), stored_certificate(player)
        verdicts = {file: _verdict(each, certificates[ONNX]) for file, each in certificates.items()}
        verdicts |= {name: explain(stored)[0]} if stored else {}
        if has_javascript(net):
            write_text(scratch / PAGE, _page(net, name, certificates | {"The net": stored}))
        write_json(scratch / CERTIFICATE, _record(certificates, scratch, stored))
        # Neither an older certificate nor another net's module may stand beside newer files.
        remove(folder / CERTIFICATE, folder / MODULE, folder / PAGE)
        for file in (ONNX, MODULE, PAGE, CERTIFICATE):
            if (scratch / file).exists():
                os.replace(scratch / file, folder / file)
    return verdicts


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


def _certify_files(net: Net, folder: Path, prove: bool) -> dict[str, Certificate | None]:
    """Nothing is assumed of a written file, not even the net's symmetry."""
    game, node = net.game, shutil.which("node")
    found: dict[str, Certificate | None] = dict.fromkeys([ONNX, MODULE][: 1 + has_javascript(net)])
    if not (prove or oracle(game).has_table):
        return found
    exported = PolicyPlayer(OnnxPolicy(folder / ONNX, game, {}))
    onnx = found[ONNX] = certify(exported, make_plan(game, prove=prove)).certificate
    if node and MODULE in found and not _is_too_long_for_node(onnx):
        is_large = game.cells > _MOST_CELLS_COUNTED_UNDER_NODE and oracle(game).has_table
        plan = make_plan(game, sample=_SAMPLE_PER_LENGTH if is_large else None, prove=prove)
        with under_node(node, folder / MODULE, net) as policy:
            found[MODULE] = certify(PolicyPlayer(policy), plan).certificate
    return found


def _is_too_long_for_node(onnx: Certificate) -> bool:
    return onnx.sampled_positions and onnx.walked > _MOST_WALKED_UNDER_NODE


def _verdict(own: Certificate | None, onnx: Certificate | None) -> str:
    if own:
        return " ".join(explain(own))
    if onnx is None:
        return "This file was not walked: the game is past the solver's limit, which takes --prove."
    why = "the walk is too long for" if _is_too_long_for_node(onnx) else "this machine has no"
    return f"Not certified: {why} Node."


def _page(net: Net, name: str, certificates: dict[str, Certificate | None]) -> str:
    """It states the module's own verdict, or else the nearest one and what that is of."""
    subject = next((key for key in (MODULE, ONNX, "The net") if certificates[key]), None)
    found = certificates[subject] if subject else None
    verdict = explain(found)[0] if found else "Not certified, so it may well lose."
    if subject not in (None, MODULE):
        verdict = f"{subject} has this verdict; the code on this page was not walked. {verdict}"
    covers = {1: "X", -1: "O"}.get(found.value, "XO") if found and found.unbeatable else ""
    about = {"name": name, "verdict": verdict.replace("`", ""), "covers": covers}
    return example_page(module_source(net), about)


def _record(
    certificates: dict[str, Certificate | None], folder: Path, stored: Certificate | None
) -> dict[str, Any]:
    """The ONNX file's certificate. The module's is under `javascript`, a stored one under `net`."""
    onnx, *modules = (
        {"file": name, "sha256": file_digest(folder / name)}
        | (found.as_json() if found else {"format_version": 1, "unbeatable": None})
        for name, found in certificates.items()
    )
    return onnx | {"javascript": next(iter(modules), None), "net": stored and stored.as_json()}
