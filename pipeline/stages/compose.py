"""Turn Hydra overrides into checked settings, before any work starts."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pipeline.errors import InputError, require, suggestion
from pipeline.options import build, flatten
from pipeline.stages.settings import Settings

_PATH_KEYS = ("root", "labels.path", "teach.set")
_MOST_JOBS = 10_000


def conf_folder() -> Path:
    """The copy inside an installed package, or the top-level folder of a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "conf" if (package / "conf").is_dir() else package.parent / "conf"


@dataclass(frozen=True)
class Job:
    choices: dict[str, str]  # the swept keys and this job's value of each
    settings: Settings


class Request:
    """A pipeline command's overrides, with the primary config that they apply to."""

    def __init__(self, overrides: Sequence[str], primary: str = "config") -> None:
        self.primary = primary
        self.overrides = [
            _quote_path(override) for override in overrides if override != "experiment=null"
        ]
        with _plain_errors(self):
            parsed = OverridesParser.create().parse_overrides(self.overrides)
        for override in parsed:
            _require_plain_choices(override)
        self.keys = [override.key_or_group for override in parsed]
        self.swept = [each.key_or_group for each in parsed if each.is_sweep_override()]
        # A sweep's first job stands for it, since some keys exist only under a swept choice.
        with _plain_errors(self):
            self.config = self.compose(BasicSweeper.split_arguments(parsed, 1)[0][0])

    @property
    def declares_sweep(self) -> bool:
        """Whether the chosen experiment is a sweep by itself."""
        return bool(self.config.hydra.sweeper.get("params"))

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        GlobalHydra.instance().clear()
        with hydra.initialize_config_dir(str(conf_folder()), version_base="1.3"):
            return hydra.compose(self.primary, list(overrides), return_hydra_config=True)

    def settings(self) -> list[Settings]:
        """One per model: those under `models`, unless the command names or shapes one."""
        if self.swept:
            raise InputError(f"{self.swept[0]} has several values. Add -m to sweep over them.")
        with _plain_errors(self):
            first = settings_of(self.config)
            if not first.models or any(key.split(".")[0] == "model" for key in self.keys):
                return [first]
            each = [
                settings_of(self.compose([*self.overrides, f"model={m}"])) for m in first.models
            ]
        kinds = [settings.model.kind for settings in each]
        require(len(set(kinds)) == len(kinds), "models names a kind twice. Sweep them with -m.")
        return each

    def jobs(self) -> list[Job]:
        """Every job of the sweep, in Hydra's order."""
        declared = self.config.hydra.sweeper.get("params") or {}
        lines = [f"{key}={value}" for key, value in declared.items()] + self.overrides
        with _plain_errors(self):
            parsed = OverridesParser.create().parse_overrides(lines)
            swept = [each.get_key_element() for each in parsed if each.is_sweep_override()]
            (combinations,) = BasicSweeper.split_arguments(parsed, None)
            require(
                len(combinations) <= _MOST_JOBS,
                f"{len(combinations):,} jobs are past the limit of {_MOST_JOBS:,}. Split it.",
            )
            jobs = []
            for overrides in combinations:
                values = dict(line.split("=", 1) for line in overrides if "=" in line)
                choices = {key: values[key] for key in swept}
                jobs.append(Job(choices, settings_of(self.compose(overrides))))
        return jobs

    def as_yaml(self) -> str:
        with _plain_errors(self):
            return yaml.safe_dump(_plain_values(self.config), sort_keys=False)


def _require_plain_choices(override: Override) -> None:
    """Hydra crashes on an empty sweep, and merges a list of a group's files into one."""
    key, is_sweep = override.key_or_group, override.is_sweep_override()
    try:
        values = (
            list(islice(override.sweep_iterator(), _MOST_JOBS + 1))
            if is_sweep
            else [override.value()]
        )
    except (ValueError, HydraException):
        values = []
    require(
        0 < len(values) == len(set(map(str, values))) <= _MOST_JOBS,
        f"{override.input_line} must list from 1 to {_MOST_JOBS:,} different values.",
    )
    if (folder := conf_folder() / key).is_dir() and not override.is_delete():
        names = ", ".join(sorted(path.stem for path in folder.glob("*.yaml")))
        require(
            not any(
                value is None or isinstance(value, int | float | list | dict) for value in values
            ),
            f"{key} takes one of: {names}.",
        )


def settings_of(config: DictConfig) -> Settings:
    values = _plain_values(config)
    values["root"] = os.path.abspath(str(values.get("root") or "."))
    return build(Settings, values)


def _plain_values(config: DictConfig) -> dict[str, Any]:
    # A study's `cases` only feed interpolations.
    keys = [str(key) for key in config if key not in ("hydra", "case", "cases")]
    values = {key: config[key] for key in keys}
    return {
        key: OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value
        for key, value in values.items()
    }


def _quote_path(override: str) -> str:
    """Hydra's grammar refuses many characters that a path may hold."""
    key, _, value = override.partition("=")
    if key not in _PATH_KEYS or value in ("", "null") or value[0] in "'\"":
        return override
    value = os.path.expanduser(value)
    escaped = re.sub(r"(\\*)('|$)", lambda m: 2 * m[1] + ("\\'" if m[2] else ""), value)
    return f"{key}='{escaped}'"


@contextmanager
def _plain_errors(request: Request) -> Iterator[None]:
    try:
        yield
    except OverrideParseException as error:
        raise InputError(
            f"Cannot read {error.override!r}. Write KEY=VALUE, such as model=cnn or train.lr=0.003."
        ) from None
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise InputError(_explain(error, request)) from None


def _explain(error: Exception, request: Request) -> str:
    if isinstance(error, MissingConfigException) and error.options:
        group, _, option = str(error.missing_cfg_file).rpartition("/")
        extra = " Launchers need the `cluster` extra." if group == "hydra/launcher" else ""
        return f"There is no {group}={option}. {suggestion(option, error.options)}{extra}"
    text = str(error).strip()
    unknown = re.match(r"Could not override '([^']+)'", text)
    if not unknown:
        cause = f" {str(error.__cause__).splitlines()[0]}" if error.__cause__ else ""
        return f"{' '.join(text.splitlines()[:2])}{cause} See the keys with --help."
    key = unknown[1]
    group, _, name = key.partition(".")
    owners = [
        f"{group}={path.stem}"
        for path in sorted((conf_folder() / group).glob("*.yaml"))
        if re.search(rf"^{re.escape(name)}:", path.read_text(), re.MULTILINE)
    ]
    if owners:
        return f"The key {key} needs {' or '.join(owners)}. Add that to the command."
    known = _plain_values(request.compose([]))
    choices = [*flatten(known), *(path.name for path in conf_folder().iterdir() if path.is_dir())]
    hint = suggestion(key, choices)
    return f"Unknown key {key}. {hint if hint.startswith('Did') else 'See the keys with --help.'}"
