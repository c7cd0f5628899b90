"""Hydra's errors, as a cause and a remedy."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import yaml
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from pipeline.config.hydra_adapter import ConfigFolders
from pipeline.config.resolve import plain_values
from pipeline.errors import InputError, suggestion
from pipeline.runtime.validation import flatten


@contextmanager
def plain_errors(configs: ConfigFolders) -> Iterator[None]:
    try:
        yield
    except OverrideParseException as error:
        raise InputError(f"Cannot read {error.override!r}. Write KEY=VALUE: model=cnn.") from None
    except InputError:
        raise
    except RecursionError:
        raise InputError(
            "A config lists itself among its defaults. A file in your config folder hides ours "
            "of the same name, so give it another name."
        ) from None
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
        raise InputError(_explain(configs, error)) from None


def _explain(configs: ConfigFolders, error: Exception) -> str:
    if isinstance(error, MissingMandatoryValue):
        return f"{error.full_key} has no value. Add {error.full_key}=VALUE to the command."
    if isinstance(error, MissingConfigException) and error.options:
        group, _, option = str(error.missing_cfg_file).rpartition("/")
        extra = " Launchers need the `cluster` extra." if group == "hydra/launcher" else ""
        return f"There is no {group}={option}. {suggestion(option, error.options)}{extra}"
    if isinstance(error, MissingConfigException):
        return f"There is no config {error.missing_cfg_file}. Name its folder by --config-dir."
    if isinstance(error, yaml.YAMLError):
        return f"A config is not valid YAML: {' '.join(str(error).split())}. Mend that line."
    text = str(error).strip()
    if unknown := re.match(r"Could not override '([^']+)'\.\nTo append to your config", text):
        return _explain_unknown(configs, unknown[1])
    cause = f" {str(error.__cause__).splitlines()[0]}" if error.__cause__ else ""
    return f"{' '.join(text.splitlines()[:2])}{cause} See the keys with --help."


def _explain_unknown(configs: ConfigFolders, key: str) -> str:
    group, _, name = key.partition(".")
    owners = [
        f"{group}={path.stem}"
        for folder in configs.folders
        for path in sorted((folder / group).glob("*.yaml"))
        if re.search(rf"^{re.escape(name)}:", path.read_text(errors="replace"), re.MULTILINE)
    ]
    own = f" For a key of your own {group}, write +{key}=VALUE." if name else ""
    own = own if group in ("model", "labels") else ""
    if owners:
        return f"The key {key} needs {' or '.join(owners)}. Add that to the command.{own}"
    with plain_errors(configs), configs.composed([]) as config:
        hint = suggestion(key, [*flatten(plain_values(config)), *configs.groups()])
    hint = hint if hint.startswith("Did") else "See the keys with --help."
    return f"Unknown key {key}. {hint}{own}"
