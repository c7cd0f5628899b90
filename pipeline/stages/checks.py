"""A late stage reads files on disk, and refuses an override that contradicts them."""

from collections.abc import Sequence
from itertools import product

from pipeline.config.settings import Settings
from pipeline.dataset.parquet import open_table
from pipeline.errors import require
from pipeline.runtime.outputs import display_path
from pipeline.stages.workspace import Workspace


def require_matching_files(command: str, typed: Sequence[str], each: Sequence[Settings]) -> None:
    """`typed` has the keys of the command's overrides."""
    settings, workspace = each[0], Workspace.single(each[0])
    if (file := settings.positions.file) and command in ("label", "split", "train", "evaluate"):
        source = open_table(workspace.positions, "positions", settings.rules).header.get("source")
        require(
            (source or {}).get("read") == file.identity(),
            f"The stored positions are not those of {file.path}. Run `ttt enumerate` with the same "
            f"`{file.group}` keys first, or `ttt run`.",
        )
    if command in ("train", "evaluate"):
        for group in {"labels", "split"} & {key.split(".")[0] for key in typed}:
            stored = open_table(getattr(workspace, group), group, settings.rules)
            wanted = settings.labels.identity(0) if group == "labels" else settings.split.identity()
            made_with = stored.header.get("settings", {})
            stored.require(
                all(made_with.get(key) == wanted[key] for key in wanted.keys() - {"seed"}),
                f"was made with other settings than this command's `{group}` overrides",
            )
    for one, key in product(each, typed):
        path, name = workspace.net(one.model_name), key.removeprefix("model.")
        if command == "evaluate" and name != key and path.exists():
            from pipeline.nets.file import stored_architecture  # which imports torch

            value = stored_architecture(path).options.get(name)
            problem = f"{display_path(path)} has {key}={value}. Drop that override, or train it."
            require(value == one.model.options.get(name), problem)
