"""A composed config becomes checked settings. Every default stands in `conf/` and nowhere else."""

import os
import re
from copy import deepcopy
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from pipeline.config.settings import UNCONFIGURED, Settings
from pipeline.dataset.labellers import LabelConfig
from pipeline.dataset.parquet import open_table
from pipeline.dataset.positions import PositionsConfig
from pipeline.errors import require
from pipeline.game.definition import SUFFIXES
from pipeline.game.identity import game_text, standard_game
from pipeline.nets.architecture import KINDS, Architecture
from pipeline.runtime.usercode import PLUGINS, TARGET
from pipeline.runtime.validation import build, flatten, require_group
from pipeline.training.config import TrainConfig

# Per group, the packaged files that supply any key which the chosen file leaves out.
DEFAULT_FILES = {
    "positions": ["default"],
    "labels": ["file", "mcts", "traps", "minimax"],
    "split": ["holdout"],
    "train": ["default"],
    "evaluate": ["default"],
    "teach": ["default"],
}

_OWN_KEYS = {*Settings.__annotations__, *PLUGINS} - {"model_name", "model_file", *UNCONFIGURED}


def conf_folder() -> Path:
    """The copy inside an installed package, or the top-level folder of a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "conf" if (package / "conf").is_dir() else package.parent / "conf"


def settings_of(config: DictConfig) -> Settings:
    """Call this while Hydra knows the config: where it is composed, or in a launcher's job."""
    values = plain_values(config, complete=True)
    for key in ("root", "model", *DEFAULT_FILES):
        require(key in values, f"The config lacks {key}. Add `defaults: [config, _self_]` to it.")
    for group in ("model", *DEFAULT_FILES):
        require_group(values[group], group)
    file = str(HydraConfig.get().runtime.choices.get("model") or "")
    model = _architecture(values["model"], file)
    labels = LabelConfig.from_keys(values.pop("labels"), packaged_defaults("labels"))
    plugins = {group: values.pop(group, None) for group in PLUGINS}
    for group in DEFAULT_FILES.keys() - {"labels"}:
        values[group] = packaged_defaults(group) | values[group]
    extra = {key: values.pop(key) for key in sorted(values.keys() - _OWN_KEYS)}
    _require_loggable(extra)
    # A game's file is read once, so that an edit cannot reach a run that has begun.
    is_data = (text := str(values.get("game"))).endswith(".parquet")
    game = open_table(Path(text), "positions").game if is_data else standard_game(text)
    values |= {
        "game": game_text(game),
        "game_file": text if is_data or text.lower().endswith(SUFFIXES) else None,
        "extra": extra,
        "root": os.path.abspath(str(values["root"] or ".")),
        "labels": labels,
        "positions": PositionsConfig.from_keys(values["positions"], labels.moves_file),
        "train": TrainConfig.from_keys(values["train"], plugins),
        "model": model,
        "model_file": file,
        "model_name": file.replace("/", "-") or model.kind,
    }
    if isinstance(study := values.get("study"), dict) and "baseline" in study:
        study["baseline"] = _as_words(study["baseline"])
    return build(Settings, {"models": []} | values)


def _as_words(value: Any) -> list[str]:
    """A value, a list of them or a mapping, as words such as `cnn` and `train.lr=0.1`."""
    if isinstance(value, dict):
        return [f"{key}={each}" for key, each in flatten(value).items()]
    if isinstance(value, list):
        return list(map(str, value))
    return [] if value is None else str(value).replace(",", " ").split()


def plain_values(config: DictConfig, complete: bool = False) -> dict[str, Any]:
    """The resolved config, less Hydra's part and the keys that only feed interpolations."""
    keys = [str(key) for key in config if key != "hydra"]
    written = str(cast(dict[str, Any], OmegaConf.to_container(config)) | {"hydra": None})
    feeding = {"case", "cases", *re.findall(r"\$\{(?:oc\.select:)?\s*(\w+)", written)} - _OWN_KEYS
    values = {key: config[key] for key in keys if key not in feeding}
    return {
        key: OmegaConf.to_container(value, resolve=True, throw_on_missing=complete)
        if OmegaConf.is_config(value)
        else value
        for key, value in values.items()
    }


def packaged_defaults(group: str) -> dict[str, Any]:
    return {k: v for name in DEFAULT_FILES[group] for k, v in _packaged(group, name).items()}


def packaged_file(group: str, name: str) -> Path:
    return conf_folder() / group / f"{name}.yaml"


def _packaged(group: str, name: str) -> dict[str, Any]:
    values = deepcopy(_parsed(packaged_file(group, name).read_text(encoding="utf-8")))
    return {key: value for key, value in values.items() if key != "defaults"}


@cache
def _parsed(text: str) -> Any:
    return OmegaConf.to_container(OmegaConf.create(text))


def _architecture(keys: dict[str, Any], file: str) -> Architecture:
    if TARGET not in keys and file in KINDS:  # a user's file that hides ours
        keys = {"kind": file} | keys
    is_built_in = TARGET not in keys and keys.get("kind") in KINDS
    return Architecture.from_keys((_packaged("model", keys["kind"]) if is_built_in else {}) | keys)


def _require_loggable(extra: dict[str, Any]) -> None:
    """Refuse a key that was meant to have an effect: a misspelt one, or another project's."""
    typed: Any = OmegaConf.to_container(HydraConfig.get().overrides.task)  # unresolved
    added = {re.split(r"[.=]", line)[0].lstrip("+") for line in typed if line[0] == "+"}
    for key, value in extra.items():
        is_foreign = key in ("trainer", "ckpt_path") or (type(value) is dict and TARGET in value)
        require(not is_foreign, f"{key} is no setting here. See the group `train` in --help.")
        for meant in get_close_matches(key, _OWN_KEYS, n=1, cutoff=0.75):
            require(key in added, f"Unknown key {key}. Did you mean {meant}?")
