"""An ONNX file as a policy."""

from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import InputError, require, require_choice, require_extra
from pipeline.game.boards import Boards, lengths
from pipeline.game.policy import Policy, Scores, Traits
from pipeline.game.rules import Game
from pipeline.options import build
from pipeline.players.arguments import PlayerArguments
from pipeline.process import NO_CALLS_HOME, environment

# Per encoding: whether +1 is X rather than the side to move, and each plane's value of -1, 0, +1.
_ENCODINGS: dict[str, tuple[bool, list[list[int]]]] = {
    "signed": (False, [[-1, 0, 1]]),
    "planes": (False, [[0, 0, 1], [1, 0, 0]]),
    "planes3": (False, [[0, 0, 1], [1, 0, 0], [0, 1, 0]]),
    "xo": (True, [[-1, 0, 1]]),
    "digits": (True, [[2, 0, 1]]),
    "xo-planes": (True, [[0, 0, 1], [1, 0, 0]]),
    "openspiel": (True, [[0, 1, 0], [1, 0, 0], [0, 0, 1]]),
}
_DTYPES = {"tensor(float)": "float32", "tensor(double)": "float64"}
_BATCH = 1024


@dataclass(frozen=True)
class OnnxOptions:
    encoding: str = "signed"
    channels: str = "first"  # whether planes come before the cells or after them
    output: str | None = None  # by default, the first with one number per cell

    def __post_init__(self) -> None:
        require_choice("encoding", self.encoding, _ENCODINGS)
        require_choice("channels", self.channels, ("first", "last"))


class OnnxPolicy:
    def __init__(self, path: Path, game: Game | None, options: OnnxOptions = OnnxOptions()) -> None:
        self.path, self.options, self.session = path, options, _open(path)
        facts = self.session.get_modelmeta().custom_metadata_map
        self.game = game or Game.parse(facts.get("game", "3x3k3"))
        require(
            facts.get("game", str(self.game)) == str(self.game),
            f"{path} plays {facts.get('game')}, not {self.game}. Choose that game.",
        )
        inputs = self.session.get_inputs()
        require(len(inputs) == 1, f"{path} has {len(inputs)} inputs; give a model with one.")
        self.input = inputs[0]
        self.shape, self.batch = self._input_shape()
        outputs = [output.name for output in self.session.get_outputs()]
        require_choice("output", options.output or outputs[0], outputs)
        parameters = facts.get("parameters", "")
        self.traits = Traits(
            uses_chance=_draws_random_numbers(path),
            parameters=int(parameters) if parameters.isdecimal() else None,
            scale="softmax" if "game" in facts else "value",
        )

    def _input_shape(self) -> tuple[list[int], int]:
        """The shape to feed, with -1 for the boards, and how many boards fit one call."""
        size = len(_ENCODINGS[self.options.encoding][1]) * self.game.cells
        first, *rest = [n if isinstance(n, int) else -1 for n in self.input.shape] or [0]
        if prod(rest) == size and min(rest) > 0:
            return [-1, *rest], first if first > 0 else _BATCH
        if first * prod(rest) == size:
            return [first, *rest], 1
        raise InputError(
            f"{self.path} takes the shape {self.input.shape}, but encoding={self.options.encoding} "
            f"gives {size} numbers per board of {self.game}. Set the game, or add :encoding= "
            f"with one of {', '.join(_ENCODINGS)}."
        )

    def scores(self, boards: Boards) -> Scores:
        scores = np.empty(boards.shape, dtype=np.float32)
        fixed = isinstance(self.input.shape[0], int)
        for start in range(0, len(boards), self.batch):
            part = boards[start : start + self.batch]
            fed = np.resize(part, (self.batch, self.game.cells)) if fixed else part
            scores[start : start + len(part)] = self._run(fed)[: len(part)]
        return scores

    def _run(self, boards: Boards) -> NDArray[Any]:
        absolute, planes = _ENCODINGS[self.options.encoding]
        if absolute:
            boards = np.where(lengths(boards)[:, None] % 2, -boards, boards)
        encoded = np.moveaxis(
            np.array(planes)[:, boards + 1], 0, 1 + (self.options.channels == "last")
        )
        names = [self.options.output] if self.options.output else None
        try:
            dtype = _DTYPES.get(self.input.type, self.input.type[len("tensor(") : -1])
            outputs = self.session.run(
                names, {self.input.name: encoded.reshape(self.shape).astype(dtype)}
            )
        except Exception as error:  # onnxruntime's errors share no base class
            raise InputError(f"{self.path} failed to run: {error} Check its encoding.") from None
        for output in outputs:
            if isinstance(output, np.ndarray) and output.size == boards.size:
                return output.reshape(boards.shape)
        raise InputError(f"{self.path} has no output with a score per cell. Export one that has.")


def load_onnx(given: PlayerArguments) -> Policy:
    return OnnxPolicy(given.path, given.chosen_game, build(OnnxOptions, given.options))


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

    nodes = onnx.load(path, load_external_data=False).graph.node
    return any(node.op_type.startswith(("Random", "Multinomial", "Bernoulli")) for node in nodes)
