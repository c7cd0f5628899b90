"""`--dvc`: what a stage does differently when this project's `dvc.yaml` runs it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from pipeline.config.compose import Request
from pipeline.config.resolve import packaged_defaults, packaged_file
from pipeline.config.settings import Settings
from pipeline.errors import InputError, require
from pipeline.runtime.files import file_digest, write_text
from pipeline.runtime.inputs import ConfigWithInputs, is_user_code
from pipeline.runtime.outputs import display_path
from pipeline.runtime.usercode import PLUGINS, Target
from pipeline.runtime.validation import flatten
from pipeline.stages.workspace import Workspace

# DVC's outputs have fixed places.
OVERRIDES = ("root=.", "name=null")

_GROUPS = {
    "enumerate": {"positions", "labels"},  # a file of labels brings its positions
    "label": {"labels", "evaluate"},
    "split": {"split"},
    "train": {"model", "train", *PLUGINS},
    "evaluate": {"evaluate"},
}
_PIPELINE, _PRIMARY, _PARAMS = Path("dvc.yaml"), "conf/config.yaml", "params.yaml"


def require_tracked_inputs(command: str, request: Request, settings: Settings) -> None:
    """DVC would call a result fresh after an edit to a file that is read and not listed."""
    require(command in _GROUPS and _PIPELINE.is_file(), "--dvc is for dvc.yaml's stages. Drop it.")
    stages = yaml.safe_load(_PIPELINE.read_text())["stages"]
    _require_tracked_keys(stages["train"]["do"])
    _require_read_params(stages)
    stage = stages[command]
    path_variable = packaged_defaults("labels")["path"]
    values = request.choices | {"item": request.choices.get("model"), "path": path_variable}
    tracked = [
        Path(re.sub(r"\$\{(\w+)\}", lambda name: str(values.get(name[1])), entry)).resolve()
        for entry in _listed(stage.get("do", stage))
    ]
    for path in _inputs(command, request, settings):
        require(
            any(map(path.resolve().is_relative_to, tracked)),
            f"The stage {command} reads {display_path(path)}, and DVC would miss an edit to it. "
            "Add it to that stage's deps in dvc.yaml.",
        )


def _require_tracked_keys(train: dict[str, Any]) -> None:
    """`train` follows the primary config key by key, so that a new model retrains no other. The
    other stages follow all of it, so they get to check this after any edit."""
    listed = [each[_PRIMARY] for each in train["params"] if _PRIMARY in each]
    written = yaml.safe_load(Path(_PRIMARY).read_text()).keys()
    if not (listed and listed[0]):
        return
    for key in sorted(written - {"models", *listed[0]}):
        raise InputError(
            f"DVC would not retrain after an edit to {key} in {_PRIMARY}. Move it to "
            "conf/common.yaml, or add it to that file's keys under train in dvc.yaml."
        )


def _require_read_params(stages: dict[str, Any]) -> None:
    """`dvc exp run -S +KEY=VALUE` adds a key, and would show the old results under its value."""
    read = set(re.findall(r"\$\{(\w+)", yaml.safe_dump(stages)))
    for stage in stages.values():
        for entry in stage.get("do", stage).get("params", []):
            keys = (entry.get(_PARAMS) or []) if isinstance(entry, dict) else [entry]
            read |= {key.partition(".")[0] for key in keys}
    for key in sorted(yaml.safe_load(Path(_PARAMS).read_text()).keys() - read):
        raise InputError(
            f"No stage reads {key} in {_PARAMS}. Remove it there. A value is set in its file in "
            "conf/, as in `dvc exp run -S conf/train/default.yaml:epochs=9`."
        )


def complete_outputs(command: str, settings: Settings, workspace: Workspace) -> None:
    if command == "train":
        digest = file_digest(workspace.net(settings.model_name))
        if settings.model.target:  # the evaluation runs the user's code too
            digest += f" {settings.model.input_digest}"
        write_text(workspace.reports / "trained" / f"{settings.model_name}.sha256", f"{digest}\n")
    if command == "evaluate" and not settings.evaluate.report:  # DVC has no optional outputs
        write_text(workspace.reports / "report.html", "No report: evaluate.report is false.\n")


def _listed(stage: dict[str, Any]) -> Iterator[str]:
    yield from stage.get("deps", [])
    for entry in stage.get("params", []):
        yield from entry if isinstance(entry, dict) else []


def _inputs(command: str, request: Request, settings: Settings) -> Iterator[Path]:
    # `output` is where Hydra puts the logs of a sweep.
    unread = {"teach", "output"}.union(*_GROUPS.values()) - _GROUPS[command]
    yield from (p for p in request.configs.files(request.first_job) if p.parent.name not in unread)
    for group in sorted(_GROUPS[command] - set(PLUGINS)):
        part = getattr(settings, group)
        if isinstance(part, ConfigWithInputs) and (command, group) != ("enumerate", "labels"):
            yield from part.input_files()
            yield from _files_in_keys(part)
        if group in ("model", "labels") and not part.target:
            with request.composed(request.first_job) as config:
                given = set(config[group])
            defaults = packaged_file(group, part.kind)
            if yaml.safe_load(defaults.read_text()).keys() - given:
                yield defaults
    if settings.game_file and command == "enumerate":  # whose output holds the game whole
        yield Path(settings.game_file)
    # Code that only these settings import, so that dvc.yaml need not list it by default.
    if command == "split" and settings.split.exclude:
        yield Path("pipeline/reading")
    if command == "train" and settings.train.init:
        yield Path("pipeline/players")
    if command == "label" and settings.labels.kind == "traps":
        is_baseline = settings.labels.opponent in ("random", "win-or-block")
        needed = ["players/baselines.py"] if is_baseline else ["players", "nets", "reading"]
        yield from (Path("pipeline", name) for name in needed)


def _files_in_keys(config: ConfigWithInputs) -> Iterator[Path]:
    """Those that a user's class or function is given."""
    for target in config.inputs():
        if isinstance(target, Target) and is_user_code(target):
            values = map(str, flatten(target.options).values())
            yield from (Path(value) for value in values if os.path.isfile(value))
