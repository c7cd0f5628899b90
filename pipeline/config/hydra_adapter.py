"""Hydra, used as a library. Its private names stand here alone.

Hydra keeps its state in singletons. Each call here swaps in fresh ones and then puts the old ones
back, so a caller that is itself a Hydra application neither loses its state nor leaks it to us.
"""

import logging
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, cast

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl, get_overrides_dirname
from hydra._internal.config_repository import ConfigRepository
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.basecontainer import BaseContainer

from pipeline.runtime.files import file_digest

_HYDRAS_OWN_CONFIGS = ("hydra", "_dummy_empty_config_.yaml")


class _ParsingOnce(ConfigRepository):
    """Parsing is most of composing, and a command composes many times. A file goes by its text."""

    _parsed: ClassVar[dict[tuple[str, ...], bytes]] = {}

    def load_config(self, config_path: str) -> ConfigResult | None:
        source = self._find_object_source(config_path, ObjectType.CONFIG)
        if source is None or not (source.scheme() == "file" or source.provider == "hydra"):
            return super().load_config(config_path)
        file = Path(source.path, config_path.removesuffix(".yaml") + ".yaml")
        key = (str(file), config_path, "" if source.provider == "hydra" else file_digest(file))
        if key not in self._parsed:  # pickled, since Hydra changes what it is given
            self._parsed[key] = pickle.dumps(super().load_config(config_path))
        return cast(ConfigResult, pickle.loads(self._parsed[key]))


class _MergingOnce(ConfigLoaderImpl):
    """Merging takes 0.1 s, and a sweep's jobs differ mostly in values, which are set afterwards."""

    _results: ClassVar[dict[tuple[Any, ...], bytes]] = {}

    def compute_defaults_list(self, *request: Any, **named: Any) -> Any:
        return self._once(super().compute_defaults_list, *request, **named)[0]

    def _load_configuration_impl(self, *request: Any, **named: Any) -> Any:
        config, values, task = self._once(super()._load_configuration_impl, *request, **named)
        self._apply_overrides_to_config(values, config)
        own = config.hydra
        own.overrides.task, own.runtime.cwd = [each.input_line for each in task], os.getcwd()
        own.job.override_dirname = get_overrides_dirname(task, **own.job.config.override_dirname)
        return config

    def _once(
        self, work: Any, config_name: str, overrides: list[str], run_mode: RunMode, **more: Any
    ) -> Any:
        """Gives the cached result of `work` for the overrides that choose files, the overrides
        that only set values and are not applied yet, and all overrides but Hydra's own."""
        parsed = OverridesParser.create(self).parse_overrides(overrides)
        task = [each for each in parsed if not each.is_hydra_override()]
        is_group = self.repository.group_exists
        fixed = (each for each in task if not each.is_sweep_override())
        values = [o for o in fixed if not is_group(o.key_or_group) or isinstance(o.value(), dict)]
        choices = [str(each.input_line) for each in parsed if each not in values]
        folders = [Path(each.path) for each in self.get_sources() if each.scheme() == "file"]
        files = tuple((path, path.read_bytes()) for f in folders for path in f.rglob("*.yaml"))
        key = (work.__name__, config_name, run_mode, hash(files), *more.items(), *choices)
        if key not in self._results:
            self._results[key] = pickle.dumps(work(config_name, choices, run_mode, **more))
        return pickle.loads(self._results[key]), values, task


class ConfigFolders:
    """A primary config, and the folders that hold it and its groups. An earlier folder wins."""

    def __init__(self, primary: str, folders: Sequence[Path]) -> None:
        self.primary, self.folders = primary, folders

    @contextmanager
    def composed(self, overrides: Sequence[str]) -> Iterator[DictConfig]:
        """The config with its `hydra` part. Its interpolations resolve inside the block."""
        with self._hydra(overrides) as hydra:
            config = hydra.compose_config(self.primary, list(overrides), RunMode.RUN)
            HydraConfig.instance().set_config(config)
            yield config

    def parse(self, overrides: Sequence[str]) -> list[Override]:
        with self._hydra(overrides) as hydra:
            return OverridesParser.create(hydra.config_loader).parse_overrides(list(overrides))

    def groups(self) -> dict[str, list[str]]:
        """Each top-level group's options."""
        names = {path.name for folder in self.folders for path in folder.iterdir() if path.is_dir()}
        return {
            name: sorted({path.stem for f in self.folders for path in (f / name).glob("*.yaml")})
            for name in sorted(names - {"hydra", "__pycache__"})
        }

    def model_choices(self, overrides: Sequence[str]) -> tuple[bool, int]:
        """Whether anything chooses the group `model` anew, and how many files set `models`."""
        with self._hydra(overrides) as hydra:
            loader = cast(ConfigLoaderImpl, hydra.config_loader)
            found = loader.compute_defaults_list(self.primary, list(overrides), RunMode.RUN)
            paths = [str(each.config_path) for each in found.defaults if not each.package]
            files = filter(None, map(loader.repository.load_config, paths))
            count = sum("models" in file.config for file in files)
        return "model" in found.overrides.override_choices, count

    def show_info(self, topic: str, overrides: Sequence[str]) -> None:
        handlers, level = logging.root.handlers[:], logging.root.level
        try:
            with self._hydra(overrides) as hydra:
                hydra.show_info(topic, self.primary, list(overrides))
        finally:  # Hydra prints through the root logger
            logging.root.handlers[:] = handlers
            logging.root.setLevel(level)

    def multirun(self, overrides: Sequence[str], task: Callable[[DictConfig], Any]) -> list[Any]:
        """What each job returned."""
        with self._hydra(overrides) as hydra:
            batches = hydra.multirun(self.primary, task, [*overrides, "hydra.mode=MULTIRUN"])
        return [job.return_value for batch in batches or () for job in batch]

    def files(self, overrides: Sequence[str]) -> list[Path]:
        """The files in our folders that make up the config."""
        with self._hydra(overrides) as hydra:
            loader = hydra.config_loader
            listed = loader.compute_defaults_list(self.primary, list(overrides), RunMode.RUN)
        found = ([f / f"{each.config_path}.yaml" for f in self.folders] for each in listed.defaults)
        return [path for paths in found for path in list(filter(Path.is_file, paths))[:1]]

    @contextmanager
    def _hydra(self, overrides: Sequence[str]) -> Iterator[Hydra]:
        with _fresh_singletons():
            *users, packaged = self.folders
            path = create_config_search_path(f"file://{packaged}")
            for folder in users:
                path.prepend("command-line", f"file://{folder}", SearchPathQuery(provider="main"))
            # A user's files may lie anywhere, so an edit of them would go unnoticed.
            is_ours = not users and not any("hydra." in line for line in overrides)
            loader = (_MergingOnce if is_ours else ConfigLoaderImpl)(path)
            loader.repository = _ParsingOnce(path)
            yield Hydra("ttt", loader)


def combinations(overrides: Sequence[Override]) -> list[list[str]]:
    """Each job's overrides, in Hydra's order."""
    return BasicSweeper.split_arguments(list(overrides), None)[0]


@contextmanager
def _fresh_singletons() -> Iterator[None]:
    plugins: dict[type, Any] = {kind: kind.instance() for kind in (Plugins, SourcesRegistry)}
    stored = ConfigStore.instance().repo  # read after the plugins, which add their configs to it
    instances, resolvers = Singleton._instances, BaseContainer._resolvers
    Singleton._instances, BaseContainer._resolvers = plugins, dict(resolvers)
    try:
        ConfigStore.instance().repo = {k: v for k, v in stored.items() if k in _HYDRAS_OWN_CONFIGS}
        version.setbase("1.3")
        yield
    finally:
        Singleton._instances, BaseContainer._resolvers = instances, resolvers
