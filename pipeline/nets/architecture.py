"""The few numbers that say what shape a net has. Importing this needs no torch."""

from dataclasses import dataclass

from pipeline.errors import require, require_choice, require_range

KINDS = ("logistic", "mlp", "cnn", "line")


@dataclass(frozen=True)
class Architecture:
    kind: str
    width: int = 1  # hidden units, channels, or numbers per cell
    depth: int = 0  # hidden layers, or rounds of messages
    encoding: str = "planes"  # own and opponent planes, or one `signed` number per cell
    shared: bool = False  # every round of a line net uses the same weights
    output: str = "softmax"  # how scores become probabilities

    def __post_init__(self) -> None:
        require_choice("model.kind", self.kind, KINDS)
        require_choice("model.encoding", self.encoding, ("planes", "signed"))
        require_choice("model.output", self.output, ("softmax", "sigmoid"))
        require_range("model.width", self.width, 1, 8192)
        require_range("model.depth", self.depth, 0 if self.kind == "logistic" else 1, 64)
        require(
            self.kind != "logistic" or self.depth == 0,
            "A logistic model has no hidden layers. Use model=mlp to set a depth.",
        )
        require(self.kind == "line" or not self.shared, "model.shared needs model=line.")

    @property
    def symmetric(self) -> bool:
        return self.kind == "line"
