"""A late stage reads files on disk, and refuses an override that contradicts them."""

from collections.abc import Sequence

from pipeline.config.settings import Settings
from pipeline.dataset.parquet import open_table
from pipeline.errors import require
from pipeline.runtime.outputs import display_path
from pipeline.stages.workspace import Workspace


def require_matching_net(command: str, keys: Sequence[str], settings: Settings) -> None:
    path = Workspace.single(settings).net(settings.model_name)
    if command != "evaluate" or not path.exists():
        return
    from pipeline.nets.file import stored_architecture

    name = display_path(path)
    stored, wanted = stored_architecture(path).options, settings.model.options
    for key in (key.removeprefix("model.") for key in keys if key.startswith("model.")):
        require(
            stored.get(key) == wanted.get(key),
            f"{name} has model.{key}={stored.get(key)}. Drop that override, or train it.",
        )


def require_matching_data(command: str, keys: Sequence[str], settings: Settings) -> None:
    wanted = {"labels": settings.labels.identity(settings.seed), "split": settings.split.identity()}
    named = {key.split(".")[0] for key in keys}
    if command not in ("train", "evaluate"):
        return
    for group in wanted.keys() & named:
        path = getattr(Workspace.single(settings), group)
        stored = open_table(path, group, settings.rules)
        made_with = stored.header.get("settings", {})
        stored.require(
            all(
                made_with.get(key) == value for key, value in wanted[group].items() if key != "seed"
            ),
            f"was made with other settings than this command's `{group}` overrides",
        )


def require_matching_positions(command: str, settings: Settings) -> None:
    """The stored positions must be those of the file that the config names, as it is now."""
    file = settings.positions.file
    if file is None or command not in ("label", "split", "train", "evaluate"):
        return
    stored = open_table(Workspace.single(settings).positions, "positions", settings.rules)
    require(
        (stored.header.get("source") or {}).get("read") == file.identity(),
        f"The stored positions are not those of {file.path}. Run `ttt enumerate` with the same "
        f"`{file.group}` keys first, or `ttt run`.",
    )
