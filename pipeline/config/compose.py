"""Turn a command's Hydra overrides into checked settings, before any work starts."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from math import prod
from pathlib import Path
from typing import Any

import yaml
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pipeline.config.hydra_adapter import ConfigFolders, combinations
from pipeline.config.hydra_errors import plain_errors
from pipeline.config.resolve import conf_folder, plain_values, settings_of
from pipeline.config.settings import Settings
from pipeline.errors import InputError, require, suggestion
from pipeline.game.definition import SUFFIXES
from pipeline.runtime.usercode import CUSTOM, PLUGINS, TARGET

_PATH_KEYS = ("root", "labels.path", "positions.path", "split.exclude", "teach.set", "train.init")
_OPEN_MAPPINGS = r"(train\.(loss|optimizer|schedule)|callbacks|logger|study)\.[\w.]+"  # any key
_MOST_JOBS = 10_000


class Request:
    """A pipeline command's overrides, with the primary config that they apply to."""

    def __init__(
        self, overrides: Sequence[str], primary: str = "config", folders: Sequence[Path] = ()
    ) -> None:
        for folder in folders:
            require(folder.is_dir(), f"There is no config folder {folder}. Check the path.")
        searched = [*(folder.absolute() for folder in folders), conf_folder()]
        self.configs = ConfigFolders(primary, searched)
        self.groups = self.configs.groups()
        typed = [_as_hydra_takes_it(line) for line in overrides if line != "experiment=null"]
        with plain_errors(self.configs):
            parsed = self._parse(typed)
            if folders:
                parsed = self._opening_users_files(parsed)
        self.overrides = [str(each.input_line) for each in parsed]
        self.keys = [each.key_or_group for each in parsed]
        self.swept = [each.key_or_group for each in parsed if each.is_sweep_override()]
        self.first_job = _first_job(parsed)
        listed = [each.value() for each in parsed if each.key_or_group == "models"]
        if "model" not in self.keys and listed and isinstance(listed[-1], list) and listed[-1]:
            # `model.KEY` is checked against the listed models, and not against the default one.
            self._require_models(listed[-1])
            self.first_job = self._per_model(listed[-1], self.first_job)[0]
        with self.composed(self.first_job) as config:
            self.choices = dict(config.hydra.runtime.choices)
            declared = config.hydra.sweeper.get("params") or {}
            self.declared = {str(key): str(values) for key, values in declared.items()}
            self.declares_sweep = bool(declared) or str(config.hydra.mode).endswith("MULTIRUN")

    @contextmanager
    def composed(self, overrides: Sequence[str]) -> Iterator[DictConfig]:
        with plain_errors(self.configs), self.configs.composed(overrides) as config:
            yield config

    def settings(self) -> list[Settings]:
        """One per model that a lone run trains. `models` counts if someone set it, or if nothing
        chooses or shapes a single model."""
        if self.swept:
            raise InputError(f"{self.swept[0]} has several values. Add -m to sweep over them.")
        with self.composed([o for o in self.overrides if not _shapes_model(o)]) as config:
            value = config.get("models")
            files = list(value) if OmegaConf.is_list(value) else [value] if value else []
        self._require_models(files)
        chosen, groups = [self.choices.get("model") or ""], {key.split(".")[0] for key in self.keys}
        is_overridden, setting_models = self.configs.model_choices(self.overrides)
        is_listed = setting_models > 1  # one is the primary config
        if "models" in self.keys:
            files = list(dict.fromkeys(chosen + files)) if "model" in self.keys else files
        elif "model" in groups or (is_overridden and not is_listed):
            files = chosen
        required = bool(groups & {"model", "models"}) or is_overridden or is_listed
        each = map(self._settings, self._per_model(files or chosen, self.overrides))
        return [replace(one, required=required) for one in each]

    def sweep_overrides(self) -> list[str]:
        """The experiment's own sweep, then the command line's, which replaces it key by key."""
        with plain_errors(self.configs):
            declared = self._parse([f"{key}={values}" for key, values in self.declared.items()])
        return [*(str(each.input_line) for each in declared), *self.overrides]

    def jobs(self) -> list[Settings]:
        """Every job of the sweep, in Hydra's order."""
        parsed = self.configs.parse(self.sweep_overrides())
        latest = {each.get_key_element(): each for each in parsed}
        count = prod(len(_values(each)) for each in latest.values())
        require(count <= _MOST_JOBS, f"{count:,} jobs pass the limit of {_MOST_JOBS:,}. Split it.")
        swept, jobs = [each.get_key_element() for each in parsed if each.is_sweep_override()], []
        for overrides in combinations(parsed):
            values = dict(line.split("=", 1) for line in overrides if "=" in line)
            choices = {key.lstrip("+"): values[key] for key in swept}
            jobs.append(replace(self._settings(overrides), swept=choices))
        return jobs

    def as_yaml(self) -> str:
        with self.composed(self.first_job) as config:
            return yaml.safe_dump(plain_values(config), sort_keys=False)

    def config_text(self, part: str, package: str | None, resolve: bool) -> str:
        """Hydra's `--cfg`. Its own fails to resolve a `hydra` part that refers to the rest."""
        with self.composed(self.first_job) as config:
            keys = [str(k) for k in config if part == "all" or (k == "hydra") == (part == "hydra")]
            raw: Any = OmegaConf.to_container(config)
            shown: Any = {key: raw[key] for key in keys}
            shown = _resolved(config, shown) if resolve else shown
        for key in package.split(".") if package and package != "_global_" else ():
            found = isinstance(shown, dict) and key in shown
            require(found, f"The config has no {package}. See it with --cfg {part}.")
            shown = shown[key]
        if not isinstance(shown, dict | list):
            return f"{shown}\n"
        return (f"# @package {package}\n" if package else "") + OmegaConf.to_yaml(shown)

    def _settings(self, overrides: Sequence[str]) -> Settings:
        with self.composed(overrides) as config:
            return settings_of(config)

    def _require_models(self, listed: list[Any]) -> None:
        for name in listed:
            require(
                name in self.groups["model"] or (isinstance(name, str) and "/" in name),
                f"models names {name!r}. {suggestion(str(name), self.groups['model'])}",
            )
        require(len(set(listed)) == len(listed), "models names a model twice. Keep one.")

    def _per_model(self, files: Sequence[str], lines: Sequence[str]) -> list[list[str]]:
        """Each model's overrides. `model.KEY` shapes the model that `model=` chooses, else
        `custom`, else each model that has that key."""
        if len(files) == 1 and "model" in self.keys:
            return [list(lines)]
        others = [line for line in lines if not _shapes_model(line)]
        each = {file: [*others, f"model={file}"] if file else others[:] for file in files}
        for line in filter(_shapes_model, lines):
            if "model" in self.keys or len(files) == 1 or CUSTOM in files:
                is_custom = CUSTOM in files and "model" not in self.keys
                each[CUSTOM if is_custom else files[0]].append(line)
                continue
            key = re.split("[.=]", line)[1]
            owners = [file for file in files if key in self._settings(each[file]).model.options]
            for file in owners or files:
                each[file].append(_forced(line) if owners else line)
        return list(each.values())

    def _opening_users_files(self, parsed: list[Override]) -> list[Override]:
        """A user's file may leave keys to our defaults, and those can still be overridden."""
        choosing = _first_job([each for each in parsed if "." not in each.key_or_group])
        users = [path for path in self.configs.files(choosing) if conf_folder() not in path.parents]
        groups = tuple(f"{path.parent.name}." for path in users if path.parent.name in self.groups)
        lines = (str(each.input_line) for each in parsed)
        return self.configs.parse([_forced(o) if o.startswith(groups) else o for o in lines])

    def _parse(self, lines: Sequence[str]) -> list[Override]:
        """Checked, and with each glob written out."""
        parsed = self.configs.parse(lines)
        keys = {each.key_or_group for each in parsed}
        for index, override in enumerate(parsed):
            key, values = override.key_or_group, _values(override)
            if override.value_type and override.value_type.name == "GLOB_CHOICE_SWEEP":
                # `custom` is a blank to fill in, and not a choice by itself.
                values = [v for v in values if v != CUSTOM or f"{key}.{TARGET}" in keys]
                listed = f"{key}=choice({','.join(values)})"
                parsed[index] = self.configs.parse([listed])[0] if values else override
            self._require_plain_choices(override, values)
        return parsed

    def _require_plain_choices(self, override: Override, values: list[Any]) -> None:
        """Hydra crashes on an empty sweep, and merges a list of a group's files into one."""
        key = override.key_or_group
        require(
            0 < len(values) == len(set(map(str, values))) <= _MOST_JOBS,
            f"{override.input_line} must list from 1 to {_MOST_JOBS:,} different values.",
        )
        if key in self.groups and key not in PLUGINS and not override.is_delete():
            require(
                not any(v is None or isinstance(v, int | float | list | dict) for v in values),
                f"{key} takes one of: {', '.join(self.groups[key])}.",
            )


def _resolved(config: Any, written: dict[str, Any]) -> dict[str, Any]:
    """What only a running job knows, such as its number, stays as it is written."""
    values = dict(written)
    for key in written:
        with suppress(OmegaConfBaseException):
            values[key] = value = config[key]
            if OmegaConf.is_dict(value) and isinstance(written[key], dict):
                values[key] = _resolved(value, written[key])
            elif OmegaConf.is_config(value):
                values[key] = OmegaConf.to_container(value, resolve=True)
    return values


def _first_job(parsed: Sequence[Override]) -> list[str]:
    """It stands for its sweep, since some keys exist only under a swept choice."""
    return [
        f"{each.get_key_element()}={next(each.sweep_string_iterator())}"
        if each.is_sweep_override()
        else str(each.input_line)
        for each in parsed
    ]


def _forced(line: str) -> str:
    """An override that sets its key whether or not the file has it."""
    return line if line.startswith("~") else f"++{line.lstrip('+')}"


def _shapes_model(line: str) -> bool:
    return line.lstrip("+~").startswith("model.")


def _values(override: Override) -> list[Any]:
    try:
        if override.is_sweep_override():
            return list(islice(override.sweep_iterator(), _MOST_JOBS + 1))
        return [override.value()]
    except (ValueError, HydraException):
        return []


def _as_hydra_takes_it(override: str) -> str:
    """Its grammar refuses many characters that a path may hold, and a new key without a plus."""
    key, _, value = override.partition("=")
    if key in PLUGINS and value.startswith("{"):
        return _forced(override)
    if key in ("+experiment", *(f"+{group}" for group in PLUGINS)):  # the defaults list has them
        return override[1:]
    name, is_quoted = key.lstrip("+"), value[:1] in ("", "'", '"', "[", "{") or value == "null"
    if re.fullmatch(r"(labels|positions)\.\w+_column|study\.baseline", name) and not is_quoted:
        override = f"{key}={_quoted(value)}"  # `11,12` is a row and a column, and no sweep
    is_path = name in _PATH_KEYS or (name == "game" and value.lower().endswith(SUFFIXES))
    if is_path and not is_quoted:
        override = f"{key}={','.join(map(_quoted, _paths(name, value)))}"
    is_added = re.fullmatch(rf"\+(?!hydra\.)\w+\.[\w.]+|{_OPEN_MAPPINGS}", key)
    return _forced(override) if is_added else override


def _paths(key: str, value: str) -> list[str]:
    """One path, or several to sweep over."""
    whole, parts = os.path.expanduser(value), list(map(os.path.expanduser, value.split(",")))
    are_several = "=" not in value if key == "train.init" else all(map(os.path.isfile, parts))
    are_several |= key == "game"  # whose names may stand beside files
    return parts if are_several and not os.path.exists(whole) else [whole]


def _quoted(value: str) -> str:
    escaped = re.sub(r"(\\*)('|$)", lambda m: 2 * m[1] + ("\\'" if m[2] else ""), value)
    return f"'{escaped}'"
