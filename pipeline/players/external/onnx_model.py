"""An ONNX file as a policy."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import InputError, require, require_choice, require_extra
from pipeline.game.batch_policy import BatchOptions, BatchPolicy
from pipeline.game.board_layout import ENCODINGS, Options, options_of_shape
from pipeline.game.boards import example_positions
from pipeline.game.identity import stored_game, told_apart
from pipeline.game.policy import Policy, Traits
from pipeline.game.rules import Game
from pipeline.runtime.process import NO_CALLS_HOME, environment
from pipeline.runtime.progress import chunks

_DTYPES = {"tensor(float)": "float32", "tensor(double)": "float64"}
_BATCH = 1024
_BY_HAND = "For history planes or other inputs, build them in a function and give it by py:."


@dataclass(frozen=True)
class OnnxOptions(BatchOptions):
    output: str | None = None  # by default, the first with one number per cell or move
    value: str | None = None  # by default, the only output with one float per board


class OnnxPolicy(BatchPolicy):
    def __init__(
        self, path: Path, game: Game | None, given: Options, like: "OnnxPolicy | None" = None
    ) -> None:
        """`like` is the same file under other options, whose session is then shared."""
        self.path, self.given = path, given
        self.session: Any = like.session if like else _open(path)
        metadata = self.session.get_modelmeta().custom_metadata_map
        own = stored_game(metadata["game"]) if "game" in metadata else game or Game()
        self.game, self.is_our_export = game or own, "game" in metadata
        require(
            own == self.game,
            f"{path} plays {told_apart(own, self.game)}, not {self.game}. Choose that game.",
        )
        inputs = self.session.get_inputs()
        require(
            len(inputs) == 1, f"{path} has {len(inputs)} inputs; give a model with one. {_BY_HAND}"
        )
        self.input = inputs[0]
        sizes = tuple(n if isinstance(n, int) else -1 for n in self.input.shape)
        # The first size is the batch's, unless the model takes one board alone.
        self.settled = options_of_shape(self.game, sizes[1:]) or options_of_shape(self.game, sizes)
        self.options = OnnxOptions.from_options(self.game, self.settled | given)
        self.shape, self.batch = self._input_shape()
        self.output_names = outputs = [output.name for output in self.session.get_outputs()]
        require_choice("output", self.options.output or outputs[0], outputs)
        require_choice("value", self.options.value or outputs[0], outputs)
        parameters = metadata.get("parameters", "")
        scale = "move_values" if metadata.get("output") == "move_values" else "softmax"
        assumption = f"{path} is given {self.options.describe(self.game)}."
        traits = Traits(
            uses_chance=like.traits.uses_chance if like else _draws_random_numbers(path),
            parameters=int(parameters) if parameters.isdecimal() else None,
            scale=scale if self.is_our_export else "value",
            assumptions=() if self.is_our_export else (assumption,),
        )
        super().__init__(self.game, self._forward, str(path), traits, self.options)
        self.value_output: str | None = None
        self.ask(example_positions(self.game))
        self.settle_outputs()
        if not self.is_our_export and len(outputs) > 1:
            said = f"Its output {self.value_output} is read as the position's value."
            if not self.value_output:
                said = (
                    "No output is read as its value; value=NAME names one with a number per board."
                )
            self.traits = replace(self.traits, assumptions=(*self.traits.assumptions, said))

    def alternatives(self) -> Iterator[tuple[Options, Policy]]:
        for changes in self.options.net_alternatives(self.game):
            shaped = {"order", "channels"} & changes.keys() & self.settled.keys()
            if not self.is_our_export and all(
                changes[name] == self.settled[name] for name in shaped
            ):
                with suppress(InputError):  # such as a model that fails on those numbers
                    yield changes, OnnxPolicy(self.path, self.game, self.given | changes, self)

    def _input_shape(self) -> tuple[list[int], int]:
        """The shape to feed, with -1 for the boards, and how many boards fit one call."""
        size = self.options.depth * self.game.cells
        first, *rest = [n if isinstance(n, int) else -1 for n in self.input.shape] or [0]
        if prod(rest) == size and min(rest) > 0:
            return [-1, *rest], first if first > 0 else _BATCH
        if first * prod(rest) == size:
            return [first, *rest], 1
        raise InputError(
            f"{self.path} takes the shape {self.input.shape}, but its options give {size} "
            f"numbers per board of {self.game}. Set the game, or add planes= or :encoding= with "
            f"one of {', '.join(ENCODINGS)}. {_BY_HAND}"
        )

    def _forward(self, boards: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any] | None]:
        scores, values, fixed = [], [], isinstance(self.input.shape[0], int)
        for rows in chunks(len(boards), self.batch):
            part = boards[rows]
            fed = np.resize(part, (self.batch, *part.shape[1:])) if fixed else part
            outputs = self._run(fed)
            scores.append(self._pick_scores(outputs, len(fed))[: len(part)])
            self.value_output = self._find_value_output(outputs, len(fed))
            if self.value_output:
                values.append(outputs[self.value_output].ravel()[: len(part)])
        return np.concatenate(scores), np.concatenate(values) if values else None

    def _run(self, encoded: NDArray[Any]) -> dict[str, NDArray[Any]]:
        try:
            dtype = _DTYPES.get(self.input.type, self.input.type[len("tensor(") : -1])
            feed = {self.input.name: encoded.reshape(self.shape).astype(dtype)}
            outputs = self.session.run(None, feed)
        except Exception as error:  # onnxruntime's errors share no base class
            raise InputError(f"{self.path} failed to run: {error} Check its encoding.") from None
        named = zip(self.output_names, outputs, strict=True)
        return {name: output for name, output in named if isinstance(output, np.ndarray)}

    def _pick_scores(self, outputs: dict[str, NDArray[Any]], count: int) -> NDArray[Any]:
        extra = bool(self.options.passing)
        sizes = (count * (self.game.cells + extra), count * (len(self.game.stacks) + extra))
        chosen = self.options.output
        fitting = [n for n, each in outputs.items() if chosen in (None, n) and each.size in sizes]
        require(
            bool(fitting),
            f"{self.path} has no output with a score per {self.game.move_word}. Set the game, "
            "or add pass=last if its last output is for passing.",
        )
        require(  # a head for win, draw and loss has as many numbers as a narrow board has columns
            len(fitting) == 1 or outputs[fitting[0]].size == sizes[0],
            f"The outputs {' and '.join(fitting)} of {self.path} could each be its scores. "
            "Choose one with :output=NAME.",
        )
        return outputs[fitting[0]].reshape(count, -1)

    def _find_value_output(self, outputs: dict[str, NDArray[Any]], count: int) -> str | None:
        """The one output that holds the values, if there is one."""
        chosen = self.options.value
        fitting = [
            name
            for name, output in outputs.items()
            if output.size == count and (name == chosen if chosen else output.dtype.kind == "f")
        ]
        require(
            bool(fitting) or not chosen,
            f"The output {chosen} of {self.path} is not one number per board. Name one that is.",
        )
        fitting = [name for name in fitting if "value" in name.lower()] or fitting
        return fitting[0] if len(fitting) == 1 else None


@environment(NO_CALLS_HOME)
def _open(path: Path) -> Any:
    require_extra("onnx", "onnxruntime", "onnx")
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.log_severity_level, settings.intra_op_num_threads = 4, 1
    try:
        return onnxruntime.InferenceSession(str(path), settings, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no base class
        cause = str(error).splitlines()[0].rpartition(" : ")[2][:200]
        raise InputError(f"{path} is not a usable ONNX model ({cause}). Export it again.") from None


def _draws_random_numbers(path: Path) -> bool:
    import onnx

    model = onnx.load(path, load_external_data=False)
    nodes = list(_nodes([*model.graph.node, *(n for each in model.functions for n in each.node)]))
    constants = [(tensor.name, tensor) for tensor in model.graph.initializer]
    constants += [(n.output[0], n.attribute[0].t) for n in nodes if n.op_type == "Constant"]
    is_bool = onnx.TensorProto.BOOL
    flags = [(n, onnx.numpy_helper.to_array(t)) for n, t in constants if t.data_type == is_bool]
    off = {"", *(name for name, _ in flags)} - {name for name, value in flags if value.any()}
    return any(
        node.op_type.startswith(("Random", "Multinomial", "Bernoulli"))
        # Its third input says whether it is in training mode.
        or ("Dropout" in node.op_type and not set(node.input[2:]) <= off)
        for node in nodes
    )


def _nodes(nodes: Any) -> Iterator[Any]:
    """All nodes, including those in the subgraphs of branches and loops."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            for graph in (attribute.g, *attribute.graphs):
                yield from _nodes(graph.node)
