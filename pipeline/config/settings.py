"""One job's whole configuration, as checked plain values."""

import re
from dataclasses import asdict, dataclass, field, is_dataclass
from pathlib import Path
from typing import Annotated, Any

from pipeline.dataset.dataset import Dataset
from pipeline.dataset.labellers import LabelConfig
from pipeline.dataset.positions import SAMPLES, PositionsConfig
from pipeline.dataset.split import SplitConfig
from pipeline.errors import require
from pipeline.evaluation.config import EvalConfig, require_tolerances
from pipeline.game.identity import cache_key, stored_game
from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture
from pipeline.players.baselines import baselines
from pipeline.runtime.inputs import ConfigWithInputs, fingerprint
from pipeline.runtime.validation import Several, between
from pipeline.teaching.config import TeachConfig
from pipeline.training.config import TrainConfig

DEFAULT_FIGURES = ("test.optimal", "all.optimal", "all.mistakes", "certificate.unbeatable")
TAUGHT = "taught-"  # begins the name of a net from `ttt teach`
SNAPSHOTS = "-epochs"  # ends the name of the folder of `train.save_every`
UNCONFIGURED = ("required", "sweep", "swept", "extra", "game_file")  # no config key sets these


@dataclass(frozen=True)
class StudyConfig:
    """What a sweep's table and plot show. A metric is `GROUP.NAME` in a job's JSON."""

    figures: Several[str] = DEFAULT_FIGURES
    x: str | None = None  # the swept key along the axis; by default the first
    log_x: bool = False
    by_length: Several[str] = ()  # metrics that are also plotted against game length
    median: bool = False  # list each seed's value, and their median
    baseline: Several[str] = ()  # swept values, each perhaps as KEY=VALUE; by default the first


@dataclass(frozen=True)
class Settings:
    root: str
    name: str | None
    seed: Annotated[int, between(0, 2**32 - 1)]
    game: str  # whole, as `game_text` gives it
    models: Several[str]
    tracking: bool
    positions: PositionsConfig
    labels: LabelConfig
    split: SplitConfig
    model: Architecture
    model_name: str  # names its files, its row in a report and its MLflow run
    model_file: str  # its choice in the group `model`
    train: TrainConfig
    evaluate: EvalConfig
    teach: TeachConfig
    study: StudyConfig = StudyConfig()
    device: str = "cpu"
    game_file: str | None = None
    required: bool = True  # someone asked for this model; it is not merely among the defaults
    sweep: str | None = None  # the name of the sweep that this is a job of
    swept: dict[str, str] = field(default_factory=dict)  # and this job's values
    extra: dict[str, Any] = field(default_factory=dict)  # keys added by `+KEY=`, which are logged

    def __post_init__(self) -> None:
        for key, name in (("name", self.name), ("The model's file name", self.model_name)):
            require(
                name is None or re.fullmatch(r"\w[\w.-]*", name) is not None,
                f"{key} is {name!r}; use letters, digits, dots, dashes and underscores.",
            )
        require(
            self.model_name not in baselines(self.rules) and not self.model_name.startswith(TAUGHT),
            f"{self.model_name} is a name that the pipeline uses itself. Rename the model's file.",
        )
        require(not Path(self.root).is_file(), f"root is the file {self.root}; give a folder.")
        require_tolerances(self.rules, self.evaluate.tolerances)
        self.split.require_lengths(self.rules)

    @property
    def rules(self) -> Game:
        return stored_game(self.game)

    def data_fingerprints(self) -> dict[str, str]:
        """Per data file, a hash of all that decides its contents."""
        sampled = self.positions.coverage(self.rules) in SAMPLES
        positions = fingerprint(self.game, self.positions, self.seed if sampled else None)
        labels = fingerprint(positions, self.labels.identity(self.seed), self.labels.input_digest)
        split = fingerprint(positions, self.split, self.seed)
        return {"positions": positions, "labels": labels, "split": split}

    def job_configs(self, command: str) -> dict[str, Any]:
        """The groups that decide what a job of `ttt run` or `ttt teach` makes."""
        unread = ("study",) if command == "teach" else ("study", "teach")
        return {k: v for k, v in vars(self).items() if is_dataclass(v) and k not in unread}

    def input_files(self, command: str) -> list[Path]:
        configs = self.job_configs(command).values()
        files = [each.input_files() for each in configs if isinstance(each, ConfigWithInputs)]
        return [path for each in files for path in each]

    def net_name(self, command: str) -> str:
        return TAUGHT + self.model_name if command == "teach" else self.model_name

    def folder(self, top: str) -> Path:
        """A lone run's own part of `data`, `checkpoints` or `reports`."""
        return Path(self.root, top, self.name or "")

    @property
    def tracking_root(self) -> Path | None:
        return Path(self.root) if self.tracking else None

    @property
    def job_title(self) -> str:
        return choices_text(self.swept) or "the only job"

    def title(self, net: str) -> str:
        """The MLflow run's name, with the swept values that the rest of it does not give."""
        said = {("model", self.model_name), ("seed", str(self.seed))}
        swept = [f"{key}={value}" for key, value in self.swept.items() if (key, value) not in said]
        parts = [self.sweep or self.name, net, f"seed{self.seed}"]
        return " ".join(["-".join(filter(None, parts)), *swept])

    def parameters(self, dataset: Dataset | None = None) -> dict[str, Any]:
        """The config to log, with data described by its files rather than by the command line."""
        config: dict[str, Any] = self.extra | asdict(self)
        config |= {"model": self.model.keys(), "game": str(self.rules)}
        config |= {"game_hash": cache_key(self.rules)} if self.rules.family == "own" else {}
        train = self.train.for_labels(dataset is not None and dataset.labelling.are_observed)
        config |= {"train": train.keys(), **train.plugin_keys()}
        unused = ["evaluate", *(["teach"] if dataset else ["positions", "split"])]
        for key in ("root", "models", "tracking", "study", "model_file", *UNCONFIGURED, *unused):
            del config[key]
        if dataset is None:
            return config | {"labels": self.labels.identity(self.seed)}
        config["positions"] = {k: v for k, v in config["positions"].items() if k != "file"}
        config["positions"] |= {"path": self.positions.file.path} if self.positions.file else {}
        config |= {"labels": dataset.labelling.settings, "split": dataset.splitting.settings}
        return config | {"data_hash": dataset.digest, "coverage": dataset.positions.coverage}


def choices_text(choices: dict[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in choices.items())
