"""A net as one ONNX file, with a free batch size and the masking built in."""

import copy
import io
import logging
import warnings
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import torch
from torch import Tensor, nn

from pipeline.nets.models import Net

_OCCUPIED = -1e30  # finite, since some runtimes and JSON have no infinity


class _Masked(nn.Module):
    def __init__(self, net: Net) -> None:
        super().__init__()
        self.net = copy.deepcopy(net)

    def forward(self, board: Tensor) -> tuple[Tensor, Tensor]:
        scores = self.net(board).masked_fill(board != 0, _OCCUPIED)
        return scores, scores.argmax(1) + 1


def write_onnx(net: Net, path: Path) -> None:
    import onnx

    example, chatter = torch.zeros(5, net.game.cells), io.StringIO()
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(), redirect_stdout(chatter), redirect_stderr(chatter):
            warnings.simplefilter("ignore")
            program = torch.onnx.export(
                _Masked(net).eval(),
                (example,),
                input_names=["board"],
                output_names=["scores", "move"],
                dynamic_shapes={"board": {0: torch.export.Dim("batch")}},
                dynamo=True,
                verbose=False,
            )
    finally:
        logging.disable(logging.NOTSET)
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter notes where each node came from, with this machine's paths.
    for part in (
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        del part.metadata_props[:]
    facts = {"format_version": "1", "game": str(net.game), "parameters": str(net.parameter_count)}
    onnx.helper.set_model_props(model, facts)
    path.write_bytes(model.SerializeToString())
