"""Export a net to ONNX, with a dynamic batch size and the legal-move mask built in."""

import io
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import torch
from torch import Tensor, nn

from pipeline.errors import InputError
from pipeline.game.boards import example_boards
from pipeline.game.identity import game_text
from pipeline.nets.net import Net, scores_and_values
from pipeline.nets.parts import LegalMoves
from pipeline.runtime.process import quiet
from pipeline.runtime.usercode import describe

_ILLEGAL = -1e30  # finite, since some runtimes and JSON have no infinity


class _Masked(nn.Module):
    names: Tensor

    def __init__(self, net: Net) -> None:
        super().__init__()
        self.net, self.output, self.legal = net.module, net.output, LegalMoves(net.game)
        self.register_buffer("names", torch.tensor(net.game.move_names))

    def forward(self, board: Tensor) -> tuple[Tensor, ...]:
        scores, values = scores_and_values(self.net(board.clone()), board.shape[0])
        scores = scores.masked_fill(~self.legal(board), _ILLEGAL)
        if values is None and self.output == "move_values":
            values = (scores.amax(1) / 2).tanh()
        outputs = scores, self.names[scores.argmax(1)]
        return outputs if values is None else (*outputs, values.clamp(-1, 1))


def write_onnx(net: Net, path: Path) -> None:
    import onnx

    example, log = torch.tensor(example_boards(net.game), dtype=torch.float32), io.StringIO()
    try:
        with quiet(), redirect_stdout(log), redirect_stderr(log):
            program = torch.onnx.export(
                _Masked(net).eval(),
                (example,),
                input_names=["board"],
                output_names=["scores", "move", "value"][: 2 + net.gives_values],
                dynamic_shapes={"board": {0: torch.export.Dim("batch")}},
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise InputError(
            f"torch cannot export this net: {describe(error.__cause__ or error)}. Its forward must "
            "use torch's operations only, and not branch on the boards or their number."
        ) from None
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter notes where each node came from, with local paths.
    tensors = (*graph.input, *graph.output, *graph.value_info, *graph.initializer)
    for part in (graph, *graph.node, *tensors):
        del part.metadata_props[:]
    props = {"format_version": "2", "game": game_text(net.game), "output": net.output}
    onnx.helper.set_model_props(model, {"parameters": str(net.parameter_count)} | props)
    path.write_bytes(model.SerializeToString())
